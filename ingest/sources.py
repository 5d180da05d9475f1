"""From a source as the user writes it to its documents. Local files need no heavy import."""

import glob
import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.ingest.document import Document, check_size, is_data_file
from walkfold.ingest.naming import named_by_paths
from walkfold.ingest.yahoo import fetch_yahoo

__all__ = ["Document", "fetch"]


def fetch(source: str, base: Path) -> list[Document]:
    """The documents of a file, folder, glob, URL, `python:module:function` or `yahoo:A,B`."""
    scheme, _, rest = source.partition(":")
    match scheme.lower():
        case "http" | "https":
            from walkfold.ingest.download import download

            return download(source)
        case "python":
            return _call(source, base)
        case "yahoo":
            return fetch_yahoo(source)
        case _ if rest.startswith("//") and len(scheme) > 1:
            raise WalkfoldError(f"{scheme}:// is not supported. Use a file or an http(s) URL.")
    try:
        documents = [_load(path, base) for path in _paths(source, base)]
    except OSError as error:
        raise WalkfoldError(f"Cannot read {error.filename or source}: {error.strerror}.") from None
    paths = [Path(document.name).as_posix() for document in documents]
    return named_by_paths(documents, paths, Path(_shown(_root(source, base), base)).as_posix())


def _root(source: str, base: Path) -> Path:
    """The path as far as the source spells it out."""
    path = Path(source).expanduser()
    if (base / path).exists():
        return base / path
    return base.joinpath(*takewhile(lambda part: glob.escape(part) == part, path.parts))


def _shown(path: Path, base: Path) -> str:
    return str(path.relative_to(base) if path.is_relative_to(base) else path)


def _paths(source: str, base: Path) -> list[Path]:
    path = base / Path(source).expanduser()
    if path.is_dir():
        if files := _files_in(path):
            return files
        raise WalkfoldError(f"The folder {path} holds no data file, such as .csv or .parquet.")
    if path.exists():
        return [path]
    # Unlike Path.glob, this takes absolute patterns and passes over hidden files.
    names = glob.glob(str(Path(source).expanduser()), root_dir=base, recursive=True)  # noqa: PTH207
    matches = sorted({base / name for name in names})
    if files := [file for file in matches if file.is_file() and not file.name.startswith("~$")]:
        return files
    nearby = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggest(path.name, sorted(nearby)) if nearby else "Check the path."
    raise WalkfoldError(f"No file matches {source!r} in {base.resolve()}. {hint}")


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if is_data_file(path.relative_to(folder).as_posix()) and path.is_file()
    )


def _load(path: Path, base: Path) -> Document:
    name = _shown(path, base)
    check_size(name, path.stat().st_size)
    return Document.of_bytes(name, path.name, path.read_bytes())


def _call(source: str, base: Path) -> list[Document]:
    parts = source.split(":")
    if len(parts) != 3 or not all(parts):
        raise WalkfoldError(f"{source!r} must have the form python:module:function.")
    _, module, function = parts
    try:
        with _fresh_imports(base.resolve()):
            answer = getattr(importlib.import_module(module), function)()
    except (Exception, SystemExit) as error:
        raise WalkfoldError(
            f"{source} failed with {type(error).__name__}: {error}. "
            f"Check the function {function!r} of the module {module!r} in {base.resolve()}."
        ) from error
    if not isinstance(answer, Mapping):
        return [_framed(source, function, answer, guessed=True)]
    if not answer:
        raise WalkfoldError(f"{source} returned an empty dict. It must hold a frame by symbol.")
    return [_framed(f"{source}[{key}]", str(key), frame) for key, frame in answer.items()]


@contextmanager
def _fresh_imports(base: Path) -> Iterator[None]:
    """Imports the modules in `base` from their source as it is now, and then forgets them."""
    earlier = _evict_modules(base)
    # Cached bytecode is checked by size and whole seconds, which would miss a quick edit.
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(base))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = setting
        sys.path.remove(str(base))
        _evict_modules(base)
        sys.modules.update(earlier)


def _evict_modules(base: Path) -> dict[str, ModuleType]:
    """Unloads what was imported from `base` itself, and not from an environment inside it."""
    evicted = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        root = str(base / name.partition(".")[0])
        if isinstance(file, str) and file.startswith((f"{root}.py", root + os.sep)):
            evicted[name] = sys.modules.pop(name)
    return evicted


def _framed(name: str, stem: str, frame: object, guessed: bool = False) -> Document:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise WalkfoldError(
            f"{name} returned {type(frame).__name__}. "
            "It must return a pandas frame, or a dict of frames by symbol."
        )
    return Document(name, stem, frame, guessed)
