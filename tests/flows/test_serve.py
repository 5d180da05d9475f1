"""One `walkfold serve`, with an experiment for each test, and runs started as the UI does."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from prices import walks

NAMES = ["repaired", "broken", "idle", "crashed", "cancelled", "edited", "unheard"]


@pytest.fixture(scope="module")
def serve(module_site, webhook):
    for name in NAMES:
        hook = f"{webhook.url}/broken" if name == "unheard" else "$HOOK"
        moody = name in ("repaired", "crashed", "cancelled")
        more = "[run]\nseed = " + str(NAMES.index(name))  # or they would reuse each other's cells
        module_site.describe(f"{name}.toml", name, moody, more, webhook=hook, timezone="Asia/Tokyo")
    module_site.describe("odd.toml", "50% of S&P / ../x")
    files = [f"{name}.toml" for name in [*NAMES, "odd"]]
    return module_site.serve(*files, env={"HOOK": webhook.url})


@pytest.fixture
def site(module_site):
    yield module_site
    for flag in ("fail", "hang", "hanging"):
        (module_site.folder / flag).unlink(missing_ok=True)


def test_the_server_has_a_ui_a_private_password_and_no_foreign_origin(site, serve):
    origin = serve.api.origin
    page = httpx.get(origin, headers={"Accept": "text/html"}, follow_redirects=True, timeout=60)
    assert "<script" in page.text
    assert (site.workspace / "prefect/ui").is_dir()  # and not in Prefect's package folder
    assert httpx.post(f"{origin}/api/flows/filter", timeout=60).status_code == 401
    for source, status in ((origin, 200), ("https://elsewhere.example", 400)):
        asking = {"Origin": source, "Access-Control-Request-Method": "POST"}
        assert httpx.options(f"{origin}/api/flows", headers=asking).status_code == status
    assert (site.workspace / "prefect/password").stat().st_mode & 0o777 == 0o600
    assert serve.api.password not in serve.said()
    assert serve.api.password not in (site.workspace / "prefect/server.log").read_text()


def test_each_experiment_has_a_deployment_in_its_time_zone(serve):
    deployments = serve.api.deployments()
    [odd] = set(deployments) - {*NAMES, "retry"}
    assert odd.startswith("50-of-S-P-x-")
    assert deployments[odd]["schedules"] == []
    assert deployments["idle"]["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    assert "T17:00:00" in serve.api.runs_of("idle")[-1]["expected_start_time"]
    assert all(each["global_concurrency_limit"] is None for each in deployments.values())


def test_runs_can_be_started_while_the_server_is_writing(serve):
    path = f"deployments/{serve.api.deployments()['retry']['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    with ThreadPoolExecutor(4) as threads:
        runs = list(threads.map(lambda _: serve.api.call("POST", path, state=later), range(20)))
    assert {run["id"] for run in runs} <= {run["id"] for run in serve.api.runs_of("retry")}


def test_failed_cells_fail_the_night_and_the_retry_deployment_repairs_it(site, serve, webhook):
    site.write("fail", "")
    night = serve.api.start("repaired")
    assert serve.api.ending(night)["type"] == "FAILED"
    [post] = site.until(lambda: webhook.about(night))
    assert (post["experiment"], post["state"]) == ("repaired", "Failed")
    assert post["error"].startswith("Run ")
    assert "2 cells failed" in post["error"]
    assert post["url"] == f"{serve.api.origin}/runs/flow-run/{night}"
    report = site.workspace / "reports/repaired.html"
    artifacts = {each["key"]: each["data"] for each in serve.api.under(night, "artifacts")}
    assert report.as_uri() in artifacts["repaired-report"]

    (site.folder / "fail").unlink()
    retry = serve.api.start("retry", run="repaired", fold=2, candidate="Moody", symbol="")
    assert serve.api.ending(retry)["type"] == "COMPLETED"
    runs = site.sql("FROM runs WHERE experiment = 'repaired' ORDER BY run_id")
    assert list(runs.status) == ["partial", "complete"]
    assert runs.run_id[1] in report.read_text()


def test_a_broken_file_fails_the_night_and_still_calls_the_webhook(site, serve, webhook):
    site.write("broken.toml", "name = broken")
    night = serve.api.start("broken")
    assert "not valid TOML" in serve.api.ending(night)["message"]
    [post] = site.until(lambda: webhook.about(night))
    assert "not valid TOML" in post["text"]
    assert "Its schedule stays as it was" in serve.said()
    assert serve.api.deployments()["broken"]["schedules"]


def test_stale_data_fails_the_night_and_a_failing_webhook_hides_nothing(site, serve, webhook):
    text = (site.folder / "unheard.toml").read_text()
    site.write("unheard.toml", text.replace("[data]", '[data]\nmax_stale = "5d"'))
    night = serve.api.start("unheard")
    state = serve.api.ending(night)
    assert (state["type"], "max_stale" in state["message"]) == ("FAILED", True)
    site.until(lambda: "unheard.toml: Failed" in serve.said())
    logs = str(serve.api.all("logs", logs={"flow_run_id": {"any_": [night]}}))
    assert "it answered 500" in logs
    assert "s3cret" not in logs + serve.said() + str(serve.api.deployments())


@pytest.mark.slow
def test_a_run_whose_process_is_killed_is_crashed_with_its_task_runs(
    site, serve, webhook, runs_module
):
    site.write("hang", "")
    night = serve.api.start("crashed")
    below = [p for p in site.hanging(serve) if not runs_module(p, "server_process")]

    def running():
        return [t for t in serve.api.under(night, "task_runs") if t["state_type"] == "RUNNING"]

    site.until(running)
    [process] = [each for each in below if runs_module(each, "run_process")]
    os.kill(process.pid, signal.SIGKILL)
    state = serve.api.ending(night)
    assert (state["type"], "SIGKILL" in state["message"]) == ("CRASHED", True)
    [post] = site.until(lambda: webhook.about(night))
    assert post["state"] == "Crashed"
    site.until(lambda: not running() and not any(map(site.is_alive, below)))


@pytest.mark.slow
def test_cancelling_in_the_ui_stops_the_run(site, serve, webhook, runs_module):
    site.write("hang", "")
    night = serve.api.start("cancelled")
    below = [p for p in site.hanging(serve) if not runs_module(p, "server_process")]
    serve.api.call("POST", f"flow_runs/{night}/set_state", state={"type": "CANCELLING"})
    assert serve.api.ending(night)["type"] == "CANCELLED"
    site.until(lambda: not any(map(site.is_alive, below)))
    assert not webhook.about(night)


def test_a_real_schedule_fires_and_picks_up_a_new_bar(site, serve):
    """The schedule comes from an edit of the file, with `serve` running."""
    bars = walks(2, 601, seed=5)
    site.write("own.csv", bars[bars.date < bars.date.max()])
    text = (site.folder / "edited.toml").read_text().replace("prices.csv", "own.csv")
    site.write("edited.toml", text)
    site.cli("run", "edited.toml")  # which finds the server of `serve`
    [first] = site.sql("FROM runs WHERE experiment = 'edited'").prefect_flow_run_id
    assert serve.api.state(first)["type"] == "COMPLETED"

    site.write("own.csv", bars)
    site.write("edited.toml", text.partition("[schedule]")[0] + '[schedule]\ncron = "* * * * *"')
    site.until(lambda: "edited.toml: started" in serve.said())
    site.write("edited.toml", text)
    night = serve.api.runs_of("edited")[0]
    assert night["auto_scheduled"]
    assert serve.api.ending(night["id"])["type"] == "COMPLETED"
    [run] = site.sql("FROM runs WHERE prefect_flow_run_id = ?", night["id"]).itertuples()
    assert run.data_end == bars.date.max()
    assert 0 < run.cells_computed < run.cells_reused
    assert site.sql("FROM forecasts WHERE experiment = 'edited'").ts.max() == bars.date.max()


def test_a_second_serve_of_the_workspace_is_refused(site, serve):
    done = site.cli("serve", "idle.toml", code=2, env=os.environ | {"HOOK": "http://127.0.0.1"})
    assert f"Process {serve.pid}" in done.stderr
