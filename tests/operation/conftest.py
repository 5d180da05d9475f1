from contextlib import contextmanager

import pytest

from walkfold.storage import runs

from prices import walks


@pytest.fixture
def prices():
    """Three symbols. With a frame's first 590 bars, the last of five folds is still open."""
    return walks(bars=700)


@pytest.fixture
def project(project, prices):
    project.write("prices.csv", prices.groupby("symbol").head(590))
    project.define()
    return project


@pytest.fixture
def clock(monkeypatch):
    """Sets the time that runs in this process see."""
    return lambda moment: monkeypatch.setattr(runs, "now", moment.to_pydatetime)


@pytest.fixture
def interrupt(monkeypatch):
    """A context in which Ctrl-C comes just before a run would commit."""

    def stop(*_):
        raise KeyboardInterrupt

    @contextmanager
    def context():
        with monkeypatch.context() as patch:
            patch.setattr(runs.Draft, "commit", stop)
            yield

    return context
