import os
from pathlib import Path

import pytest

from project import Project

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _own_prefect(tmp_path_factory):
    """No test may reach the developer's Prefect server or workspace."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "WALKFOLD_"))]:
        del os.environ[name]
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect-home"))
    os.environ |= {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}


@pytest.fixture(scope="session")
def shared():
    """Real files that may not be redistributed, in a folder beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip(f"no reference data in {SHARED}")
    return SHARED


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
