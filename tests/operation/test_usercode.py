"""Which edits of a user's modules change a model's key."""

import pytest

from walkfold.experiment.user_code import recipe_for


@pytest.mark.parametrize(
    "line",
    [
        "import parts.helper",
        "from parts import helper",
        "from parts.helper import *",
        "from parts import middle",
        "import importlib; helper = importlib.import_module('parts.helper')",
        "def lazy():\n    import parts.helper",
    ],
)
def test_a_helper_counts_however_it_is_imported(project, line):
    project.write("mine.py", f"{line}\nclass Mine: ...\n")
    project.write("parts/middle.py", "from . import helper\n")

    def key(helper):
        project.write("parts/helper.py", helper)
        return recipe_for("mine.Mine", project.folder).source_key

    assert key("A = 1") == key("A = 1  # one") != key("A = 2")
