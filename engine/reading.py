"""How to read a source: the options that `ingest` and `[data]` share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of the experiment file."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class ReadOptions(Section):
    symbol: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    columns: tuple[str, ...] | dict[str, str] | None = None
    timezone: str | None = None
