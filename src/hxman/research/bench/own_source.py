"""Loading a researcher's class, and telling when its source has changed."""

import ast
import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from hxman.messages.errors import HxmanError

_INSTALLED_FOLDERS = {"site-packages", "dist-packages"}

# What each imported file held when this process last loaded a class that uses it.
_loaded_sources: dict[Path, bytes] = {}


def load_class(path: Path, name: str) -> tuple[Any, str]:
    """Run a file. Return its class, and a digest of it and of the user's modules it imports."""
    found = importlib.util.spec_from_file_location(f"hxman_entrant_{path.stem}", path)
    if not (path.is_file() and found and found.loader):
        raise HxmanError("bench_entrant.no_file", path=path)
    module = importlib.util.module_from_spec(found)
    sys.modules[found.name] = module
    sys.path.append(str(path.resolve().parent))  # As for a script: its neighbours can be imported.
    try:
        imported = _imported_sources(path.resolve())
        _forget_if_edited(imported)
        found.loader.exec_module(module)
        sources = [path.read_bytes(), *imported.values()]
        return getattr(module, name), hashlib.sha256(b"\0".join(sources)).hexdigest()
    except Exception as error:
        raise HxmanError(
            "bench_entrant.cannot_load", path=path, name=name, detail=repr(error)
        ) from error


def _imported_sources(path: Path) -> dict[Path, bytes]:
    """Follow the import statements, also those inside functions, which have not run yet."""
    sources = {path: path.read_bytes()}
    waiting = [path]
    while waiting:
        for name in _imported_names(sources[waiting.pop()]):
            new = [file for file in _own_files(name) if file not in sources]
            sources |= {file: file.read_bytes() for file in new}
            waiting += new
    del sources[path]
    return sources


def _imported_names(source: bytes) -> list[str]:
    """List the top-level modules and packages that a source imports."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # If the file is ever run, that reports it.
        return []
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return sorted({name.partition(".")[0] for name in names})


def _own_files(name: str) -> list[Path]:
    """List a module's file, or all those of a package, unless it is an installed library."""
    if name in sys.stdlib_module_names or name == "hxman":
        return []
    try:
        found = importlib.util.find_spec(name)
    except ValueError:  # It is loaded, and came from no file.
        return []
    if not found:
        return []
    files = []
    for place in map(Path, found.submodule_search_locations or [found.origin or ""]):
        if _INSTALLED_FOLDERS.isdisjoint(place.parts):
            files += sorted(place.rglob("*.py")) if found.submodule_search_locations else [place]
    return [file.resolve() for file in files if file.is_file()]


def _forget_if_edited(sources: dict[Path, bytes]) -> None:
    """Have edited modules imported anew, or a notebook would score old code as the new."""
    is_edited = any(_loaded_sources.get(file, text) != text for file, text in sources.items())
    _loaded_sources.update(sources)
    if not is_edited:
        return
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name != "__main__" and isinstance(file, str) and Path(file).resolve() in sources:
            del sys.modules[name]
