"""The command line. Each command imports what it needs, so that the others start fast."""

import errno
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from walkfold.engine.errors import WalkfoldError

if TYPE_CHECKING:
    from walkfold.ingest.options import ReadOptions
    from walkfold.storage.workspace import Workspace
    from walkfold.tasks.runs.run import RunEnding

C = TypeVar("C", bound=Callable[..., Any])


def _remember(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["workspace"] = value


# Accepted before the command and after it.
workspace_option = click.option(
    "--workspace",
    metavar="DIR",
    expose_value=False,
    callback=_remember,
    help="Where bars and runs are kept. Default: $WALKFOLD_WORKSPACE, else ./walkfold-data.",
)
fresh_option = click.option(
    "--fresh", is_flag=True, help="Compute every cell again. Later runs build on these."
)


def _workspace() -> "Workspace":
    from walkfold.storage.workspace import Workspace

    return Workspace.at(click.get_current_context().meta.get("workspace"))


def _stored() -> "Workspace":
    from walkfold.storage.runs import recover

    return recover(_workspace())


def running_options(function: C) -> C:
    direct = click.option("--direct", is_flag=True, help="The same steps, without Prefect.")
    workers = click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="At most, and by default, the cores."
    )
    return direct(workers(workspace_option(function)))


def reading_options(function: C) -> C:
    for name, text in {
        "encoding": "The code page, such as cp1251, where too few letters show it.",
        "timezone": "The zone of times that carry none, such as America/New_York.",
        "columns": "Names in order (ts,open,…), or name=header pairs (close=Last).",
        "decimal": "The decimal mark: . or ,",
        "date-format": "Such as %d/%m/%Y.",
        "sheet": "The sheet of a workbook.",
        "symbol": "For a file of one symbol. Default: its symbol column, else its name.",
    }.items():
        function = click.option(f"--{name}", help=text)(function)
    return function


def _read_options(given: dict[str, Any]) -> "ReadOptions":
    from walkfold.engine.validation import parse
    from walkfold.ingest.options import ReadOptions

    if text := given["columns"]:
        names = [name.strip() for name in text.split(",")]
        paired = all("=" in name for name in names)
        given["columns"] = dict(name.split("=", 1) for name in names) if paired else names
    return parse(ReadOptions, {k: v for k, v in given.items() if v is not None}, "options")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="walkfold")
@workspace_option
def cli() -> None:
    """Does a forecasting model beat a trivial forecast out of sample, and with which parameters?

    Start with `walkfold demo`. RUN is a run's id or an experiment's name; by default, the latest.
    """


@cli.command()
@running_options
def demo(direct: bool, workers: int | None) -> None:
    """Run an experiment on the bundled real prices."""
    from walkfold.commands.demo import show_next_steps, write_demo

    workspace, experiment = _workspace(), write_demo(Path("walkfold-demo"))
    ending = _run(experiment, direct, workers)
    show_next_steps(workspace, experiment)
    sys.exit(not ending.succeeded)


@cli.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--name", help="The experiment's name. Default: the first file's.")
@click.option("-o", "--output", type=Path, help="Default: NAME.toml.")
@reading_options
@workspace_option
def init(files: tuple[str, ...], name: str | None, output: Path | None, **given: Any) -> None:
    """Write an experiment file that fits these data files."""
    from walkfold.commands.starting import write_starter

    write_starter(files, name, output, _read_options(given))


@cli.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--dataset", default="default", show_default=True, help="The dataset to add to.")
@reading_options
@workspace_option
def ingest(sources: tuple[str, ...], dataset: str, **given: Any) -> None:
    """Load bars from files, folders, globs or URLs."""
    from walkfold.commands.summaries import show_ingest
    from walkfold.tasks.data.update import ingest_into

    show_ingest(ingest_into(_workspace(), dataset, sources, _read_options(given)))


@cli.command()
@click.argument("experiment", metavar="EXPERIMENT.toml")
@workspace_option
def plan(experiment: str) -> None:
    """Show the folds and the cells to compute. Stores nothing."""
    from walkfold.commands.summaries import show_plan
    from walkfold.experiment.experiment_file import load_experiment
    from walkfold.tasks.runs.preview import preview

    show_plan(preview(load_experiment(experiment), _workspace()))


