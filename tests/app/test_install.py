"""An installed copy, run from another folder. Its dependencies are this environment's."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UV = os.environ.get("UV") or shutil.which("uv")
LAYERS = ["app", "engine", "experiment", "flows", "ingest", "report", "runtime", "storage", "tasks"]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.skipif(not UV, reason="needs uv")
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_install_runs_the_demo_and_its_report(tmp_path, source, monkeypatch):
    copy, venv, elsewhere = (tmp_path / name for name in ("copy", "venv", "elsewhere"))
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, copy / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    if source == "wheel":
        call(UV, "build", "--wheel", cwd=copy)
        [package] = (copy / "dist").glob("*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for words in (["init"], ["add", "."], ["commit", "-m", "test"]):
            call(*git, *words)
        package = f"git+{copy.as_uri()}"
    call(UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    call(UV, "pip", "install", "--python", venv, "--no-deps", package, cwd=tmp_path)
    # A plain path does not process the `.pth` files in it, so the checkout stays out of sight.
    [site] = venv.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    elsewhere.mkdir()
    # As in a read-only folder, and even for root, compiled code cannot be kept beside the package.
    for module in site.glob("walkfold/**/__init__.py"):
        shutil.rmtree(module.with_name("__pycache__"), ignore_errors=True)
        module.with_name("__pycache__").touch()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    demo = call(venv / "bin/walkfold", "demo", "--direct", cwd=elsewhere)
    assert "Verdict: no evidence" in demo.stdout
    assert demo.stderr == ""
    assert any((tmp_path / "home").rglob("solver.solve-*.nbc"))
    report = call(venv / "bin/walkfold", "report", cwd=elsewhere).stdout.strip()
    assert "no evidence" in (elsewhere / report).read_text().lower()
    assert not {"engine", "storage", "tests"} & {path.name for path in site.iterdir()}
