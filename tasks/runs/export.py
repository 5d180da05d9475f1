"""Writes the model that a run issues, from the bars, code and cells that the run had."""

import logging
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.baselines import ConstantFit
from walkfold.engine.models.learner import Fitted
from walkfold.engine.models.linear import LinearFit
from walkfold.engine.models.recipe import Recipe, split_path
from walkfold.engine.rows import Rows
from walkfold.engine.targets.user_target import CustomTarget
from walkfold.experiment.experiment_file import stored_form
from walkfold.experiment.export_file import Equation, ExportedSymbol, ExportFile, versions_of
from walkfold.experiment.spec import Experiment, RunSection
from walkfold.storage import runs
from walkfold.storage.record import FolderRecord
from walkfold.storage.workspace import Workspace
from walkfold.tasks.forecast import Refit
from walkfold.tasks.plan import Plan
from walkfold.tasks.runs.retry import Retry
from walkfold.tasks.runs.run import RunBars
from walkfold.tasks.runs.selection import Selection
from walkfold.tasks.step import in_session
from walkfold.tasks.tables.leaderboard import Ranking
from walkfold.tasks.tables.run_history import RunHistory
from walkfold.tasks.targets import Targets


def export_run(workspace: Workspace, name: str | None, output: Path) -> None:
    """It opens the run as a retry would, and stores nothing in the workspace."""
    entry = runs.find_run(runs.recover(workspace), name)
    if output.is_dir() or not output.parent.is_dir():
        raise WalkfoldError(f"Cannot write {output}. Name a file in a folder that exists.")
    with in_session(direct=True), Retry(workspace, entry.run_id, Selection(), None) as run:
        if not entry.finished or not runs.is_intact(workspace, entry.run_id):
            raise WalkfoldError(f"Run {entry.run_id} is unfinished or damaged. Use `walkfold run`.")
        if run.spec.target.horizons == (0,):
            raise WalkfoldError("Horizon 0 has nothing ahead to forecast, so nothing to export.")
        run.candidate_set.target.require_close("An export")
        plan, record = Plan(Targets(RunBars(run))), FolderRecord(workspace.run(entry.run_id))
        by_id = {candidate.id: candidate for candidate in run.candidate_set.candidates}
        board = record.get("leaderboard", ["candidate", "rank"]).to_pylist()
        ranking = Ranking([by_id[row["candidate"]] for row in board if row["rank"]], {})
        parts = {each.fold.number: each.part for each in plan.by_name.values()}
        history = RunHistory(record, plan.fold_set, run.candidate_set.candidates, parts)
        _file(entry.run_id, plan, Refit(plan, history, ranking)).write(output)


def _file(run_id: str, plan: Plan, refit: Refit) -> ExportFile:
    run, learner, panel = plan.run, refit.candidate.learner, plan.problem.panel
    symbols, models = _fit(plan, refit)
    bars = panel.bars
    features = None if learner.design is None else run.candidate_set.features[learner.design]
    joins = features.joins.values() if features else ()
    names = {run.spec.dataset, *(join.dataset for join in joins if join.dataset)}
    datasets = {name: each for name, each in run.datasets().items() if name in names}
    custom = {features.custom} if features and features.custom else set()
    target = panel.target if isinstance(panel.target, CustomTarget) else None
    is_change = isinstance(models, ConstantFit) and not models.of_level
    values = stored_form(run.spec)
    values = {k: values[k] for k in ("name", "data", "target", "models", "forecast") if k in values}
    values["data"] |= {"sources": [], "end": None}
    return ExportFile(
        run_id=run_id,
        candidate=refit.candidate.id,
        horizons=refit.fold.horizons,
        feature_names=[] if learner.design is None else plan.problem.designs[learner.design].names,
        predicts="change" if is_change else "target",
        models=_equations(models) if isinstance(models, Fitted) else models,
        symbols={
            bars.symbols[symbol]: ExportedSymbol(
                model=0 if learner.pooled else place,
                half_widths=[w if np.isfinite(w) else None for w in refit.widths[symbol]],
                bars=(stop := bars.offsets[symbol + 1]) - bars.offsets[symbol],
                first=bars.ts[bars.offsets[symbol]],
                last=bars.ts[stop - 1],
                level=panel.series[stop - 1],
            )
            for place, symbol in enumerate(symbols)
        },
        spec=Experiment(**values, run=RunSection(seed=run.spec.run.seed)),
        features=features,
        design=learner.design or 0,
        period=bars.period,
        aliases=bars.aliases,
        adjusted={name: "adj_close" in each.numbers for name, each in datasets.items()},
        starts={
            name: dict(zip(each.symbols, each.ts[each.offsets[:-1]].tolist(), strict=True))
            for name, each in datasets.items()
        },
        pooled=learner.pooled,
        follows=learner.follows,
        estimators=[replace(recipe, folder="") for recipe in learner.recipes],
        custom={name: replace(run.candidate_set.custom[name], folder="") for name in custom},
        target=target and replace(target, recipe=replace(target.recipe, folder=""), in_worker=None),
        versions=_versions(learner.recipes) if learner.recipes else {},
    )


def _fit(plan: Plan, refit: Refit) -> tuple[list[int], Fitted | list[str]]:
    """The symbols that have a forecast, and their fit or its pickles."""
    job = replace(refit.work.jobs[refit.candidate.id], keep=True)
    [outcome], learner = plan.run.compute(job), job.learner
    test, faults = refit.succeeded(outcome)
    if not len(done := test.symbols):
        raise WalkfoldError(faults[0])
    for fault in faults:
        logging.getLogger("walkfold").warning(fault)
    train, _ = Rows.pair(job.problem, job.fold, done, learner.pooled, job.shared.prepared)
    if not learner.is_stored:
        return done.tolist(), learner.fit(train)
    stored, firsts = {**job.stored, **outcome.models}, done[: 1 if learner.pooled else None]
    # A job fits again whatever it cannot load, and then gives new models.
    again = replace(job, symbols=done, stored=stored)
    if not stored.keys() >= set(firsts) or (outcome.models and plan.run.compute(again)[0].models):
        raise WalkfoldError(
            f"{refit.candidate.id} cannot be pickled and loaded again, so it cannot be exported. "
            "Keep open files, locks and connections out of its attributes."
        )
    models = [stored[symbol] for symbol in firsts]
    if learner.recipes:
        return done.tolist(), [b64encode(model).decode() for model in models]
    return done.tolist(), learner.load(models, train)


def _equations(fit: Fitted) -> list[Equation]:
    if isinstance(fit, ConstantFit):
        return [Equation(intercept=own) for own in fit.forecast.tolist()]
    assert isinstance(fit, LinearFit)
    # The weights are the slopes for one standard deviation, if the model scales its features.
    used = np.abs(fit.weights) > 0
    scale = np.divide(fit.weights, fit.slopes, out=np.ones_like(fit.slopes), where=used)
    arrays = fit.level, np.broadcast_to(fit.centre, scale.shape), scale, fit.slopes * scale
    return [
        Equation(**dict(zip(Equation.model_fields, own, strict=True)))
        for own in zip(*(array.tolist() for array in arrays), strict=True)
    ]


def _versions(recipes: Sequence[Recipe]) -> dict[str, str]:
    modules = {"numpy", "scipy", "sklearn", "cloudpickle"}
    for recipe in recipes:
        own = split_path(recipe.path)[0].partition(".")[0]
        modules |= {own, *recipe.imports} - recipe.sources.keys()
    homes = packages_distributions()
    return versions_of({"Python", "walkfold", *(n for m in modules for n in homes.get(m, ()))})