def _run(
    experiment: str | Path, direct: bool, workers: int | None, fresh: bool = False
) -> "RunEnding":
    from walkfold.commands.console import progress
    from walkfold.running import run_experiment

    with progress() as update:
        ending = run_experiment(experiment, _workspace(), direct, workers, update, fresh=fresh)
    from walkfold.commands.summaries import show_run

    show_run(_workspace(), ending)
    return ending


@cli.command()
@click.argument("experiment", metavar="EXPERIMENT.toml")
@fresh_option
@running_options
def run(experiment: str, fresh: bool, direct: bool, workers: int | None) -> None:
    """Ingest, evaluate every fold and candidate, and rank."""
    sys.exit(not _run(experiment, direct, workers, fresh).succeeded)


@cli.command()
@click.argument("run", required=False)
@workspace_option
def status(run: str | None) -> None:
    """List the runs, and show one run's cells and failures."""
    from walkfold.commands.status import show_status

    show_status(_stored(), run)


@cli.command()
@click.argument("run", required=False)
@click.option("--fold", type=int, help="Only this fold; the holdout is -1.")
@click.option("--candidate", help="Only this candidate, or this model's.")
@click.option("--symbol", help="Only this symbol.")
@running_options
def retry(run: str | None, direct: bool, workers: int | None, **chosen: Any) -> None:
    """Compute only a run's failed or unfinished cells."""
    from walkfold.commands.console import progress, say
    from walkfold.commands.summaries import show_run
    from walkfold.running import retry_run
    from walkfold.tasks.runs.selection import Selection

    with progress() as update:
        ending = retry_run(run, Selection(**chosen), _workspace(), direct, workers, update)
    if ending.notes:
        say(" ".join(ending.notes))
    else:
        show_run(_workspace(), ending)
    sys.exit(not ending.succeeded)


@cli.command()
@click.argument("query")
@click.option("--format", "layout", type=click.Choice(["table", "csv", "json"]), default="table")
@workspace_option
def sql(query: str, layout: str) -> None:
    """Query the results. `SHOW TABLES` lists them."""
    from walkfold.commands.query import run_query

    run_query(_stored(), query, layout)


@cli.command()
@click.argument("experiment", metavar="EXPERIMENT.toml")
@fresh_option
@running_options
def forecast(experiment: str, fresh: bool, direct: bool, workers: int | None) -> None:
    """Bring the backtest up to date, and issue the coming closes."""
    from walkfold.commands.coming import show_forecasts
    from walkfold.commands.console import progress, say
    from walkfold.running import run_experiment

    with progress() as update:
        ending = run_experiment(
            experiment, _workspace(), direct, workers, update, forecast=True, fresh=fresh
        )
    show_forecasts(_workspace(), ending.run_id, ending.experiment)
    for note in ending.notes:
        say(note, "red")
    if ending.cells_failed:
        say(f"{ending.cells_failed:,} cells failed; `walkfold status` gives the causes.", "red")
    sys.exit(not ending.succeeded)


@cli.command()
@click.argument("run", required=False)
@click.option("-o", "--output", type=Path, help="Default: walkfold-report-RUN.html.")
@workspace_option
def report(run: str | None, output: Path | None) -> None:
    """Write one HTML file that works offline."""
    from walkfold.report.page import write_report
    from walkfold.storage.record import FolderRecord
    from walkfold.storage.runs import find_run

    run_id = find_run(workspace := _stored(), run).run_id
    output = output or Path(f"walkfold-report-{run_id}.html")
    write_report(FolderRecord(workspace.run(run_id)), output)
    click.echo(output)


@cli.command()
@click.argument("run", required=False)
@click.option("-o", "--output", type=Path, required=True, help="The JSON file to write.")
@workspace_option
def export(run: str | None, output: Path) -> None:
    """Write the model that forecasts, for `walkfold.load` in any folder."""
    from walkfold.tasks.runs.export import export_run

    export_run(_workspace(), run, output)
    click.echo(output)


