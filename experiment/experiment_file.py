"""Reads an experiment file, and gives back the form of it that a run stores."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from walkfold.engine.contents import without_secrets
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.validation import parse
from walkfold.experiment.spec import Experiment


@dataclass(frozen=True)
class ExperimentFile:
    """An experiment, and the folder in which its paths and modules are found."""

    spec: Experiment
    folder: Path
    name: str  # of its file, for messages


def load_experiment(path: str | os.PathLike[str]) -> ExperimentFile:
    file = Path(path).expanduser()
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise WalkfoldError(
            f"{file}: {error.strerror}. Name an experiment file; `walkfold init` writes one."
        ) from None
    except UnicodeDecodeError:
        raise WalkfoldError(f"{file} is not UTF-8 text, as TOML must be. Save it so.") from None
    except tomllib.TOMLDecodeError as error:
        raise WalkfoldError(
            f"{file} is not valid TOML: {error}. Text needs straight quotes, and a path with "
            "backslashes needs single ones."
        ) from None
    return ExperimentFile(parse(Experiment, values, str(file)), file.resolve().parent, str(file))


def stored_form(spec: Experiment) -> dict[str, Any]:
    """What was written, without the tokens that URLs carry: a run's results get passed around."""
    values = spec.model_dump(exclude_unset=True, warnings=False)
    values["data"]["sources"] = [without_secrets(source) for source in spec.data.sources]
    (values.get("schedule") or {}).pop("webhook", None)
    return values
