"""The `demo` command's files, and what to try after it."""

from importlib.resources import files
from pathlib import Path

from walkfold.commands.console import command, say
from walkfold.storage.workspace import Workspace


def write_demo(folder: Path) -> Path:
    """Files that are there already stay, as the user may have edited them."""
    folder.mkdir(exist_ok=True)
    for source in files("walkfold").joinpath("sample").iterdir():
        if not (target := folder / source.name).exists():
            target.write_bytes(source.read_bytes())
    return folder / "demo.toml"


def show_next_steps(workspace: Workspace, experiment: Path) -> None:
    say("\nWhat to try next:", "bold")
    for words in (
        ("sql", "SELECT rank, candidate, skill FROM latest_leaderboard"),
        ("status",),
        ("forecast", str(experiment)),
        ("init", "YOUR_PRICES.csv"),
    ):
        say(f"  {command(workspace, *words)}")
    say(f"Or widen a grid in {experiment} and run it: only the new candidates are fitted.")
