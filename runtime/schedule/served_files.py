"""The experiment files that `serve` was given, as it last read them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from prefect.client.schemas.schedules import CronSchedule

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.experiment_file import load_experiment
from walkfold.experiment.spec import Experiment, Schedule
from walkfold.runtime import webhook


class Served:
    def __init__(self, files: Sequence[str]) -> None:
        # Not resolved: a link may point at a new file tomorrow.
        paths = [Path(file).expanduser().absolute() for file in files]
        self._stamps = _stamps(paths)
        self.specs = {path: load_experiment(path).spec for path in paths}
        _check(self.specs)
        if not any(spec.schedule for spec in self.specs.values()):
            raise WalkfoldError(
                f"There is no [schedule] in {' or '.join(files)}. Add one, such as:\n\n"
                '[schedule]\ncron = "0 2 * * *"\ntimezone = "UTC"'
            )

    def reread(self) -> list[str]:
        """Takes the edits, and gives the faults. A broken file keeps its last good schedule."""
        before, self._stamps = self._stamps, _stamps(list(self.specs))
        faults = []
        for path in (path for path in self.specs if self._stamps[path] != before[path]):
            try:
                _check(specs := self.specs | {path: load_experiment(path).spec})
                self.specs = specs
            except WalkfoldError as error:
                faults.append(f"{error} Its schedule stays as it was.")
        return faults

    def webhook_of(self, file: str | None) -> str | None:
        spec = self.specs.get(Path(file or ""))
        return spec.schedule.webhook if spec and spec.schedule else None


def _stamps(paths: list[Path]) -> dict[Path, int | None]:
    return {path: path.stat().st_mtime_ns if path.exists() else None for path in paths}


def _check(specs: dict[Path, Experiment]) -> None:
    first: dict[str, Path] = {}
    for path, spec in specs.items():
        if first.setdefault(spec.name, path) != path:
            raise WalkfoldError(
                f"{first[spec.name]} and {path} are both named {spec.name!r}. "
                "Give each experiment its own `name`."
            )
        try:
            if spec.schedule:
                _check_schedule(spec.schedule)
        except WalkfoldError as error:
            raise WalkfoldError(f"{path}: {error}") from None


def _check_schedule(schedule: Schedule) -> None:
    if schedule.webhook:
        webhook.resolve(schedule.webhook)
    with suppress(ValueError):
        CronSchedule(cron=schedule.cron)
        return
    raise WalkfoldError(
        f"`schedule.cron`: Prefect cannot follow {schedule.cron!r}. "
        'Write five plain cron fields, such as "0 2 * * *".'
    )
