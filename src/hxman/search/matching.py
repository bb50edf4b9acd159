"""What a query's words and tests make of one item. Each of its table's rows counts by itself."""

from collections.abc import Sequence
from typing import NamedTuple

from hxman.core.items import Fields, Item, TableRow
from hxman.schema.filters import CompiledFilter
from hxman.schema.terms import Text, texts_of, texts_of_row
from hxman.schema.words import is_code
from hxman.search.lexical import LexicalScorer
from hxman.util.text import caseless

WORTH_TELLING = 0.01
_LONGEST_SHOWN = 200


class RowMatch(NamedTuple):
    fields: Fields
    strength: float
    found: dict[Text, set[str]]
    """The query's words in each text that has any."""
    start: float | None
    """When they are said, if that is what matches."""

    @property
    def words(self) -> set[str]:
        return {word for words in self.found.values() for word in words}

    def by_origin(self) -> dict[str, list[str]]:
        """The texts that hold the most of the query, and any that adds a word to theirs."""
        if self.strength < WORTH_TELLING:
            return {}
        told, by_origin = set[str](), dict[str, list[str]]()
        texts = sorted(self.found, key=lambda text: (-len(self.found[text]), len(text.text)))
        for text in texts:
            if self.found[text] - told:
                by_origin.setdefault(text.origin, []).append(text.text[:_LONGEST_SHOWN])
                told |= self.found[text]
        return by_origin


class Matcher:
    def __init__(
        self,
        lexical_scorers: Sequence[tuple[LexicalScorer, float]],
        compiled: CompiledFilter,
        labels: Sequence[str],
    ) -> None:
        """Each wording comes with its share of the query, which is negative if it is subtracted."""
        self._lexical_scorers, self._filter = lexical_scorers, compiled
        self._labels = {caseless(label) for label in labels}

    def rows(self, item: Item) -> list[RowMatch]:
        """Those that pass the tests and have the phrases, the best match first."""
        passing = self._filter.rows(item)
        if not passing:
            return []
        texts = texts_of(item) if self._lexical_scorers else []
        if len(item.variants) == 1:
            match = self._match(passing[0], texts)
            return [match] if match else []
        rows = item.table_rows
        matches = self._each_by_itself(rows, texts)
        allowed = {repr(sorted(fields.items())) for fields in passing}
        allowed &= {repr(sorted(row.fields.items())) for row in self._with_the_labels(rows)}
        kept = [one for one in matches if repr(sorted(one.fields.items())) in allowed]
        if _codes_in(matches) and not _codes_in(kept):
            return []  # The query names a row by its code, and that row fails a test.
        return sorted(kept, key=lambda one: (-one.strength, -len(one.words)))

    def _each_by_itself(self, rows: Sequence[TableRow], texts: Sequence[Text]) -> list[RowMatch]:
        own = [texts_of_row(row) if self._lexical_scorers else set() for row in rows]
        of_some_row = set[Text]().union(*own)
        shared = [text for text in texts if text not in of_some_row]
        matches = (
            self._match(row.fields, [*shared, *sorted(own_texts)])
            for row, own_texts in zip(rows, own, strict=True)
        )
        return [match for match in matches if match]

    def _with_the_labels(self, rows: Sequence[TableRow]) -> Sequence[TableRow]:
        """All, where no one row has the labels that only some of them have."""
        labels = [{caseless(label) for label in row.labels} for row in rows]
        wanted = self._labels & set[str]().union(*labels)
        return [row for row, own in zip(rows, labels, strict=True) if wanted <= own] or rows

    def _match(self, fields: Fields, texts: Sequence[Text]) -> RowMatch | None:
        strength, found, start = 0.0, dict[Text, set[str]](), None
        for lexical_scorer, share in self._lexical_scorers:
            if share > 0 and not lexical_scorer.has_phrases(texts):
                return None
            match = lexical_scorer.match(texts)
            strength += share * match.strength
            if share > 0:
                found |= match.found
                start = start if match.start is None else match.start
        return RowMatch(fields, strength, found, start)


def _codes_in(matches: Sequence[RowMatch]) -> set[str]:
    return {word for match in matches for word in match.words if is_code(word)}
