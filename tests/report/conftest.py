import json
import re
import shutil
from base64 import b64decode
from itertools import count

import numpy as np
import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("reports"), count()
    return lambda results: results.report(folder / f"{next(numbers)}.html")


@pytest.fixture(scope="session")
def data_of(written):
    """The data that a run's page holds."""

    def unpack(value):
        kind = next(iter(value), None)
        return np.frombuffer(b64decode(value[kind]), kind) if kind in ("f4", "f8") else value

    def read(results):
        html = written(results).read_text(encoding="utf-8")
        return json.loads(re.search(r'id="data">(.*?)</script>', html)[1], object_hook=unpack)

    return read


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright's running event loop would disturb later tests."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser, written):
    """Opens a run's page. Any console message, error, dialog or request fails the test."""
    # Far from UTC, so that a date that passed through the viewer's zone would show.
    context, trouble = browser.new_context(timezone_id="America/Los_Angeles", offline=True), []

    def opened(results):
        page, url = context.new_page(), written(results).as_uri()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == url or trouble.append(sent.url))
        page.goto(url, timeout=120_000)
        assert trouble == []
        assert not re.search(r"\b(undefined|null|NaN|false)\b", page.inner_text("main"))
        return page

    yield opened
    context.close()
    assert trouble == []
