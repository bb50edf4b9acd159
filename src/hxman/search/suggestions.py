"""Suggestions as one types. They come from the items' own words, so each finds something."""

from collections import Counter
from collections.abc import Iterator

import regex

from hxman.core.items import Item, Kind
from hxman.schema.conditions import Condition, all_of, beginning
from hxman.schema.terms import of_word
from hxman.schema.texts import Text
from hxman.schema.word_forms import stems_in, with_words
from hxman.schema.words import folded, is_unspaced, pieces_in
from hxman.search.query_words import QueryWords
from hxman.search.response import ValueCount
from hxman.search.searcher import Scope
from hxman.util.text import STOP_WORDS

_ITEMS_READ = 200
"""A store cannot list its words, so the suggestions come from so many of the items that match."""
_CANDIDATES_A_SUGGESTION = 3
_LONGEST_TYPED = 200
_CHARACTERS_ADDED = 2
"""In a script without spaces, most words have so many."""
_WORD = regex.compile(r"\w+(?:[-'’&.]\w+)*")
_PUBLIC_ORIGINS = {"text", "caption", "label"}
_ORIGINS = {*_PUBLIC_ORIGINS, "keyword", "person", "place"}


def suggestions(scope: Scope, typed: str, k: int) -> list[ValueCount]:
    """Complete the last word of a text, and perhaps add the next. The commonest come first."""
    words = _WORD.findall(typed.lower())
    if not words or len(typed) > _LONGEST_TYPED:
        return []
    completer = _Completer(scope, words)
    if not completer.items:  # Then it may have a typo.
        corrected = QueryWords(" ".join(words), completer.kind, scope.view).text
        meant = _WORD.findall(corrected) or words
        if scope.view.grant:  # The earlier words are repeated, and a correction may be private.
            meant = [*words[:-1], meant[-1]]
        completer = _Completer(scope, meant)
    return completer.best(k, is_whole=typed[-1].isspace())


class _Completer:
    def __init__(self, scope: Scope, words: list[str]) -> None:
        self._scope = scope
        *self._earlier, last = words
        self._begun = folded(last)
        self.kind: Kind = "text" if scope.sought.kinds == ["text"] else "image"
        earlier = [word for word in self._earlier if word not in STOP_WORDS]
        self._with_earlier = all_of(scope.condition, with_words(self.kind, " ".join(earlier)))
        ids = scope.view.store.ids(all_of(self._with_earlier, self._with_the_last()), _ITEMS_READ)
        self.items = [item for item in scope.view.get(ids) if scope.filter.rows(item)]

    def best(self, k: int, *, is_whole: bool) -> list[ValueCount]:
        seen = Counter[str]()
        for item in self.items:
            seen.update(dict.fromkeys(self._endings_in(item, is_whole), 1))
        # Of "shoe" and "shoes", which find the same, the commoner stands for both.
        by_stems: dict[frozenset[str], str] = {}
        for ending, _ in seen.most_common():
            by_stems.setdefault(frozenset(stems_in(ending)), ending)
        endings = list(by_stems.values())[: _CANDIDATES_A_SUGGESTION * k]
        conditions = [all_of(self._with_earlier, with_words(self.kind, end)) for end in endings]
        counts = zip(endings, self._scope.view.store.count(conditions), strict=True)
        ranked = sorted(counts, key=lambda pair: (-pair[1], len(pair[0]), pair[0]))
        return [ValueCount(" ".join([*self._earlier, end]), n) for end, n in ranked[:k] if n]

    def _with_the_last(self) -> Condition:
        if is_unspaced(self._begun):
            return with_words(self.kind, self._begun)
        return beginning(of_word(self.kind, "".join(pieces_in(self._begun))))

    def _endings_in(self, item: Item, is_whole: bool) -> Iterator[str]:
        view = self._scope.view
        for text in filter(self._may_show, view.texts_of(view.visible_part(item))):
            words = _WORD.findall(text.text.lower())
            for word, following in zip(words, [*words[1:], ""], strict=False):
                completed = self._completed(word)
                if not completed or (is_whole and folded(completed) != self._begun):
                    continue
                if completed not in STOP_WORDS and completed not in self._earlier:
                    yield completed
                if following and following not in STOP_WORDS and following not in self._earlier:
                    yield f"{completed} {following}"

    def _completed(self, word: str) -> str:
        """Return the word if it begins as typed, and otherwise an empty text."""
        if is_unspaced(self._begun) and self._begun in word:
            return word[word.index(self._begun) :][: len(self._begun) + _CHARACTERS_ADDED]
        return word if folded(word).startswith(self._begun) else ""

    def _may_show(self, text: Text) -> bool:
        fields = self._scope.view.fields
        if text.is_column:
            return fields.visible.covers(text.origin)
        return text.origin in (_PUBLIC_ORIGINS if fields.are_restricted else _ORIGINS)
