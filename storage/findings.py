"""A dataset's findings, each with the version at which it was first made."""

from collections.abc import Mapping

import pyarrow as pa

from walkfold.engine.bars import Finding
from walkfold.engine.errors import WalkfoldError
from walkfold.storage import columns
from walkfold.storage.checksums import is_whole
from walkfold.storage.data_schema import ISSUES
from walkfold.storage.datasets import Dataset
from walkfold.storage.files import read_parquet, write_parquet


def load_findings(dataset: Dataset) -> dict[Finding, int]:
    findings: dict[Finding, int | None] = {}
    for path in dataset.files("issues").values():
        if not is_whole(path):
            raise WalkfoldError(
                f"{path}, which has findings about the dataset {dataset.name!r}, is damaged. "
                "Restore it from a backup, or delete it: no bar depends on it."
            )
        table = read_parquet(path, ["symbol", "ts", "kind", "detail", "version"])
        table = table.set_column(1, "ts", table["ts"].cast(pa.int64()))
        rows = zip(*table.to_pydict().values(), strict=True)
        findings |= {Finding(*row[:4]): row[4] for row in rows if row[2]}
    return {finding: version for finding, version in findings.items() if version is not None}


def store_findings(
    dataset: Dataset, before: Mapping[Finding, int], after: Mapping[Finding, int]
) -> None:
    """Only the difference, so that a corrected bar's finding goes away and none is stored twice."""
    changes: dict[Finding, int | None] = {f: v for f, v in after.items() if f not in before}
    changes |= {finding: None for finding in before if finding not in after}
    if changes:
        edition = max(dataset.files("issues"), default=0) + 1
        write_parquet(dataset.file("issues", edition), issues_table(dataset.name, changes, edition))


def issues_table(dataset: str, findings: Mapping[Finding, int | None], edition: int) -> pa.Table:
    common = {"dataset": dataset, "edition": edition}
    rows = (vars(finding) | common | {"version": version} for finding, version in findings.items())
    return columns.table_of_rows(ISSUES, rows)
