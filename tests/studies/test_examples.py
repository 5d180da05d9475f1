import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).resolve().parents[2] / "examples" / "run.py"


@pytest.mark.parametrize(
    ("name", "file", "shown"),
    [
        pytest.param("ether", "Gemini_ETHUSD_d.csv", ["60.480", "33.979"], marks=pytest.mark.slow),
        ("krone", "OilExchange.xlsx", ["five_lags", "-0.000", "0.093"]),
        ("airline", "AirPassengers.csv", ["holt_winters(smoothing_seasonal=0.8)"]),
        ("bitcoin", "Gemini_BTCUSD_d.csv", ["hybrid(residual.max_depth=2)", "lags_and_seasons"]),
    ],
)
def test_each_study_runs_with_one_command(shared, tmp_path, name, file, shown):
    command = [sys.executable, RUN, name, shared / "reference" / file, "--direct"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert ": partial," not in done.stdout
    assert [text for text in shown if text not in done.stdout] == []


def test_a_ragged_panel_runs_with_only_the_required_keys(project, shared):
    file = shared / "reference/big_tech_stock_prices.csv"
    project.define('[[models]]\nestimator = "ridge"', f"name = 't'\ndata.sources = ['{file}']\n")
    results = project.run()
    assert results.status == "complete"
    assert str(results.folds.test_start[0].date()) == "2013-01-04"
    assert results.leaderboard["rank"].tolist() == list(range(1, 8))
    assert results.scores.symbol.nunique() == 14
    skipped = results.cells.query("status == 'skipped' and fold == 0")
    assert set(skipped.symbol) == {"META"}
    assert len(skipped) == 7
    assert "min_train is 250" in skipped.error.iloc[0]
