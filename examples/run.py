"""Runs one of the studies beside this file: python examples/run.py STUDY DATA_FILE"""

import re
import shutil
import tomllib
from pathlib import Path

import click

import walkfold

HERE = Path(__file__).parent
STUDIES = sorted(query.parent.name for query in HERE.glob("*/findings.sql"))


@click.command()
@click.argument("study", type=click.Choice(STUDIES))
@click.argument("data_file", type=click.Path(exists=True, dir_okay=False))
@click.option("--direct", is_flag=True, help="Without Prefect.")
def main(study: str, data_file: str, direct: bool) -> None:
    """Copies the study and its data into ./walkfold-STUDY, runs it and prints its findings."""
    folder = Path(shutil.copytree(HERE / study, f"walkfold-{study}", dirs_exist_ok=True))
    workspace = folder / "walkfold-data"
    for experiment in sorted(folder.glob("*.toml")):
        [source] = tomllib.loads(experiment.read_text())["data"]["sources"]
        shutil.copyfile(data_file, folder / source)
        results = walkfold.run(experiment, workspace, direct=direct)
        report = results.report(experiment.with_suffix(".html"))
        click.echo(f"{experiment.name}: {results.status}, {results.verdict}. See {report}")
    with walkfold.connect(workspace) as connection:
        queries = re.findall(r"-- (.*?)\n(.*?);", (folder / "findings.sql").read_text(), re.DOTALL)
        for title, query in queries:
            click.echo(f"\n{title}\n{connection.execute(query).df().to_string(index=False)}")


if __name__ == "__main__":
    main()
