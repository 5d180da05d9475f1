"""Tells `[schedule] webhook` of a failed night. Its URL is a secret: no message holds it."""

import logging
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from prefect.client.schemas.objects import FlowRun, State
from prefect.logging.loggers import flow_run_logger
from prefect.settings import get_current_settings

from walkfold.engine.errors import WalkfoldError

# Set by `serve` for each run: the webhook of the file as it last read it.
LAST_KNOWN = "WALKFOLD_LAST_WEBHOOK"
_SECONDS = 10


def resolve(webhook: str) -> str:
    if not webhook.startswith("$"):
        return webhook
    name = webhook[1:].strip("{}")
    if not re.match(r"https?://.", url := os.environ.get(name, "").strip()):
        raise WalkfoldError(
            f"`schedule.webhook`: the environment variable {name} holds no http(s) URL. "
            "Set it where the schedule runs."
        )
    return url


def cause_of(state: State[Any]) -> str:
    """Our own errors speak for themselves, without their type or what Prefect puts before it."""
    return re.sub(r"^.*?\b(WalkfoldError|PartialRun): ", "", state.message or "")


def on_failure(flow: object, flow_run: FlowRun, state: State[Any]) -> None:
    notify(flow_run, state, os.environ.get(LAST_KNOWN))


def notify(flow_run: FlowRun, state: State[Any], last_known: str | None) -> None:
    """Raises nothing: the run's own failure is the one to show."""
    file = Path(flow_run.parameters["experiment"]).expanduser()
    name, webhook = _read(file, last_known)
    if not webhook:
        return
    cause, ui = cause_of(state), get_current_settings().ui_url
    payload = {
        "text": f"walkfold: {name} {state.type.value.lower()}. {cause}",
        "experiment": name,
        "file": str(file),
        "state": state.name,
        "error": cause,
        "flow_run_id": str(flow_run.id),
        "url": f"{ui.rstrip('/')}/runs/flow-run/{flow_run.id}" if ui else None,
        "time": state.timestamp.isoformat(),
    }
    try:
        answer = httpx.post(resolve(webhook), json=payload, timeout=_SECONDS)
        fault = None if answer.is_success else f"it answered {answer.status_code}"
    except Exception as error:
        fault = str(error) if isinstance(error, WalkfoldError) else type(error).__name__
    if fault:
        for log in (logging.getLogger("walkfold"), flow_run_logger(flow_run)):
            log.warning("The webhook of %s failed: %s", name, fault)


def _read(file: Path, last_known: str | None) -> tuple[str, str | None]:
    """The name and the webhook. The file's being broken may be what there is to tell."""
    text = ""
    with suppress(OSError, ValueError, AttributeError):
        values = tomllib.loads(text := file.read_text(encoding="utf-8-sig"))
        if "name" in values and "schedule" in values:
            return str(values["name"]), values["schedule"].get("webhook")
    line = re.search(r"""(?m)^\s*webhook\s*=\s*["'](.+?)["']""", text)
    return file.stem, line[1] if line else last_known
