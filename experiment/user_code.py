"""Collects the source of the user's own modules, without running it."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path

from walkfold.engine.digests import digest_of
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.recipe import ModuleSource, Recipe, split_path
from walkfold.runtime.workers.opened import INSTALLED

# With any of these in a module, a definition may be used without being named.
_DYNAMIC = {"globals", "vars", "eval", "exec", "modules", "import_module"}
_DYNAMIC |= {"__subclasses__", "__init_subclass__"}
_IMPORTERS = ("import_module", "__import__")


def recipe_for(path: str | object, folder: Path) -> Recipe:
    """The named object's module and every module of the user's that it imports; or an object."""
    if not isinstance(path, str):
        import cloudpickle

        pickled = cloudpickle.dumps(path)
        return Recipe(type(path).__name__, source_key=digest_of(pickled.hex()), pickled=pickled)
    root, name = split_path(path)
    sources: dict[str, ModuleSource] = {}
    trees: dict[str, ast.Module] = {}
    installed, queue, imported = set(), list(_with_parents(root)), set()
    while queue:
        if (module := queue.pop()) in sources:
            continue
        if not (file := _locate(module, folder)):
            installed.add(module.partition(".")[0])
            continue
        try:
            text = decode_source(file.read_bytes()) if file.exists() else ""
            sources[module], trees[module] = (
                ModuleSource(str(file), text),
                ast.parse(text, str(file)),
            )
        except (SyntaxError, ValueError) as error:
            raise WalkfoldError(f"{file} is not valid Python: {error}. Correct it.") from None
        package = module if file.name == "__init__.py" else module.rpartition(".")[0]
        found = [each for full in _imports(trees[module], package) for each in _with_parents(full)]
        queue += found
        imported.update(found)
    if root in trees and root not in imported:
        trees[root] = _reachable(trees[root], name.partition(".")[0])
    # Comments and layout are not in a syntax tree, so they invalidate nothing.
    key = digest_of({module: ast.unparse(tree) for module, tree in trees.items()})
    libraries = installed - set(sources) - sys.stdlib_module_names - {"walkfold"}
    return Recipe(path, str(folder), sources, key, tuple(sorted(libraries)))


def _with_parents(module: str) -> Iterator[str]:
    parts = module.split(".")
    return (".".join(parts[: n + 1]) for n in range(len(parts)) if all(parts))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORTERS):
            yield from (str(a.value) for a in node.args[:1] if isinstance(a, ast.Constant))


def _locate(module: str, folder: Path) -> Path | None:
    """The file of a module that is not an installed package's."""
    top, *rest = module.split(".")
    if top == "walkfold" or top in sys.stdlib_module_names or not top.isidentifier():
        return None
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(top, [str(folder)])
    if (spec is None or spec.origin is None) and top != "__main__":
        spec = find_spec(top) or spec
    if spec is None:
        return None
    places = [Path(place) for place in spec.submodule_search_locations or ()]
    start = places[0] if places else Path(spec.origin or "").with_suffix("")
    if any(start.is_relative_to(place) for place in INSTALLED):
        return None
    stem = start.joinpath(*rest)
    files = [stem / "__init__.py", stem.with_name(f"{stem.name}.py")]
    # A folder without `__init__.py` is a package all the same.
    return next(filter(Path.is_file, files), files[0] if stem.is_dir() else None)


def _reachable(tree: ast.Module, name: str) -> ast.Module:
    """Without the plain classes and functions that `name` cannot reach, such as other models."""
    optional = [
        node
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.decorator_list
    ]
    used, kept = {name}, [node for node in tree.body if node not in optional]
    while True:
        for part in (part for node in kept for part in ast.walk(node)):
            used.update(str(getattr(part, field, "")) for field in ("id", "attr", "name"))
        if used & _DYNAMIC:
            return tree
        if not (more := [node for node in optional if node.name in used and node not in kept]):
            return ast.Module([node for node in tree.body if node in kept], [])
        kept += more
