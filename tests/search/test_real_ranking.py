"""The weights that ship, with the real models: what leads, and what is called a strong match."""

import csv
from pathlib import Path

import pytest

from hxman import Collection

pytestmark = pytest.mark.real

NOTES = [
    "Call the plumber about the leaking tap",
    "Buy milk, eggs and bread",
    "Email Sam about the lease",
    "Paid invoice 004417 for 1,249.50",
    "Book a table for Friday evening",
]


@pytest.fixture(scope="module")
def archive(tmp_path_factory, data):
    collection = Collection(tmp_path_factory.mktemp("real") / "archive")
    collection.add(data / "archive/photos")
    return collection


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    file = tmp_path_factory.mktemp("real") / "notes.txt"
    file.write_text("\n".join(NOTES))
    collection = Collection(file.with_name("notes"))
    collection.add(file)
    return collection


def test_what_is_known_of_a_photo_leads_and_is_strong(archive, data):
    with (data / "archive/queries.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            wanted = set(row["first"].split("|"))
            hits = archive.search(row["query"])
            assert {Path(hit.path).name for hit in hits[: len(wanted)]} == wanted, row["query"]
            assert hits.strong >= len(wanted), row["query"]


@pytest.mark.parametrize("query", ["Emma", "berlin 2023", "an MRI scan of a knee", "IMG_9999"])
def test_nothing_fits_a_query_without_an_answer(archive, query):
    assert archive.search(query).strong == 0


@pytest.mark.parametrize(("query", "line"), [("dripping faucet", 0), ("lease", 2), ("1249.5", 3)])
def test_only_the_right_text_is_strong(notes, query, line):
    hits = notes.search(query)
    assert (hits[0].text, hits.strong) == (NOTES[line], 1)


@pytest.mark.parametrize("query", ["volcano", "4419"])
def test_no_text_is_strong_by_chance(notes, query):
    assert notes.search(query).strong == 0
