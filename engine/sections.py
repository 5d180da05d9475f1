"""What the tables of the experiment file have in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of the experiment file."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
