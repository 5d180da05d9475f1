"""The files in `deployments/`, with the programs that read them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEPLOYMENTS = Path(__file__).resolve().parents[2] / "deployments"


@pytest.mark.slow
def test_a_process_work_pool_runs_a_night_and_its_retry(site, standing, webhook):
    site.describe(moody=True, webhook=webhook.url)
    site.write("fail", "")
    shutil.copy(DEPLOYMENTS / "prefect.yaml", site.folder)
    env = standing.environment | {
        "WALKFOLD_EXPERIMENT": str(site.experiment),
        "WALKFOLD_WORKSPACE": str(site.workspace),
        "PREFECT_WORKER_QUERY_SECONDS": "1",
    }
    prefect = [sys.executable, "-m", "prefect", "--no-prompt"]
    for words in ("work-pool create walkfold --type process", "deploy --all"):
        process = site.spawn([*prefect, *words.split()], env)
        assert process.wait(240) == 0, process.said()
    site.spawn([*prefect, "worker", "start", "--pool", "walkfold"], env)
    pooled = {d["name"]: d for d in standing.all("deployments") if d["work_pool_name"]}
    assert pooled["nightly"]["schedules"][0]["schedule"]["cron"] == "0 2 * * *"

    def start(name, **parameters):
        path = f"deployments/{pooled[name]['id']}/create_flow_run"
        return standing.call("POST", path, parameters=parameters)["id"]

    night = start("nightly")
    assert "2 cells failed" in standing.ending(night)["message"]
    site.until(lambda: webhook.about(night))
    (site.folder / "fail").unlink()
    assert standing.ending(start("retry", fold=2))["type"] == "COMPLETED"
    assert list(site.sql("FROM runs ORDER BY run_id").status) == ["partial", "complete"]
    assert len(webhook.about(night)) == 1
    for deployment in pooled.values():
        standing.call("DELETE", f"deployments/{deployment['id']}")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    text = (DEPLOYMENTS / "walkfold.service").read_text()
    unit = tmp_path / "walkfold.service"
    unit.write_text(text.replace("/srv/walkfold/.venv/bin", os.fspath(Path(sys.executable).parent)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "walkfold.service" not in done.stderr
