"""`run` and `retry` through Prefect: on the temporary server, and on the user's own."""

import os
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

CANDIDATES = ["naive", "drift", "ridge(alpha=1)", "ridge(alpha=1000)", "Moody"]
HOLDOUT = "[split]\nholdout = 0.1"


def test_a_failed_fold_is_recorded_as_failed_and_a_retry_repairs_it(site):
    site.describe(moody=True)
    site.write("fail", "")
    assert site.cli("run", "experiment.toml", code=1).stderr == ""
    tasks = dict(site.recorded("SELECT name, state_type FROM task_run"))
    steps = ["prepare", *CANDIDATES, "store"]
    names = {f"fold {fold} · {step}" for fold in range(5) for step in steps}
    assert set(tasks) == names | {"ingest", "targets", "plan", "rank", "aggregate"}
    assert {n: s for n, s in tasks.items() if s != "COMPLETED"} == {"fold 2 · Moody": "FAILED"}
    [(message,)] = site.recorded("SELECT message FROM task_run_state WHERE type = 'FAILED'")
    assert message == "2 of 2 symbols failed. S0: ValueError: the moon is wrong"
    assert site.recorded("SELECT 1 FROM log WHERE message LIKE '%moody.py%the moon is wrong%'")
    assert not site.recorded("SELECT 1 FROM log WHERE message LIKE '%Completed()%'")
    assert site.recorded("SELECT count(*) FROM log WHERE task_run_id NOT NULL") == [(2,)]
    [(key, board)] = site.recorded("SELECT key, data FROM artifact WHERE type = 'table'")
    assert key == "test-leaderboard"
    assert "ridge(alpha=1000)" in board

    (site.folder / "fail").unlink()
    assert site.cli("retry", "--fold", 2).stderr == ""
    flows = site.recorded("SELECT id, name, state_type FROM flow_run ORDER BY created")
    assert [flow[1:] for flow in flows] == [
        ("experiment", "FAILED"),
        ("retry latest · fold 2", "COMPLETED"),
    ]
    runs = site.sql("FROM runs ORDER BY run_id")
    assert list(runs.status) == ["partial", "complete"]
    assert list(runs.prefect_flow_run_id) == [flow[0] for flow in flows]
    assert runs.cells_computed[1] == 2
    site.assert_same_as_direct()


def test_each_task_run_depends_on_the_steps_before_it_even_on_one_that_failed(site, standing):
    site.describe(moody=True)
    site.write("fail", "")
    site.write("experiment.toml", site.experiment.read_text().replace("[split]", HOLDOUT))
    site.cli("forecast", "experiment.toml", code=1, env=os.environ | standing.environment)
    [run] = site.sql("FROM runs").prefect_flow_run_id
    candidates = site.sql("SELECT DISTINCT fold, candidate FROM cells").groupby("fold").candidate

    expected = {"ingest": set(), "targets": {"ingest"}, "plan": {"targets"}, "rank": {"plan"}}
    expected |= {"plan holdout": {"rank"}, "forecast": {"rank"}}
    expected |= {"aggregate": {"rank", "holdout · store", "forecast"}}
    for number, ids in candidates:
        fold, plan = ("holdout", "plan holdout") if number < 0 else (f"fold {number}", "plan")
        evaluations = {f"{fold} · {candidate}" for candidate in ids}
        expected[f"{fold} · prepare"] = {plan}
        expected |= {name: {f"{fold} · prepare"} for name in evaluations}
        expected[f"{fold} · store"] = {f"{fold} · prepare", *evaluations}
        if number >= 0:
            expected["rank"].add(f"{fold} · store")

    def ended():
        return [task for task in standing.under(run, "task_runs") if task["end_time"]]

    site.until(lambda: len(ended()) >= len(expected))
    tasks = ended()
    assert [task["name"] for task in tasks if task["state_type"] == "FAILED"] == ["fold 2 · Moody"]
    names = {task["id"]: task["name"] for task in tasks}
    upstream = {
        task["name"]: {
            names[each["id"]] for given in task["task_inputs"].values() for each in given
        }
        for task in tasks
    }
    assert upstream == expected


def test_the_temporary_server_wants_a_password_and_ctrl_c_leaves_no_process(site, runs_module):
    site.describe(moody=True)
    site.write("hang", "")
    run = site.start("run", "experiment.toml")
    below = site.hanging(run)
    [server] = [each for each in below if runs_module(each, "server_process")]
    [(host, port)] = [c.laddr for c in server.net_connections() if c.status == psutil.CONN_LISTEN]
    assert host == "127.0.0.1"
    assert httpx.post(f"http://{host}:{port}/api/flows/filter", timeout=60).status_code == 401

    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(120) == 130
    assert run.said().strip() == "Stopped. Finished cells are kept, and the next run reuses them."
    assert not any(map(site.is_alive, below))
    assert site.recorded("SELECT state_type FROM flow_run") == [("CRASHED",)]
    assert list(site.sql("FROM runs").status) == ["interrupted"]


def test_two_runs_started_together_both_finish(site):
    runs = [site.start("run", "experiment.toml") for _ in range(2)]
    assert [run.wait(240) for run in runs] == [0, 0]
    assert list(site.sql("FROM runs").status) == ["complete"] * 2
    assert site.recorded("SELECT state_type FROM flow_run") == [("COMPLETED",)] * 2


def python(site, script, env=None):
    command, env = [sys.executable, site.write("script.py", script)], os.environ | (env or {})
    done = subprocess.run(command, cwd=site.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_python_can_run_twice_on_two_temporary_servers(site):
    script = """
        import walkfold

        for workspace in ("other", "walkfold-data"):
            print(walkfold.run("experiment.toml", workspace).status)
    """
    done = python(site, script)
    assert (done.stdout.split(), done.stderr) == (["complete"] * 2, "")
    assert site.recorded("SELECT state_type, count(*) FROM task_run") == [("COMPLETED", 35)]


def test_run_flow_is_a_subflow_of_the_users_own_flow(site, standing):
    script = """
        import walkfold
        from prefect import flow

        @flow
        def morning():
            return walkfold.run_flow("experiment.toml").status

        print(morning())
    """
    assert python(site, script, standing.environment).stdout.strip() == "complete"
    [run] = site.sql("FROM runs").prefect_flow_run_id
    assert standing.call("GET", f"flow_runs/{run}")["parent_task_run_id"]
    site.until(lambda: len(standing.under(run, "task_runs")) == 35)


def test_bad_input_inside_the_flow_exits_2_without_a_traceback(site, standing):
    (site.folder / "prices.csv").unlink()
    done = site.cli("run", "experiment.toml", code=2, env=os.environ | standing.environment)
    assert done.stderr.startswith("Error: ")
    assert "prices.csv" in done.stderr
    [run] = site.sql("FROM runs").prefect_flow_run_id
    assert "prices.csv" in standing.state(run)["message"]


@pytest.mark.parametrize("fault", ["down", "password"])
def test_a_configured_api_that_cannot_be_used_is_named(site, standing, fault):
    wrong = {
        "down": {"PREFECT_API_URL": f"http://127.0.0.1:{site.free_port()}/api"},
        "password": {"PREFECT_API_AUTH_STRING": "walkfold:other"},
    }
    env = os.environ | standing.environment | wrong[fault]
    done = site.cli("run", "experiment.toml", code=2, env=env)
    assert env["PREFECT_API_URL"] in done.stderr
    assert not site.workspace.exists()
