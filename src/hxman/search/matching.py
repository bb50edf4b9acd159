"""What a query's words and filters make of one item. Each of its table's rows counts by itself."""

from collections.abc import Sequence
from typing import NamedTuple

from hxman.core.items import Fields, Item, TableRow, row_identity
from hxman.schema.filters import CompiledFilter
from hxman.schema.texts import Text, texts_of, texts_of_row
from hxman.schema.words import is_code
from hxman.search.lexical import LexicalScorer
from hxman.search.phrases import WordsFound, words_among
from hxman.util.text import caseless

LEAST_STRENGTH = 0.01
"""A weaker match is chance. It is not shown, and cannot find an item by itself."""
_LONGEST_SHOWN = 200
"""A hit's `matched` has this many characters of a text at most."""


class LexicalClause(NamedTuple):
    """One text of a query."""

    scorer: LexicalScorer
    share: float
    """Its part of the score, which is negative if the text is subtracted."""


class RowMatch(NamedTuple):
    """How a query matches an item with one of its rows."""

    fields: Fields
    strength: float
    found: WordsFound
    start: float | None
    """The second at which the words are said, if that is what matches."""

    @property
    def words(self) -> set[str]:
        """The query's words that were found."""
        return words_among(self.found)

    def matches_like(self, other: "RowMatch") -> bool:
        """Tell whether the query makes no difference between the two rows."""
        return (self.strength, self.found, self.start) == (other.strength, other.found, other.start)

    def by_origin(self) -> dict[str, list[str]]:
        """Return a hit's `matched`: the text with most of the query, and any that adds a word."""
        if self.strength < LEAST_STRENGTH:
            return {}
        shown_words: set[str] = set()
        by_origin: dict[str, list[str]] = {}
        texts = sorted(self.found, key=lambda text: (-len(self.found[text]), len(text.text)))
        for text in texts:
            if self.found[text] - shown_words:
                by_origin.setdefault(text.origin, []).append(text.text[:_LONGEST_SHOWN])
                shown_words |= self.found[text]
        return by_origin


class Matcher:
    """Checks on a candidate what a store cannot: which row passes, and the order of words."""

    def __init__(
        self, clauses: Sequence[LexicalClause], compiled: CompiledFilter, labels: Sequence[str]
    ) -> None:
        self._clauses = clauses
        self._filter = compiled
        self._labels = {caseless(label) for label in labels}

    def rows(self, item: Item) -> list[RowMatch]:
        """Return the rows that pass the filter and have the phrases, the best match first."""
        passing = self._filter.rows(item)
        if not passing:
            return []
        texts = texts_of(item) if self._clauses else []
        if len(item.variants) == 1:
            match = self._match(passing[0], texts)
            return [match] if match else []

        rows = item.table_rows
        matches = self._match_each(rows, texts)
        allowed = {row_identity(fields) for fields in passing}
        allowed &= {row_identity(row.fields) for row in self._with_the_labels(rows)}
        kept = [match for match in matches if row_identity(match.fields) in allowed]
        if _has_a_code(matches) and not _has_a_code(kept):
            return []  # The query names a row by its code, and that row fails a test.
        return sorted(kept, key=lambda match: (-match.strength, -len(match.words)))

    def _match_each(self, rows: Sequence[TableRow], texts: Sequence[Text]) -> list[RowMatch]:
        """Match each row with its own texts, and with those of the item that no row gave."""
        texts_by_row = [texts_of_row(row) if self._clauses else set() for row in rows]
        of_some_row = set[Text]().union(*texts_by_row)
        shared = [text for text in texts if text not in of_some_row]
        matches = []
        for row, row_texts in zip(rows, texts_by_row, strict=True):
            if match := self._match(row.fields, [*shared, *sorted(row_texts)]):
                matches.append(match)
        return matches

    def _with_the_labels(self, rows: Sequence[TableRow]) -> Sequence[TableRow]:
        """Return the rows with the labels that are asked for, or all if no one row has them."""
        labels_by_row = [{caseless(label) for label in row.labels} for row in rows]
        wanted = self._labels & set[str]().union(*labels_by_row)
        having = [row for row, labels in zip(rows, labels_by_row, strict=True) if wanted <= labels]
        return having if having else rows

    def _match(self, fields: Fields, texts: Sequence[Text]) -> RowMatch | None:
        """Add up the clauses' matches. Return None if a phrase in quotes is missing."""
        strength = 0.0
        found: WordsFound = {}
        start = None
        for scorer, share in self._clauses:
            is_wanted = share > 0
            if is_wanted and not scorer.has_phrases(texts):
                return None
            match = scorer.match(texts)
            strength += share * match.strength
            if is_wanted:
                found |= match.found
                if match.start is not None:
                    start = match.start
        return RowMatch(fields, strength, found, start)


def _has_a_code(matches: Sequence[RowMatch]) -> bool:
    return any(is_code(word) for match in matches for word in match.words)