@cli.command()
@click.argument("experiments", metavar="EXPERIMENT.toml...", nargs=-1, required=True)
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True)
@workspace_option
def serve(experiments: tuple[str, ...], port: int) -> None:
    """Run the Prefect server, its UI and each experiment's schedule."""
    from walkfold.runtime.schedule.serve_loop import serve_experiments

    serve_experiments(experiments, _workspace(), port, click.echo)


@cli.command()
@click.argument("runs", metavar="[RUN [RUN]]", nargs=-1)
@workspace_option
def diff(runs: tuple[str, ...]) -> None:
    """Show what changed since the run before: data, winner and verdict."""
    from walkfold.commands.diff import show_diff

    if len(runs) > 2:
        raise click.UsageError("Name at most two runs: the earlier, then the later.")
    show_diff(_stored(), *runs)


@cli.command("gc")
@click.option(
    "--keep", type=click.IntRange(1), required=True, metavar="N", help="Runs to keep whole."
)
@workspace_option
def collect(keep: int) -> None:
    """Drop the details of all but each experiment's newest runs."""
    from walkfold.storage.runs import prune, writing

    with writing(workspace := _workspace().existing()):
        runs, freed = prune(workspace, keep)
    click.echo(f"Dropped the details of {runs:,} runs ({freed / 1e6:,.1f} MB). Leaderboards stay.")


@cli.group()
def data() -> None:
    """List the datasets and their versions, and go back or drop bars."""


def dataset_options(function: C) -> C:
    dataset = click.option("--dataset", help="Default: the workspace's only one.")
    return dataset(workspace_option(function))


@data.command("list")
@dataset_options
def list_datasets(dataset: str | None) -> None:
    """Show each dataset and its sources."""
    from walkfold.commands.data import show_datasets

    show_datasets(_stored(), dataset)


@data.command()
@dataset_options
def log(dataset: str | None) -> None:
    """Show a dataset's versions."""
    from walkfold.commands.data import find_dataset, show_log

    show_log(find_dataset(_stored(), dataset))


@data.command()
@click.option("--to", type=click.IntRange(0), metavar="N", help="Default: before the last change.")
@dataset_options
def undo(dataset: str | None, to: int | None) -> None:
    """Bring back an earlier version, as a new one."""
    from walkfold.commands.data import edit
    from walkfold.tasks.data import edits

    edit(_workspace(), dataset, lambda found: edits.undo(found, to))


@data.command()
@click.option("--source", help="As `walkfold data list` names it.")
@click.option("--symbol", "symbols", multiple=True, help="May be given several times.")
@click.option("--start", metavar="DATE", help="The first day or time to drop.")
@click.option("--end", metavar="DATE", help="The last day or time to drop.")
@dataset_options
def drop(dataset: str | None, **given: Any) -> None:
    """Make a version without the bars that meet all these conditions."""
    from walkfold.commands.data import edit
    from walkfold.engine.validation import parse
    from walkfold.tasks.data import edits

    if not any(given.values()):
        raise click.UsageError("Say what to drop, with --source, --symbol, --start or --end.")
    chosen = parse(edits.Conditions, given, "data drop")
    edit(_workspace(), dataset, lambda found: edits.drop(found, chosen))


@data.command()
@click.option("--source", required=True, help="As `walkfold data list` names it.")
@dataset_options
def keep(dataset: str | None, source: str) -> None:
    """Keep a source's bars, whatever the experiments name."""
    from walkfold.commands.data import edit
    from walkfold.tasks.data import edits

    edit(_workspace(), dataset, lambda found: edits.keep(found, source))


def main() -> None:
    """Exit 0: done. 1: cells failed. 2: bad input or usage."""
    # Imports make a million lasting objects, and each default collection would walk them all.
    gc.set_threshold(200_000)
    # Threads are walkfold's own, one for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("walkfold").addHandler(logging.StreamHandler())
    logging.getLogger("walkfold").propagate = False
    try:
        cli.main(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped. Finished cells are kept, and the next run reuses them.", err=True)
        sys.exit(130)
    except (WalkfoldError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        cure = " Free some space, as `walkfold gc --keep N` does, and run again." * full
        click.echo(f"Error: {error}{'.' * full}{cure}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # or the interpreter would walk them all once more on its way out
