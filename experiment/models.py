"""Turns an experiment's models into checked candidates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from walkfold.engine.digests import digest_of, key_of
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.features.feature_section import Features
from walkfold.engine.models.boosters import can_share
from walkfold.engine.models.estimators import Traits, examine
from walkfold.engine.models.forecasters import SeriesModel
from walkfold.engine.models.learner import Learner
from walkfold.engine.models.linear import Linear
from walkfold.engine.models.penalty import FAMILIES, penalty_of
from walkfold.engine.models.recipe import SHORT_NAMES, Recipe, Stage
from walkfold.engine.models.regression import Settings
from walkfold.engine.models.regressors import Hybrid, Regressor
from walkfold.engine.targets.kinds import TARGETS, Target
from walkfold.engine.targets.user_target import PLACE, CustomTarget, examine_target
from walkfold.experiment.candidates import (
    MAX_CANDIDATES,
    RESIDUAL,
    Candidate,
    baselines,
    candidate_id,
)
from walkfold.experiment.experiment_file import ExperimentFile
from walkfold.experiment.search import Grid
from walkfold.experiment.spec import Estimated, Experiment, Model
from walkfold.experiment.user_code import recipe_for
from walkfold.runtime.workers.pool import IMPORT_SECONDS, Workers

_DEFAULT_TREES = 100


@dataclass(frozen=True, eq=False)
class CandidateSet:
    candidates: list[Candidate]  # the baselines first
    features: list[Features]  # by `Candidate.design`
    custom: dict[str, Recipe]
    target: Target

    @property
    def keys(self) -> dict[str, str]:
        """What a retry compares, to notice changed code."""
        own = {name: recipe.source_key for name, recipe in self.custom.items()}
        if isinstance(self.target, CustomTarget):
            own[self.target.recipe.path] = self.target.key
        return own | {candidate.id: f"{candidate.key:x}" for candidate in self.candidates}

    @property
    def names(self) -> list[str]:
        """By which a user may choose candidates: their ids, and their models' names."""
        return [name for each in self.candidates for name in (each.id, each.model)]

    def rekeyed(self, revise: Callable[[str], str]) -> "CandidateSet":
        """With other keys for the candidates, feature functions and target that may read files."""
        candidates = [
            replace(each, key=int(revise(f"{each.key:x}"), 16))
            if any(recipe.may_read_files for recipe in each.learner.recipes)
            else each
            for each in self.candidates
        ]
        custom = {
            name: replace(recipe, source_key=revise(digest_of(name, recipe.source_key)))
            for name, recipe in self.custom.items()
        }
        if isinstance(target := self.target, CustomTarget):
            target = replace(target, recipe=replace(target.recipe, source_key=revise(target.key)))
        return replace(self, candidates=candidates, custom=custom, target=target)


def target_of(experiment: ExperimentFile, workers: Workers) -> Target:
    section = experiment.spec.target
    if section.custom is None:
        return TARGETS[section.kind]
    recipe = recipe_for(section.custom, experiment.folder)
    has_close, needs_positive, versions = workers.check(
        PLACE, examine_target, recipe, recipes=[recipe], timeout=IMPORT_SECONDS
    )
    recipe = replace(recipe, source_key=digest_of(recipe.path, recipe.source_key, versions))
    in_worker = partial(workers.check, PLACE, timeout=experiment.spec.run.timeout)
    return CustomTarget(recipe, has_close, needs_positive, in_worker)


def expand_models(experiment: ExperimentFile, workers: Workers) -> CandidateSet:
    spec = experiment.spec
    features: list[Features] = []
    candidates = baselines(spec, target := target_of(experiment, workers))
    for index, model in enumerate(spec.models):
        place = f"{experiment.name}: models[{index}] ({model.label})"
        candidates += _expand(spec, _by_path(model), experiment.folder, features, workers, place)
        if len(candidates) > MAX_CANDIDATES:
            raise WalkfoldError(
                f"{place} brings the candidates above {MAX_CANDIDATES:,}; use fewer."
            )
    custom = {
        each.custom: recipe_for(each.custom, experiment.folder) for each in features if each.custom
    }
    made = CandidateSet(candidates, features, custom, target)
    if (name := spec.forecast.candidate) and name not in made.names:
        cure = suggest(name, made.names)
        raise WalkfoldError(f"`forecast.candidate`: there is no {name!r}. {cure}")
    return made


def _by_path(model: Model) -> Model:
    """One of scikit-learn's linear objects goes to the fast solver, as its import path would."""
    kind = type(model.estimator)
    path = f"sklearn.linear_model.{kind.__name__}"
    if path not in FAMILIES or not kind.__module__.startswith("sklearn."):
        return model
    defaults, given = kind().get_params(), model.estimator.get_params()
    own = {
        name: v for name, v in given.items() if name == "alpha" or repr(v) != repr(defaults[name])
    }
    varied = model.grid | model.search | model.params
    if "relative_alpha" in varied:
        own.pop("alpha", None)
    params = {name: value for name, value in own.items() if name not in varied} | model.params
    return model.model_copy(update={"estimator": path, "params": params, "name": model.label})


def _recipe(part: Estimated, folder: Path, place: str) -> Recipe:
    name = part.estimator
    if not isinstance(name, str):
        return recipe_for(name, folder)
    if name in ("naive", "drift"):
        raise WalkfoldError(f"{place}: the baseline {name} is in every run already; remove it.")
    if name not in SHORT_NAMES and not {".", ":"} & set(name):
        raise WalkfoldError(
            f"{place}: unknown estimator {name!r}. {suggest(name, SHORT_NAMES)} Any other is "
            "named by its import path, such as sklearn.svm.SVR or my_models.Mine."
        )
    if name in SHORT_NAMES or name in FAMILIES:
        return Recipe(SHORT_NAMES.get(name, name))
    return recipe_for(name, folder)


