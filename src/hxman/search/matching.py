"""What a query's words and filters make of one item. Each of its table's rows counts by itself."""

from collections.abc import Sequence
from typing import NamedTuple

from hxman.core.items import Fields, Item, TableRow, row_identity
from hxman.core.settings import FieldChoice
from hxman.schema.filters import CompiledFilter
from hxman.schema.texts import Text, texts_of, texts_of_row
from hxman.search.fusion import Signals, evidence_of, weights_for
from hxman.search.identifiers import Grade
from hxman.search.lexical import LexicalScorer, Match, WordsFound
from hxman.search.meaning import MeaningScorer
from hxman.util.text import caseless

LEAST_EVIDENCE = 0.1
"""In standard deviations. Less is chance: it is not shown, and cannot find an item by itself."""
LONGEST_SHOWN = 200
"""A hit's `matched` has this many characters of a text at most."""
_NO_MATCH = Match(Signals(), Grade.NONE, {}, None)


class TextClause(NamedTuple):
    """One text of a query, with the two ways in which it is compared with items' texts."""

    lexical: LexicalScorer
    meaning: MeaningScorer
    weight: float
    """Its part of the evidence, which is negative if the text is subtracted."""


class RowMatch(NamedTuple):
    """How a query's words match an item with one of its rows."""

    fields: Fields
    evidence: float
    """From all the texts of the query."""
    match: Match
    """With the text of the query that gives the most."""
    found: WordsFound
    """The words of all the texts that are wanted."""

    def matches_like(self, other: "RowMatch") -> bool:
        """Tell whether the query makes no difference between the two rows."""
        return (self.evidence, self.found) == (other.evidence, other.found)

    def by_origin(self) -> dict[str, list[str]]:
        """Return a hit's `matched`: the text with most of the query, and any that adds a word."""
        if self.evidence < LEAST_EVIDENCE:
            return {}
        shown_words: set[str] = set()
        by_origin: dict[str, list[str]] = {}
        texts = sorted(self.found, key=lambda text: (-len(self.found[text]), len(text.text)))
        for text in texts:
            if self.found[text].keys() - shown_words:
                by_origin.setdefault(text.origin, []).append(text.text[:LONGEST_SHOWN])
                shown_words.update(self.found[text])
        return by_origin


class Matcher:
    """Checks on a candidate what a store cannot: which row passes, and the order of words."""

    def __init__(
        self,
        clauses: Sequence[TextClause],
        compiled: CompiledFilter,
        labels: Sequence[str],
        searched: FieldChoice,
    ) -> None:
        self._searched = searched
        self._clauses = clauses
        self._filter = compiled
        self._labels = {caseless(label) for label in labels}

    def rows(self, item: Item) -> list[RowMatch]:
        """Return the rows that pass the filter and have the phrases, the best match first."""
        passing = self._filter.rows(item)
        if not passing:
            return []
        texts = texts_of(item, self._searched) if self._clauses else []
        if len(item.variants) == 1:
            match = self._match(item, passing[0], texts)
            return [match] if match else []

        rows = item.table_rows
        matches = self._match_each(item, rows, texts)
        allowed = {row_identity(fields) for fields in passing}
        allowed &= {row_identity(row.fields) for row in self._with_the_labels(rows)}
        kept = [match for match in matches if row_identity(match.fields) in allowed]
        if _any_is_identified(matches) and not _any_is_identified(kept):
            return []  # The query names a row by its code, and that row fails a test.
        return sorted(kept, key=lambda match: -match.evidence)

    def _match_each(
        self, item: Item, rows: Sequence[TableRow], texts: Sequence[Text]
    ) -> list[RowMatch]:
        """Match each row with its own texts, and with those of the item that no row gave."""
        texts_by_row = [
            texts_of_row(row, self._searched) if self._clauses else set() for row in rows
        ]
        of_some_row = set[Text]().union(*texts_by_row)
        shared = [text for text in texts if text not in of_some_row]
        matches = []
        for row, row_texts in zip(rows, texts_by_row, strict=True):
            if match := self._match(item, row.fields, [*shared, *sorted(row_texts)]):
                matches.append(match)
        return matches

    def _with_the_labels(self, rows: Sequence[TableRow]) -> Sequence[TableRow]:
        """Return the rows with the labels that are asked for, or all if no one row has them."""
        labels_by_row = [{caseless(label) for label in row.labels} for row in rows]
        wanted = self._labels & set[str]().union(*labels_by_row)
        having = [row for row, labels in zip(rows, labels_by_row, strict=True) if wanted <= labels]
        return having if having else rows

    def _match(self, item: Item, fields: Fields, texts: Sequence[Text]) -> RowMatch | None:
        """Add up the clauses' evidence. Return None if a phrase in quotes is missing."""
        weights = weights_for(item.kind)
        total = 0.0
        best = _NO_MATCH
        best_evidence = 0.0
        found: WordsFound = {}
        for scorer, _, weight in self._clauses:
            is_wanted = weight > 0
            if is_wanted and not scorer.has_phrases(texts):
                return None
            match = scorer.match(item, texts)
            evidence = weight * (match.signals.weighted(weights) + evidence_of(match.grade))
            total += evidence
            if is_wanted:
                found |= match.found
            if evidence > best_evidence:
                best = match
                best_evidence = evidence
        return RowMatch(fields, total, best, found)


def _any_is_identified(rows: Sequence[RowMatch]) -> bool:
    return any(row.match.grade >= Grade.SPELLED_OTHERWISE for row in rows)
