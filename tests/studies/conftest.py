import shutil
import tomllib
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def study(project, shared):
    """Makes an example's experiment the project's own, with the given text replaced."""

    def lay_out(name, *replacements, until=None):
        text = (EXAMPLES / name).read_text()
        text = text[: text.index(until)] if until else text
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        project.write("experiment.toml", text)
        [source] = tomllib.loads(text)["data"]["sources"]
        shutil.copyfile(shared / "reference" / source, project.folder / source)
        return project

    return lay_out
