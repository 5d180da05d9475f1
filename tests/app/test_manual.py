"""The manual's commands and code, run as a reader would."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import walkfold
from walkfold.commands.cli import cli
from walkfold.commands.demo import write_demo
from walkfold.engine.features.feature_section import Features
from walkfold.engine.splits.split_section import Split
from walkfold.experiment.spec import Data, Model, RunSection, TargetSection

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("guide.md", ["Run ", "0 computed", "Forecasts by ridge", "tech.html"]),
        ("extending.md", ["ShrunkMean(share=0.25)", "Smoothed", "of own: complete"]),
        ("python.md", ["no evidence", "ridge(alpha=1000)", "forest"]),
    ],
)
def test_a_page_runs_from_top_to_bottom(project, page, shown):
    write_demo(project.folder / "walkfold-demo")
    output, script = "", ""
    for language, text in blocks(page):
        if file := re.match(r"# (\w+\.(?:py|toml))\n", text):
            project.write(file[1], text)
        elif language == "python":
            script += text
        else:
            for _, *words in map(shlex.split, text.splitlines()):
                direct = ["--direct"] * (words[0] in ("demo", "run", "forecast"))
                output += project.cli(*words, *direct).stdout
    if script:
        command = [sys.executable, "-c", script]
        output += subprocess.check_output(command, cwd=project.folder, text=True)
    assert [text for text in shown if text not in output] == []


def test_the_experiment_pages_fragments_make_one_experiment():
    sections = tomllib.loads("".join(text for _, text in blocks("experiment.md")))
    results = walkfold.backtest(pd.read_csv(ROOT / "app/sample/stocks.csv.gz"), **sections)
    assert (results.status, len(results.leaderboard)) == ("complete", 3 + 4 + 4)


def test_every_key_and_command_is_in_the_manual():
    page = (ROOT / "docs/experiment.md").read_text()
    keys = [
        key
        for table in (Data, TargetSection, Features, Split, Model, RunSection)
        for key in table.model_fields
    ]
    assert [key for key in keys if not re.search(rf"`(run\.)?{key}`|\n{key} =", page)] == []
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in cli.commands if f"| `{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
