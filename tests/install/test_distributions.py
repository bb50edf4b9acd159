"""What the two distributions declare: their licence, and every library that the source imports."""

import ast
import re
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from hatchling.builders.wheel import WheelBuilder
from locations import CHECKOUT

# Libraries that the source imports, but whose version must be the one that another asks for.
BROUGHT_BY = {
    "llvmlite": "numba",
    "ctranslate2": "faster-whisper",
    "pydantic-core": "pydantic",
    "opencv-python-headless": "rapidocr",
    "opencv-python": "rapidocr",
}


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def declared():
    """By the full install. Another test compares the slim one with it."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    requirements = list(project["dependencies"])
    for name, extra in project["optional-dependencies"].items():
        if name != "dev":
            requirements += extra
    return {canonical(re.match(r"[\w.-]+", requirement)[0]) for requirement in requirements}


def imported_modules():
    modules = set()
    for file in (CHECKOUT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"hxman"}


def test_every_library_that_the_source_imports_is_declared():
    providers = packages_distributions()
    needed = {canonical(providers[module][0]) for module in imported_modules()}
    assert {BROUGHT_BY.get(name, name) for name in needed} - declared() == set()


def test_the_page_of_licences_names_every_library():
    words = set(re.findall(r"[\w-]+", (CHECKOUT / "docs/licences.md").read_text(encoding="utf-8")))
    assert declared() - words == set()


@pytest.mark.parametrize("folder", [".", "slim"])
def test_a_wheel_holds_the_licence(tmp_path, folder):
    builder = WheelBuilder(str(CHECKOUT / folder))
    [wheel] = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        info = zipfile.Path(archive, name)
        assert "License-Expression: MIT\n" in info.read_text(encoding="utf-8")
        assert (info.parent / "licenses/LICENSE").read_text() == (CHECKOUT / "LICENSE").read_text()
