"""One HTML file with a run's verdict and charts, which needs no network."""

from html import escape
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template

from walkfold.engine.errors import WalkfoldError
from walkfold.report.content import content
from walkfold.report.packing import packed
from walkfold.report.source import ReportedRun
from walkfold.storage.files import publishing
from walkfold.storage.record import Record

# The shared parts, then the sections, then the one that runs them.
_SCRIPTS = (
    *("data", "format", "elements", "tables", "charts"),
    *("verdict", "leaderboard", "folds", "parameters", "skill", "outcomes", "correlation"),
    *("trading", "forecasts", "problems", "main"),
)


def write_report(record: Record, output: Path) -> None:
    with record.catalog() as catalog:
        data = content(ReportedRun(catalog))
    verdict = data["verdict"]
    # The verdict is plain HTML, so that a preview which runs no script still shows it.
    page = Template(_asset("page.html")).substitute(
        experiment=escape(data["run"]["experiment"]),
        tone=verdict["verdict"].replace(" ", "-"),
        verdict=verdict["verdict"].capitalize(),
        explanation=escape(verdict["explanation"]),
        style=_asset("page.css"),
        data=packed(data),
        plotly=_plotly(),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
    )
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with publishing(output) as temporary:
            temporary.write_text(page, encoding="utf-8")
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or "it names no file"
        raise WalkfoldError(f"Cannot write {output}: {why}. Choose another file.") from None


def _asset(name: str) -> str:
    return files("walkfold.report").joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _plotly() -> str:
    """Read from the installed package, which is slow to import."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(path)).read_text(encoding="utf-8")
