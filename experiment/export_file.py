"""The JSON file that holds a run's issued model. Reading it runs and unpickles nothing."""

import json
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Literal, Self

from walkfold.engine.digests import ENGINE_VERSION, digest_of
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features.feature_section import Features
from walkfold.engine.models.recipe import Recipe
from walkfold.engine.sections import Section
from walkfold.engine.targets.user_target import CustomTarget
from walkfold.engine.validation import parse
from walkfold.experiment.spec import Experiment
from walkfold.storage.files import publishing, read_if_whole

# Raise this when a change to the layout, or to a feature's values, would misread an older file.
FORMAT = "walkfold export 1"


class Equation(Section):
    """By horizon: intercept + Σ coefficient × (feature - mean) / scale."""

    intercept: list[float]
    mean: list[list[float]] = []
    scale: list[list[float]] = []
    coefficients: list[list[float]] = []


class ExportedSymbol(Section):
    model: int  # its place in `models`
    half_widths: list[float | None]
    # The bars that the fit had: their number, the times of the first and last, and the last level.
    bars: int
    first: int
    last: int
    level: float


class ExportFile(Section):
    run_id: str
    candidate: str
    horizons: tuple[int, ...]
    feature_names: list[str]
    predicts: Literal["target", "change"]  # the change is over the naive forecast
    models: list[Equation] | list[str]  # or pickles, in Base64
    symbols: dict[str, ExportedSymbol]
    spec: Experiment
    features: Features | None
    design: int  # by which a pickled fit asks for its features
    period: int
    aliases: dict[str, str]
    # Of its own dataset and of those that it joins: whether it had adjusted closes, and each
    # symbol's first time.
    adjusted: dict[str, bool]
    starts: dict[str, dict[str, int]]
    pooled: bool
    follows: bool  # as the learner does
    estimators: list[Recipe]
    custom: dict[str, Recipe]
    target: CustomTarget | None
    versions: dict[str, str]  # of what the pickles need

    def write(self, path: Path) -> None:
        values = {"format": FORMAT, **self.model_dump(exclude_unset=True, warnings=False)}
        text = json.dumps(values | {"checksum": digest_of(values)}, default=str)
        with publishing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Self:
        values = read_if_whole(path) if path.is_file() else None
        cure = "Write it again with `walkfold export`."
        if not isinstance(values, dict) or values.get("format") != FORMAT:
            raise WalkfoldError(f"{path} is missing, damaged or no {FORMAT!r} file. {cure}")
        if values.pop("checksum", None) != digest_of(values):
            raise WalkfoldError(f"{path} is damaged, or was edited. {cure}")
        file = parse(cls, {k: v for k, v in values.items() if k != "format"}, str(path))
        for name, here in versions_of(file.versions).items():
            if here != (then := file.versions[name]):
                raise WalkfoldError(
                    f"{path} holds pickles made with {name} {then}, but here {name} is {here}. "
                    "Install that version, or run and export the experiment with this one."
                )
        return file


def versions_of(distributions: Iterable[str]) -> dict[str, str]:
    def version(name: str) -> str:
        if name == "Python":
            return f"{sys.version_info.major}.{sys.version_info.minor}"
        try:
            return metadata.version(name) + (f"+{ENGINE_VERSION}" if name == "walkfold" else "")
        except metadata.PackageNotFoundError:
            return "not installed"

    return {name: version(name) for name in sorted(distributions)}
