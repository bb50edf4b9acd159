"""What the parser asks of a collection. A reading is made only if there is data for it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress

from hxman.core.items import Item, Kind
from hxman.index.view import IndexView
from hxman.schema.conditions import Condition, all_of, has
from hxman.schema.terms import of_content, of_proper_word, of_whole_text, of_word
from hxman.schema.texts import Text
from hxman.schema.word_forms import forms_of, with_word
from hxman.schema.words import atoms_of_text, chunks_in, has_digit, is_unspaced, pieces_in, spaced
from hxman.search.counts import CachedCounts
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems

_MOST_READ = 200
"""A store does not know the order of words, so up to this many items are read to see it."""
_APOSTROPHE_OF_A_DECADE = re.compile(r"(?<=\d)['’]")


class Contents:
    """The items that one request seeks, whatever its filters are."""

    def __init__(self, view: IndexView, request: SearchRequest) -> None:
        self.view = view
        self._request = request
        self._count = CachedCounts(view.store.count)
        self.kind: Kind = "text" if request.find == "text" else "image"
        """The kind of item whose words are asked for."""

    def count(self, *conditions: Condition) -> int:
        """Count the items that meet all of these."""
        [items] = self.count_each([all_of(*conditions)])
        return items

    def count_each(self, conditions: Sequence[Condition]) -> list[int]:
        """Count the items that meet each of these, in one request."""
        return self._count(all_of(self._sought.condition, condition) for condition in conditions)

    def items(self, condition: Condition, most: int = _MOST_READ) -> Iterable[Item]:
        """Read the first items that meet a condition."""
        return self.view.get(self.view.store.ids(all_of(self._sought.condition, condition), most))

    def with_every_word(self, text: str) -> Condition:
        """Return the condition that an item has each word of a text, in any form and order."""
        return all_of(*(with_word(self.kind, word) for word in atoms_of_text(text)))

    def with_words_as_typed(self, text: str) -> Condition:
        """Return the same, but 80s is one word. A receipt has an 80 and an S too."""
        conditions: list[Condition] = []
        for chunk in chunks_in(_APOSTROPHE_OF_A_DECADE.sub("", text)):
            for piece in [chunk] if is_unspaced(chunk) else pieces_in(chunk):
                whole = has(of_word(self.kind, piece))
                conditions.append(whole if has_digit(piece) else self.with_every_word(piece))
        return all_of(*conditions)

    def with_exact_words(self, text: str) -> Condition:
        """Return the condition that an item has each word in this very form, which is quicker."""
        return all_of(*(has(of_word(self.kind, word)) for word in atoms_of_text(text)))

    def with_name(self, text: str) -> Condition:
        """Return the condition that each word is in the name of a person, a place or a camera."""
        forms = [{word} if word.isascii() else forms_of(word) for word in atoms_of_text(text)]
        return all_of(*(has(*(of_proper_word(self.kind, form) for form in of)) for of in forms))

    def with_phrase(self, *phrases: str) -> Condition | None:
        """Return a condition for the items in which any of these stands, if there are such."""
        counts = self.count_each([self.with_every_word(phrase) for phrase in phrases])
        terms = [
            of_content(item.kind, item.digest)
            if text.field.is_incidental
            else of_whole_text(self.kind, spaced(text.text))
            for phrase in compress(phrases, counts)
            for item, text in self._texts_saying(phrase)
        ]
        return has(*terms) if terms else None

    def any_says(self, phrase: str, *conditions: Condition) -> bool:
        """Tell whether a phrase stands in some item's text."""
        return any(self._texts_saying(phrase, *conditions))

    def people_called(self, name: str, *conditions: Condition, most: int = _MOST_READ) -> set[str]:
        """Return the people in whose names these words stand, as Paris does in Paris Hilton."""
        named = all_of(self.with_name(name), *conditions)
        items = self.items(named, most) if self.count(named) else []
        people = {person for item in items for person in item.people}
        return {person for person in people if says(Text("person", person), name)}

    @property
    def are_texts(self) -> bool:
        """Whether only texts are sought."""
        return self._sought.kinds == ["text"]

    def _texts_saying(self, phrase: str, *conditions: Condition) -> Iterator[tuple[Item, Text]]:
        for item in self.items(all_of(self.with_every_word(phrase), *conditions)):
            texts = self.view.texts_of(item)
            yield from ((item, text) for text in texts if says(text, phrase))

    @cached_property
    def _sought(self) -> SoughtItems:
        return SoughtItems.of(self.view, self._request)


def says(text: Text, phrase: str) -> bool:
    """Tell whether the words of a phrase follow each other in a text, in any of their forms."""
    wanted = [forms_of(word) for word in spaced(phrase).split()]
    words = spaced(text.text).split()
    return any(
        all(word in forms for word, forms in zip(words[start:], wanted, strict=False))
        for start in range(len(words) - len(wanted) + 1)
    )
