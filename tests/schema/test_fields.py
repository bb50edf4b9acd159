"""The table of fields drives terms, filters, facets and scores, and users' columns stay apart."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from hxman import HxmanError
from hxman.core.items import Entry, Item, Listing, Source
from hxman.core.metadata import Metadata
from hxman.core.settings import ALL_FIELDS, Settings
from hxman.schema.columns import column_terms
from hxman.schema.conditions import holds
from hxman.schema.fields import FIELDS, Field, FieldTable, Role
from hxman.schema.filters import Filter
from hxman.schema.known_fields import KnownFields
from hxman.schema.terms import of_facet, terms_of
from hxman.schema.texts import texts_of
from hxman.search.lexical import LexicalScorer

SOURCE = Source(Path("/photos"), Path("/photos"), key="s")


def photo(path="a.jpg", row=None, labels=(), **metadata):
    entry = Entry("image", path, labels=labels, rows=(row,) if row else ())
    return Item("image", "digest", (Listing(SOURCE, entry),), metadata=Metadata(**metadata))


def counter(*items):
    terms = [terms_of(item) for item in items]
    return lambda asked: [sum(holds(condition, had) for had in terms) for condition in asked]


def passing(only, *items):
    conditions = only.compiled(KnownFields(counter(*items), set)).conditions.values()
    return [all(holds(condition, terms_of(item)) for condition in conditions) for item in items]


@pytest.mark.parametrize("name", FIELDS.by_name)
def test_a_column_has_the_same_words_whatever_it_is_called(name):
    def other_terms(column):
        row = {column: "Anna in Lisbon 4821377"}
        return terms_of(photo(row=row)) - set(column_terms(row))

    assert other_terms(name) == other_terms("brand")


def test_a_column_passes_no_filter_of_the_field_with_its_name():
    columns = photo(row={"place": "Lisbon", "keyword": "mill", "label": "red", "taken": "2019-05"})
    fields = photo(labels=("Red",), places=("Lisbon",), keywords=("Mill",), taken="2019-05-01")
    asked = {"places": ["lisbon"], "keywords": ["mill"], "labels": ["red"], "since": "2019"}
    for name, value in asked.items():
        assert passing(Filter.of(**{name: value}), columns, fields) == [False, True]
    assert passing(Filter.of(where=["place=Lisbon"]), columns, fields) == [True, False]


def test_the_keyword_filter_takes_people_and_labels_but_the_label_filter_only_labels():
    items = photo(keywords=("Rose",)), photo(people=("Rose",)), photo(labels=("Rose",)), photo()
    assert passing(Filter.of(keywords=["rose"]), *items) == [True, True, True, False]
    assert passing(Filter.of(labels=["rose"]), *items) == [False, False, True, False]


def test_an_item_counts_once_for_a_value_in_two_spellings():
    terms = terms_of(photo(keywords=("rose",), labels=("ROSE", "Rose")))
    counted = [term for term in terms if term.startswith(of_facet("keyword", ""))]
    assert counted == [of_facet("keyword", "rose", "Rose")]


@pytest.mark.parametrize("facet", ["lens", ""])
def test_one_row_makes_a_field_searchable_and_filterable(monkeypatch, facet):
    leica = photo(seconds=1)
    canon = photo(seconds=2)
    lenses = {1: "Leica Q2", 2: "Canon R5"}

    def coverages():
        reader = SimpleNamespace(
            settings=Settings(), store=SimpleNamespace(count=counter(leica, canon))
        )
        scorer = LexicalScorer("leica q2", "image", reader)
        return [
            scorer.match(item, texts_of(item, ALL_FIELDS)).signals.coverage
            for item in (leica, canon)
        ]

    assert coverages() == [0, 0]
    with pytest.raises(HxmanError, match="not 'lenses'"):
        Filter.of(lenses=["Leica Q2"])

    lens = Field(
        "lens",
        Role.NAME,
        in_item=lambda item: [lenses[item.metadata.seconds]],
        facet=facet,
        filter="lenses",
    )
    for name, value in vars(FieldTable(*FIELDS.rows, lens)).items():
        monkeypatch.setattr(FIELDS, name, value)

    assert coverages() == [1, 0]
    only = Filter.of(lenses=["leica q2"])
    assert passing(only, leica, canon) == [True, False]
    assert [str(criterion.description) for criterion in only.criteria] == ["the lens 'leica q2'"]
    assert (of_facet("lens", "leica q2", "Leica Q2") in terms_of(leica)) == bool(facet)


def test_each_condition_is_described_in_each_language():
    only = Filter.of("Italy", "2019", labels=["red", "big"], places=["Rome"], fields={"size": "L"})
    descriptions = only.compiled(KnownFields(counter(), set)).conditions
    assert [(str(phrase), phrase.sentence("zh")) for phrase in descriptions] == [
        ("the folder Italy", "文件夹 Italy"),
        ("the label 'red'", "标签 'red'"),
        ("the label 'big'", "标签 'big'"),
        ("the place 'Rome'", "地点 'Rome'"),
        ("a date in that time", "该时段内的日期"),
        ("the field size=l", "字段 size=l"),
    ]
