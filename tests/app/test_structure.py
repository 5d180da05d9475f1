"""The source has no import cycle, and no name stands for two things."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import walkfold

SOURCES = list(Path(walkfold.__file__).parent.rglob("*.py"))


def test_no_modules_import_each_other():
    graph = grimp.build_graph("walkfold", exclude_type_checking_imports=True, cache_dir=None)
    imports = {
        name: graph.find_modules_directly_imported_by(name) - {name} for name in graph.modules
    }
    assert len(list(TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_no_two_modules_or_classes_share_a_name():
    modules = [path.stem for path in SOURCES if not path.stem.startswith("__")]
    classes = [
        node.name
        for path in SOURCES
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    ]
    assert len(classes) > 100
    assert [name for name, n in Counter(modules + classes).items() if n > 1] == []
