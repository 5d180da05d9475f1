"""The `[split]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from walkfold.engine.features.feature_section import Bars1, Lag
from walkfold.engine.lengths import Gap, Length, Moment, ShareOrMoment
from walkfold.engine.sections import Section

_SCHEME_KEYS = {
    "walk_forward": {"train", "test", "step", "window", "anchor", "gap", "refit"},
    "time_series": {"n_splits", "test_size", "max_train_size", "gap"},
    "blocked": {"n_splits", "train_share", "gap", "block_gap"},
    "kfold": {"n_splits", "embargo"},
    "combinatorial": {"n_splits", "n_test", "embargo"},
}


class Split(Section):
    scheme: Literal["walk_forward", "time_series", "blocked", "kfold", "combinatorial"] = (
        "walk_forward"
    )
    train: Length | None = None
    test: Length | None = None
    step: Length | None = None
    window: Literal["expanding", "sliding"] = "expanding"
    anchor: Moment | None = None
    gap: Gap = 0
    refit: Bars1 = 1
    n_splits: Bars1 = 5
    test_size: Bars1 | None = None
    max_train_size: Bars1 | None = None
    train_share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    block_gap: Lag = 0
    n_test: Bars1 = 2
    embargo: Lag = 0
    min_train: Bars1 | None = None
    holdout: ShareOrMoment | None = None
    purge: bool = True
    origin: Literal["rolling", "fixed"] = "rolling"

    @model_validator(mode="after")
    def _keys_suit_the_scheme(self) -> Self:
        own = _SCHEME_KEYS[self.scheme]
        for key in sorted(self.model_fields_set - own):
            if owners := [scheme for scheme, keys in _SCHEME_KEYS.items() if key in keys]:
                raise ValueError(
                    f"`{key}` belongs to scheme {' or '.join(owners)}, but the scheme is "
                    f"{self.scheme}, which takes {', '.join(sorted(own))}"
                )
        if self.origin == "fixed" and self.trains_on_later_data:
            raise ValueError(f'`origin = "fixed"` needs a scheme other than {self.scheme}')
        if self.origin == "fixed" and self.refit > 1:
            raise ValueError(
                '`origin = "fixed"` forecasts from each fold\'s own fit; remove `refit`'
            )
        return self

    @property
    def trains_on_later_data(self) -> bool:
        return self.scheme in ("kfold", "combinatorial")
