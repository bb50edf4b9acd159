"""The generated reference pages say what the code says."""

import pytest
import reference

import hxman
from hxman.cli.app import app


@pytest.mark.parametrize("file_name", reference.PAGES)
def test_a_page_is_up_to_date(file_name):
    written = (reference.FOLDER / file_name).read_text(encoding="utf-8")
    made = reference.PAGES[file_name]()
    assert written.splitlines() == made.splitlines(), "Run python scripts/reference.py."


def test_the_python_page_has_every_public_name_and_every_method_of_a_collection():
    lines = reference.python_page().splitlines()
    methods = [name for name in dir(hxman.Collection) if not name.startswith("_")]
    headings = [f"## {name}" for name in hxman.__all__]
    headings += [f"### Collection.{name}" for name in methods]
    assert [heading for heading in headings if heading not in lines] == []


def test_the_command_page_has_every_command():
    page = reference.command_page()
    assert page.count("\n## hxman ") == len(app.registered_commands)
    assert "| `-k N` | How many results to return. | `10` |" in page
