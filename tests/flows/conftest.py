"""Real servers, started by the tests on loopback."""

import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pandas as pd
import psutil
import pytest

from prices import walks
from project import EXPERIMENT, RIDGE, Project

# What it does is decided by files beside it, so that its code and its cells' keys stay the same.
MOODY = """
import os
import time
from pathlib import Path

from sklearn.linear_model import Ridge

HERE = Path(__file__).parent


class Moody(Ridge):
    def fit(self, X, y):
        if (HERE / "fail").exists() and 400 < len(X) < 450:  # fold 2
            raise ValueError("the moon is wrong")
        while (HERE / "hang").exists():
            (HERE / "hanging").write_text(str(os.getpid()))
            time.sleep(0.05)
        return super().fit(X, y)
"""
NEVER_SOON = f"0 2 1 {(time.gmtime().tm_mon + 1) % 12 + 1} *"  # in one to two months


def until(condition, seconds=120):
    """Gives the first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def runs_module():
    """Whether a process is that module's. One that has just ended is none's."""

    def check(process, module):
        with suppress(psutil.NoSuchProcess):
            return any(word.endswith(f".{module}") for word in process.cmdline())
        return False

    return check


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Api:
    def __init__(self, origin, password):
        self.origin, self.password = origin, password
        self.environment = {"PREFECT_API_URL": f"{origin}/api", "PREFECT_API_AUTH_STRING": password}

    def call(self, method, path, **body):
        auth = tuple(self.password.split(":", 1))
        url = f"{self.origin}/api/{path}"
        answer = httpx.request(method, url, json=body or None, auth=auth, timeout=60)
        return answer.raise_for_status().json() if answer.content else None

    def all(self, kind, **filters):
        return self.call("POST", f"{kind}/filter", limit=200, **filters)

    def deployments(self):
        return {each["name"]: each for each in self.all("deployments")}

    def runs_of(self, deployment):
        named = {"name": {"any_": [deployment]}}
        return self.all("flow_runs", deployments=named, sort="EXPECTED_START_TIME_ASC")

    def start(self, deployment, **parameters):
        path = f"deployments/{self.deployments()[deployment]['id']}/create_flow_run"
        return self.call("POST", path, parameters=parameters)["id"]

    def state(self, run):
        return self.call("GET", f"flow_runs/{run}")["state"]

    def ending(self, run):
        until(lambda: self.state(run)["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
        return self.state(run)

    def under(self, run, kind):
        return self.all(kind, flow_runs={"id": {"any_": [run]}})


class Site(Project):
    """A project with prices and a model that can be made to fail or hang, and its processes."""

    until, is_alive, free_port = map(staticmethod, (until, is_alive, free_port))

    def __init__(self, folder):
        super().__init__(folder)
        self.started = []
        self.write("prices.csv", walks(2))
        self.write("moody.py", MOODY)
        self.describe()

    def describe(self, file="experiment.toml", name="test", moody=False, more="", **schedule):
        text = EXPERIMENT.replace('"test"', json.dumps(name)) + RIDGE
        text += '[[models]]\nestimator = "moody.Moody"\n' * moody + more + "\n"
        if schedule:
            keys = {"cron": NEVER_SOON} | schedule
            text += "[schedule]\n" + "".join(f'{k} = "{v}"\n' for k, v in keys.items())
        self.write(f"{file}.new", text).replace(self.folder / file)

    def spawn(self, command, env=None, cwd=None):
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=cwd or self.folder,
                stdout=output,
                stderr=output,
                env=os.environ | (env or {}),
                start_new_session=True,
                # A shell's background jobs ignore Ctrl-C, and their children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.said = log.read_text
        self.started.append(process)
        return process

    def start(self, *words, env=None):
        return self.spawn(self.command(*words), env)

    def serve(self, *files, port=0, env=None):
        process = self.start("serve", *(files or ["experiment.toml"]), "--port", port, env=env)
        until(lambda: "Serving." in process.said() or process.poll() is not None)
        assert process.poll() is None, process.said()
        if found := re.search(r"UI is at (http://127.0.0.1:\d+)", process.said()):
            process.api = Api(found[1], (self.workspace / "prefect/password").read_text().strip())
        return process

    def hanging(self, process):
        """Waits for a fit to hang, and gives every process below `process`."""
        until((self.folder / "hanging").exists)
        return psutil.Process(process.pid).children(recursive=True)

    def recorded(self, query):
        with closing(sqlite3.connect(self.workspace / "prefect/prefect.db", timeout=60)) as db:
            return db.execute(query).fetchall()

    def assert_same_as_direct(self):
        other = Project(self.folder)
        other.workspace = self.folder / "direct"
        other.run()
        for table in ("scores", "predictions"):
            latest = "run_id = (SELECT max(run_id) FROM runs)"
            query = f"SELECT * EXCLUDE (run_id) FROM {table} WHERE {latest} ORDER BY ALL"
            ours = self.sql(query)
            assert len(ours)
            pd.testing.assert_frame_equal(ours, other.sql(query), rtol=1e-6)
        query = "SELECT rank, candidate, skill FROM latest_leaderboard ORDER BY candidate"
        pd.testing.assert_frame_equal(self.sql(query), other.sql(query), rtol=1e-6)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path)) as site:
        yield site


@pytest.fixture(scope="module")
def module_site(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("site"))) as site:
        yield site


@pytest.fixture(scope="session")
def standing(tmp_path_factory):
    """A server for tests that only need one to be there: as a user's own, it costs no start."""
    with closing(Site(tmp_path_factory.mktemp("standing"))) as site:
        site.describe(name="host", timezone="UTC")
        yield site.serve().api


@pytest.fixture(scope="module")
def webhook():
    """Keeps what is posted. It answers 500 at `/broken`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if "broken" in self.path else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}/hook-s3cret"
        server.about = lambda run: [post for post in server.posts if post["flow_run_id"] == run]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
