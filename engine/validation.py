"""Checks an experiment's raw values, and words each fault for the person who wrote them."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from walkfold.engine.errors import WalkfoldError, suggest

S = TypeVar("S", bound=BaseModel)

_SHAPES = {
    "tuple_type": "must be a list, in square brackets",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "too_short": "must not be empty",
}


def parse(section: type[S], values: Mapping[str, Any], place: str) -> S:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
        # A list whose only item is wrong is also reported as empty, which would mislead.
        told = [f for f in faults if f["type"] != "too_short" or not f["input"]] or faults
        lines = [f"{place}: {_word(section, fault)}" for fault in told]
        raise WalkfoldError("\n".join(lines)) from None


def _word(root: type[BaseModel], fault: ErrorDetails) -> str:
    path, kind, value = fault["loc"], fault["type"], fault["input"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
    if kind == "extra_forbidden":
        return f"unknown key `{key}`. {_advice(root, path)}"
    if kind == "missing":
        return f"`{key}` is required; add it."
    problem = _SHAPES.get(kind) or fault["msg"].removeprefix("Value error, ")
    problem = problem.replace("Input should", "must")
    if isinstance(value, dict) and kind == "value_error":
        return f"[{key}] {problem}." if key else f"{problem}."
    return f"`{key}` = {str(value)[:80] if isinstance(value, dict) else repr(value)}: {problem}."


def _advice(root: type[BaseModel], path: tuple[int | str, ...]) -> str:
    section = root
    for part in path[:-1]:
        if part in section.model_fields:
            section = _section_in(section.model_fields[str(part)].annotation) or section
    key = str(path[-1])
    for name, field in root.model_fields.items():
        other = _section_in(field.annotation)
        if other and key in other.model_fields and f"{key}s" not in section.model_fields:
            return f"It belongs under [{name}]."
    return suggest(key, section.model_fields)


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