def _expand(
    spec: Experiment,
    model: Model,
    folder: Path,
    features: list[Features],
    workers: Workers,
    place: str,
) -> Iterator[Candidate]:
    """Adds the model's features to `features`, unless an earlier model has the same."""
    recipe = _recipe(model, folder, place)
    second = _recipe(model.residual, folder, f"{place}, residual") if model.residual else None
    varied = Grid(model, recipe.path, spec.run.seed, place).propose({})
    owns, residuals = zip(*(_by_stage(model, params, place) for params in varied), strict=True)
    penalties = [None if second else penalty_of(recipe.path, own, place) for own in owns]
    others = [own for own, penalty in zip(owns, penalties, strict=True) if not penalty]
    traits, rest = (
        _examined(recipe, others, workers, place),
        _examined(second, residuals, workers, place),
    )
    _refuse_misfit(spec, model, traits, rest, place)

    inputs = None if traits.forecaster else spec.features_of(model)
    if inputs and inputs not in features:
        features.append(inputs)
    design, lags = features.index(inputs) if inputs else 0, model.residual and model.residual.lags
    setup = [inputs and inputs.model_dump(exclude_defaults=True), model.scale, model.pooled]
    solver_code = key_of(setup, _solver_versions()) if any(penalties) else 0
    code = key_of(
        [setup, model.train_scores, lags, traits.versions, rest.versions],
        [(each.path, each.source_key) for each in (recipe, second) if each],
    )
    learner: Learner
    for params, own, residual, penalty in zip(varied, owns, residuals, penalties, strict=True):
        family, stage = candidate_id(model.label, params), Stage(recipe, own)
        for seed in range(spec.run.seed, spec.run.seed + model.repeats):
            key, shares = key_of(code, seed, own, residual), None
            common: dict[str, Any] = {"design": design, "pooled": model.pooled}
            settings = Settings(seed, model.scale, model.train_scores)
            if penalty:
                learner = Linear(**common, penalty=penalty, scale=model.scale)
                key = key_of(solver_code, vars(penalty))
            elif traits.forecaster:
                learner = SeriesModel(stage=stage, seed=seed)
            elif second:
                common |= {"residual": Stage(second, residual), "lags": lags}
                learner = Hybrid(**common, stage=stage, settings=settings)
            else:
                if can_share(recipe.path, own):
                    shares = key_of(code, seed, own | {"n_estimators": None})
                    common["trees"] = own.get("n_estimators", _DEFAULT_TREES)
                learner = Regressor(**common, stage=stage, settings=settings)
            yield Candidate(
                candidate_id(model.label, params | {"seed": seed}) if model.repeats > 1 else family,
                model.label,
                learner,
                key,
                own | {RESIDUAL + name: value for name, value in residual.items()},
                family,
                seed,
                shares,
            )


@cache
def _solver_versions() -> list[str]:
    return [version("numba"), version("numpy")]


def _examined(
    recipe: Recipe | None, settings: Sequence[dict[str, Any]], workers: Workers, place: str
) -> Traits:
    if not recipe or not settings:
        return Traits(forecaster=False, versions={})
    if recipe.path in FAMILIES and any("relative_alpha" in params for params in settings):
        raise WalkfoldError(
            f"{place}: `relative_alpha` works only with the fast linear solver, and a residual "
            "model or another parameter sends this fit to scikit-learn. Use `alpha`."
        )
    traits: Traits = workers.check(
        place, examine, recipe, settings, place, recipes=[recipe], timeout=IMPORT_SECONDS
    )
    return traits


def _by_stage(
    model: Model, varied: Mapping[str, Any], place: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The first model's parameters and the residual model's."""
    own, residual = {}, dict(model.residual.params if model.residual else {})
    for name, value in (model.params | dict(varied)).items():
        if not name.startswith(RESIDUAL):
            own[name] = value
        elif model.residual:
            residual[name.removeprefix(RESIDUAL)] = value
        else:
            raise WalkfoldError(f"{place}: {name!r} needs a `residual` model; add one.")
    return own, residual


def _refuse_misfit(
    spec: Experiment, model: Model, traits: Traits, rest: Traits, place: str
) -> None:
    if model.repeats > 1 and {"random_state", "seed"} & {*model.params, *model.grid, *model.search}:
        raise WalkfoldError(f"{place}: `repeats` varies the seed, so remove the fixed one.")
    if spec.split.origin == "fixed" and not traits.forecaster:
        raise WalkfoldError(
            f"{place} is a regressor, which needs each bar's features, so it cannot use `origin = "
            '"fixed"`. Remove the model, or that key.'
        )
    if model.residual and 0 in (model.residual.lags or ()) and spec.target.horizons == (0,):
        raise WalkfoldError(f"{place}: at horizon 0, residual lag 0 is the answer; start at 1.")
    if rest.forecaster:
        raise WalkfoldError(f"{place}: the `residual` model must be a regressor.")
    if not traits.forecaster:
        return
    if spec.split.trains_on_later_data:
        raise WalkfoldError(
            f"{place} is a forecaster, which needs an unbroken past, so it cannot use scheme "
            f"{spec.split.scheme}. Use walk_forward, time_series or blocked."
        )
    for key in ("pooled", "features", "residual"):
        if getattr(model, key):
            raise WalkfoldError(f"{place} forecasts each series from itself; remove `{key}`.")
