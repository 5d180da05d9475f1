"""How to build an estimator in another process: by import path, with the user's own source."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any

from walkfold.engine.models.parts import BOOSTERS

_FORECASTERS = "walkfold.engine.models.forecasters"
SHORT_NAMES = {
    "linear": "sklearn.linear_model.LinearRegression",
    "ridge": "sklearn.linear_model.Ridge",
    "lasso": "sklearn.linear_model.Lasso",
    "elastic_net": "sklearn.linear_model.ElasticNet",
    "pls": "sklearn.cross_decomposition.PLSRegression",
    "random_forest": "sklearn.ensemble.RandomForestRegressor",
    "hist_gradient_boosting": "sklearn.ensemble.HistGradientBoostingRegressor",
    "xgboost": "xgboost.XGBRegressor",
    "lightgbm": "lightgbm.LGBMRegressor",
    "holt_winters": f"{_FORECASTERS}.HoltWinters",
    "seasonal_naive": f"{_FORECASTERS}.SeasonalNaive",
}


@dataclass(frozen=True)
class ModuleSource:
    file: str
    text: str


@dataclass(frozen=True, eq=False)
class Recipe:
    """What runs is the source that was hashed, even if its file is edited in mid-run."""

    path: str
    folder: str = ""
    sources: Mapping[str, ModuleSource] = field(default_factory=dict)  # the user's modules, by name
    source_key: str = ""
    imports: tuple[str, ...] = ()  # the installed packages that they use
    pickled: bytes | None = None  # an estimator object from the Python API

    @property
    def may_read_files(self) -> bool:
        """Whether it is named code other than that of the libraries that walkfold knows."""
        library = split_path(self.path)[0].partition(".")[0]
        return bool(self.folder) and library not in ("sklearn", *BOOSTERS)

    def load(self) -> Any:
        _FINDER.sources.update(self.sources)
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
        if self.folder and self.folder not in sys.path:
            sys.path.append(self.folder)
        if self.pickled is not None:
            import cloudpickle

            return cloudpickle.loads(self.pickled)
        module, name = split_path(self.path)
        return reduce(getattr, name.split("."), import_module(module))

    def build(self, params: Mapping[str, Any]) -> Any:
        if self.pickled is None:
            return self.load()(**params)
        return self.load().set_params(**params) if params else self.load()


@dataclass(frozen=True, eq=False)
class Stage:
    """An estimator with its parameters."""

    recipe: Recipe
    params: Mapping[str, Any]


def split_path(path: str) -> tuple[str, str]:
    """Both `module.Class` and `module:Class` give the module and the name."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    return module, name


class _SourceFinder(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.sources: dict[str, ModuleSource] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        folder, _, base = source.file.rpartition("/")
        folders = [folder] if base == "__init__.py" else None
        return spec_from_file_location(
            name, source.file, loader=self, submodule_search_locations=folders
        )

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source.text, source.file, "exec", dont_inherit=True), vars(module))

    def get_source(self, name: str) -> str:
        """Lets tracebacks show the lines on a machine that lacks the file."""
        return self.sources[name].text


_FINDER = _SourceFinder()
