"""`walkfold serve` is refused, stopped, killed and started again."""

import os
import signal
import socket
import sqlite3
from contextlib import closing

import psutil
import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.runtime.schedule.served_files import Served


def let_the_nights_pass(site):
    """With the server down, moves its coming runs into the past."""
    with closing(sqlite3.connect(site.workspace / "prefect/prefect.db")) as db, db:
        earlier = "'2020' || substr(expected_start_time, 5)"
        return db.execute(
            f"UPDATE flow_run SET expected_start_time = {earlier}, idempotency_key = id, "
            f"next_scheduled_start_time = {earlier} WHERE state_type = 'SCHEDULED' "
            "AND deployment_id IN (SELECT id FROM deployment WHERE name = 'test')"
        ).rowcount


def test_after_a_kill_in_mid_run_the_missed_nights_become_one_run(site, webhook, runs_module):
    site.describe(moody=True, cron="0 2 * * *", webhook=webhook.url)
    site.describe("old.toml", "old", timezone="UTC")
    site.write("hang", "")
    first = site.serve("experiment.toml", "old.toml")
    killed = first.api.start("test")
    below = site.hanging(first)
    first.kill()
    site.until(lambda: not any(map(site.is_alive, below)))

    (site.folder / "hang").unlink()
    nights = let_the_nights_pass(site)
    assert nights >= 3
    second = site.serve(port=first.api.origin.rpartition(":")[2])
    api = second.api
    assert api.password == first.api.password
    assert set(api.deployments()) == {"test", "retry"}
    assert api.state(killed)["type"] == "CRASHED"
    assert [post["state"] for post in webhook.about(killed)] == ["Crashed"]
    late = [run["id"] for run in api.runs_of("test")[:nights]]
    assert [api.ending(run)["name"] for run in late] == ["Missed"] * (nights - 1) + ["Completed"]
    assert list(site.sql("FROM runs ORDER BY run_id").status)[:2] == ["interrupted", "complete"]

    children = psutil.Process(second.pid).children()
    [server] = [each for each in children if runs_module(each, "server_process")]
    server.kill()
    assert second.wait(180) == 2
    assert "The Prefect server has died" in second.said()


def test_on_the_users_own_api_a_stop_in_mid_run_is_clean(site, standing):
    site.describe(name="host", moody=True, timezone="UTC")  # a name that is there already
    site.write("hang", "")
    before = standing.deployments()
    serve = site.serve(env=standing.environment)
    assert f"Using the Prefect API at {standing.origin}/api" in serve.said()
    after = standing.deployments()
    assert after["host"]["parameters"] == before["host"]["parameters"]
    [ours] = [name for name in set(after) - set(before) if name.startswith("host-")]

    night = standing.start(ours)
    below = site.hanging(serve)
    os.kill(serve.pid, signal.SIGTERM)
    assert serve.wait(120) == 0
    assert "Traceback" not in serve.said()
    assert "was stopped in mid-run" in standing.state(night)["message"]
    site.until(lambda: not any(map(site.is_alive, below)))


@pytest.mark.slow
def test_a_run_that_loses_the_server_of_serve_is_stored_and_ends(site):
    site.describe(moody=True, timezone="UTC")
    site.write("hang", "")
    serve = site.serve()
    run = site.start("run", "experiment.toml", env={"PREFECT_CLIENT_MAX_RETRIES": "0"})
    site.hanging(run)
    serve.kill()
    (site.folder / "hang").unlink()
    assert run.wait(180) == 2
    assert "Error: The Prefect API stopped answering" in run.said()
    assert list(site.sql("FROM runs").status) == ["complete"]


def test_a_busy_port_is_named(site):
    site.describe(timezone="UTC")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = site.cli("serve", "experiment.toml", "--port", port, code=2)
    assert f"127.0.0.1:{port}: Address already in use. Choose another --port" in done.stderr


@pytest.mark.parametrize(
    ("schedule", "other", "message"),
    [
        ({}, "other", r"no \[schedule\] in .*experiment.toml or .*other.toml"),
        ({"timezone": "UTC"}, "test", "experiment.toml and .*other.toml are both named 'test'"),
        ({"cron": "0 0 2 * * *"}, "other", "experiment.toml: .*cron"),
        ({"webhook": "$NO_SUCH_HOOK"}, "other", "experiment.toml: .*NO_SUCH_HOOK holds no http"),
    ],
)
def test_files_that_cannot_be_served_are_refused(site, schedule, other, message):
    site.describe(**schedule)
    site.describe("other.toml", other)
    with pytest.raises(WalkfoldError, match=message):
        Served([str(site.experiment), str(site.folder / "other.toml")])
