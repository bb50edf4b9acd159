"""What a type checker and an importing program see of hxman."""

import inspect
import re
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest
from locations import CHECKOUT

import hxman
from hxman.core.search_options import FilterOptions, spellings
from hxman.schema.fields import FIELDS
from hxman.schema.filters import Filter

# mypy must find fault with exactly the lines that say so.
PROGRAM = """\
import hxman
from pathlib import Path

shop = hxman.Collection()
hits: list[hxman.Hit] = shop.search("a mug", mode="best", find="images", where=["price<30"], k=3)
strong: int | None = shop.search(add=["a", (2, Path("b.jpg")), hxman.ItemQuery(7)]).strong
outcomes: list[hxman.Outcome] = shop.upsert([{"key": "A7", "fields": {"price": 3}}, {"key": 8}])
images: int = shop.info()["images"]
features: list[str] = shop.info()["with"]
if item := shop.get("A7"):
    shop.upsert([item])
shop.search("a mug", mode="bets")  # wrong
shop.search("a mug", find="pictures")  # wrong
shop.search("a mug", fodler="Italy")  # wrong
shop.newest(mode="best")  # wrong
shop.upsert([{"kye": "A7"}])  # wrong
shop.upsert([{"key": "A7", "txet": "a mug"}])  # wrong
shop.info()["imgaes"]  # wrong
hxman.Colection()  # wrong
"""


def test_mypy_catches_misspelt_values_keywords_and_members():
    command = [sys.executable, "-m", "mypy", "--config-file=", "--strict", "-c", PROGRAM]
    # Only the program is judged here, and the libraries under hxman would take long to read.
    command += ["--follow-imports=silent", "--no-site-packages", "--ignore-missing-imports"]
    command += [f"--cache-dir={CHECKOUT / '.mypy_cache/program'}"]
    printed = subprocess.run(command, cwd=CHECKOUT / "src", capture_output=True, text=True).stdout
    faulted = {int(number) for number in re.findall(r"^<string>:(\d+): error", printed, re.M)}
    lines = enumerate(PROGRAM.splitlines(), start=1)
    assert faulted == {number for number, line in lines if line.endswith("# wrong")}, printed


def classes_in(annotation):
    if get_args(annotation):
        return {found for inner in get_args(annotation) for found in classes_in(inner)}
    is_ours = inspect.isclass(annotation) and annotation.__module__.startswith("hxman.")
    return {annotation} if is_ours else set()


@pytest.mark.parametrize("name", [name for name in hxman.__all__ if name != "methods"])
def test_a_public_name_is_documented_and_returns_only_public_classes(name):
    public = {other: getattr(hxman, other) for other in hxman.__all__}
    exported = public[name]
    functions = [exported]
    annotations = []
    if inspect.isclass(exported):
        members = {n: member for n, member in vars(exported).items() if not n.startswith("_")}
        functions = [member for member in members.values() if inspect.isfunction(member)]
        hints = get_type_hints(exported, localns=public)
        annotations = [hint for member, hint in hints.items() if not member.startswith("_")]
    assert exported.__doc__
    for function in functions:
        assert function.__doc__, function
        annotations.append(get_type_hints(function, localns=public)["return"])
    returned = {found for annotation in annotations for found in classes_in(annotation)}
    assert returned <= set(public.values())


def test_each_filter_is_an_option_and_the_other_way_round():
    parameters = inspect.signature(Filter.of).parameters.values()
    named = {parameter.name for parameter in parameters if parameter.default is not parameter.empty}
    assert {*named, *FIELDS.by_filter, "find"} == set(spellings(FilterOptions))
