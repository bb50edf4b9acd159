"""The lexical half of hybrid search: how well an item's words answer a query's, from 0 to 1.

That figure is a match's *strength*. A partial match of common words counts for little, a name
tips the balance, and a whole match or a rare word wins outright. A *share* is a part of the
query's weight, as `QueryWords` gives it.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hxman.core.items import Kind
from hxman.schema.conditions import Condition, CountItems, Covers, has
from hxman.schema.fields import Analyser, Role
from hxman.schema.numbers import misreadings, numbers_asked, numbers_written
from hxman.schema.terms import of_number, of_proper_word, of_whole_text, of_word, pairs_said
from hxman.schema.texts import Text
from hxman.schema.words import folded, is_code, spaced, words_in
from hxman.search.phrases import (
    WordsFound,
    best_moment,
    contains_phrases,
    has_but_for_a_slip,
    longest_run,
    run_together,
    words_among,
)
from hxman.search.query_words import MOST_WORDS, QueryWords
from hxman.util.text import STOP_WORDS

# The strength of each kind of match. Those of partial matches and of names were chosen on
# Flickr8k's training photos. The others are set so that each outweighs the scene, or just does not.
_EXACT = 1.0
"""One of the item's texts is just the query."""
_WHOLE = 0.8
"""The item has all the query's words."""
_RARE_WORD = 0.4
"""It has a rare code, or a rare word of a short query. This outweighs the scene."""
_OCCURS = 0.25
"""A rare word or a good part of the query is written or said in it. This does not."""
_NAME = 0.125
"""The query names it. This leads among the items that fit the scene about as well."""
_MOST_NAMES = 2
"""This many proper names add up, such as a person and a place."""
_PARTIAL_SLOPE = 0.11
"""A partial match gives this times the share that it covers beyond `_PARTIAL_FROM`."""
_SPELLED_OTHERWISE = 0.4
"""What is left of a match with AB-001, where AB001 was typed and some item has just that."""
MOST_OUTSIDE_TIERS = 0.032
"""The greatest strength of an item that covers less than `_SHARE_TO_PROPOSE`."""

# Shares of the query's weight.
_PARTIAL_FROM = 0.15
"""Nearly any caption covers this much by chance."""
_NAMES_COUNT_FROM = 0.3
"""Words in an item's names begin to count as naming it when they cover this much."""
_NAMES_COUNT_FULLY = 0.5
"""With this much, they give all of `_NAME`."""
_SHARE_TO_PROPOSE = 0.4
"""From this much on, the store is asked for an item because of its words."""
_SHARE_SAID = 0.5
"""With this much in one moment, the query counts as said there."""
_ALL = 0.999
"""The whole query, but for rounding."""
_HALF = 0.49
"""Half of it, but for rounding."""

_WORDS_OF_A_LONG_RUN = 4
"""This many words in order are no chance, even if they are stop words."""
_FEWEST_TELLING_LETTERS = 7
"""A shorter word is an everyday one, and singles an item out only with the rest of its text."""
_FEWEST_LETTERS_OF_A_NAME = 3
"""Initials, and particles such as "de", name nobody."""


class Match(NamedTuple):
    """How one query matches one item."""

    strength: float
    found: WordsFound
    start: float | None
    """The second at which the words are said, if that is what matches."""


class Tier(NamedTuple):
    """A kind of match that a store can look for. The nearest items with it are candidates."""

    condition: Condition
    most: float
    """The strength that its items can reach, unless they are in a higher tier too."""


class LexicalScorer:
    """Matches one text of a query: roughly in the store, by `tiers`, and exactly by `match`."""

    def __init__(self, query: str, kind: Kind, count: CountItems) -> None:
        self._kind = kind
        self._query = QueryWords(query, kind, count)
        self._numbers = _OcrNumbers(self._query, count)
        self._literal_codes: set[str] = set()
        """The query's codes that some item has just as they were typed."""

    def with_its_codes(self) -> Condition | None:
        """Return the condition for the items with any of the query's codes, in any spelling."""
        if not self._query.codes:
            return None
        return has(*(of_word(self._kind, word) for word in self._query.codes))

    def look_for_literal_codes(self, texts: Iterable[Text]) -> None:
        """Read such an item's texts. A code that is there as typed leads its other spellings."""
        for text in texts:
            content = folded(text.text)
            for word, typed in self._query.codes.items():
                if typed in content:
                    self._literal_codes.add(word)

    def required(self) -> list[Condition]:
        """Return what a store can test of the phrases in quotes: that their words are there."""
        return [has(of_word(self._kind, word)) for word in self._query.required]

    def has_phrases(self, texts: Sequence[Text]) -> bool:
        """Tell whether an item's texts hold all the phrases in quotes."""
        return not self._query.phrases or contains_phrases(texts, self._query.phrases)

    def tiers(self) -> list[Tier]:
        """Return the kinds of match to ask the store for. They must cover what `match` rewards."""
        tiers = self._word_tiers() if self._query.weights else []
        return tiers + [Tier(condition, _WHOLE) for condition in self._numbers.conditions]

    def _word_tiers(self) -> list[Tier]:
        query = self._query
        kind = self._kind
        weights = tuple((of_word(kind, word), weight) for word, weight in query.weights.items())
        reachable = sum(query.weights.values())
        tiers = []

        good_part = max(_SHARE_TO_PROPOSE, _ALL * min(query.weights.values()))
        if good_part <= reachable and good_part < _ALL:
            tiers.append(Tier(Covers(weights, good_part), _OCCURS))

        decisive = [of_word(kind, word) for word in query.rare if query.is_short or is_code(word)]
        if reachable >= _ALL:
            # A text that is just a code has no term as a whole, so this tier must find it.
            tiers.append(Tier(Covers(weights, _ALL), _EXACT if query.codes else _WHOLE))
            decisive.append(of_whole_text(kind, query.whole))
        if decisive:
            tiers.append(Tier(has(*decisive), _EXACT))

        proper_words = [of_proper_word(kind, word) for word in query.weights]
        tiers.append(Tier(has(*proper_words), _MOST_NAMES * _NAME + _PARTIAL_SLOPE))

        # A film has nearly any words somewhere, so it is proposed by their order.
        pairs = pairs_said(query.text)[:MOST_WORDS] if query.may_be_said else []
        if pairs:
            in_order = tuple((pair, 1 / len(pairs)) for pair in pairs)
            tiers += [Tier(Covers(in_order, share), _WHOLE) for share in (_HALF, _ALL)]
        return tiers

    def match(self, texts: Sequence[Text]) -> Match:
        """Score the texts of one item."""
        found = self._words_found(texts)
        described: WordsFound = {}
        written: WordsFound = {}
        for text, words in found.items():
            if not text.field.is_incidental:
                described[text] = words
            elif text.start is None:
                written[text] = words
        said = best_moment(self._query, texts, found)

        strength = self._strength(described)
        if written or said:
            strength = max(strength, self._strength_with_incidental(described, written | said))
        if self._has_only_other_spellings(found):
            strength *= _SPELLED_OTHERWISE
        start = self._start(said, described) if strength else None

        strength_of_numbers, lines = self._numbers.match(texts)
        return Match(max(strength, strength_of_numbers), described | written | said | lines, start)

    def _words_found(self, texts: Sequence[Text]) -> WordsFound:
        asked = self._query.weights.keys()
        if not asked:
            return {}
        found = {}
        for text in texts:
            if words := words_in(text.text) & asked:
                found[text] = words
        return found

    def _start(self, said: WordsFound, described: WordsFound) -> float | None:
        """Return when the words are said, unless the item is found as well without them."""
        if not said:
            return None
        words = words_among(said)
        only_said = words - words_among(described) - STOP_WORDS
        if only_said or self._query.share(words) >= _SHARE_SAID:
            return next(iter(said)).start
        return None

    def _has_only_other_spellings(self, found: WordsFound) -> bool:
        for word in self._literal_codes:
            contents = [folded(text.text) for text, words in found.items() if word in words]
            if contents and not any(self._query.codes[word] in content for content in contents):
                return True
        return False

    def _strength(self, found: WordsFound) -> float:
        """Return the strength of the best kind of match that these texts have."""
        query = self._query
        share = query.share(words_among(found))
        if share >= _ALL:
            is_exact = any(spaced(text.text) == query.whole for text in found)
            return _EXACT if is_exact else _WHOLE

        partial = _PARTIAL_SLOPE * max(share - _PARTIAL_FROM, 0)
        telling = {text: _telling_words(text, words) for text, words in found.items()}
        rare = words_among(telling) & query.rare
        has_rare_word = query.is_short and query.share(rare) >= _NAMES_COUNT_FROM
        if has_rare_word or any(map(is_code, rare)):
            return _RARE_WORD + partial

        proper_names = sum(self._is_named(text, words) for text, words in found.items())
        if proper_names:
            return _NAME * min(proper_names, _MOST_NAMES) + partial
        return max(partial, self._strength_of_names(telling))

    def _is_named(self, text: Text, words: set[str]) -> bool:
        """Tell whether a text is a proper name that the query holds."""
        role = text.field.role
        if role is Role.PERSONAL_NAME:
            return any(len(w) >= _FEWEST_LETTERS_OF_A_NAME or not w.isascii() for w in words)
        return role is Role.PROPER_NAME and spaced(text.text) in self._query.whole

    def _strength_of_names(self, telling: WordsFound) -> float:
        """Score the uncommon words in an item's other names, such as its folder's."""
        in_names = {word for text, words in telling.items() if text.is_name for word in words}
        share = self._query.share(filter(self._query.is_uncommon, in_names))
        ramp = (share - _NAMES_COUNT_FROM) / (_NAMES_COUNT_FULLY - _NAMES_COUNT_FROM)
        return _NAME * min(max(ramp, 0), 1) ** 2

    def _strength_with_incidental(self, described: WordsFound, incidental: WordsFound) -> float:
        """Score an item together with the words that merely occur in it.

        Many a receipt or a film has the word "cake" in it, and shows none. So such words win
        outright only as a code or as a phrase, and otherwise just lift the item into view.
        """
        query = self._query
        strength = self._strength(described | incidental)
        words = words_among(incidental)
        asked = query.whole.split()
        content = run_together(incidental)
        if has_but_for_a_slip(asked, content):
            return max(strength, _RARE_WORD)

        run = longest_run(asked, content)
        if len(run) >= _WORDS_OF_A_LONG_RUN:
            return max(strength, _OCCURS) if query.share(words) >= _SHARE_SAID else strength
        # In Chinese each character is an atom, and two of them are only a word.
        content_words = [word for word in run if len(word) > 1 and word not in STOP_WORDS]
        if len(content_words) > 1 or any(map(is_code, words)):
            return strength
        has_rare_word = (words & query.rare) - STOP_WORDS
        return min(strength, _OCCURS if has_rare_word else _NAME)


def _telling_words(text: Text, words: set[str]) -> set[str]:
    """Return the words that single a text out. An old man is not the Old house."""
    content_words = words - STOP_WORDS
    all_of_the_text = {word for word in spaced(text.text).split() if word.isalpha()} - STOP_WORDS
    if content_words >= all_of_the_text:
        return content_words
    return {
        word
        for word in content_words
        if len(word) >= _FEWEST_TELLING_LETTERS or not (word.isascii() and word.isalpha())
    }


class _OcrNumbers:
    """Matches a query's numbers with what OCR may have made of them."""

    def __init__(self, query: QueryWords, count: CountItems) -> None:
        numbers = numbers_asked(query.text) if query.may_be_written else []
        self.conditions: list[Condition] = []
        """For the items that have a number as it was typed, and for those with a misreading."""
        self._ways: list[tuple[set[str], float]] = []
        """The numbers to look for, best first, each set with the strength that it gives."""
        if not numbers:
            return

        is_the_whole_query = numbers[0] == query.whole.replace(" ", "")
        self._add(set(numbers), _WHOLE if is_the_whole_query else _RARE_WORD + _PARTIAL_SLOPE)
        [items_with_it] = count(self.conditions[:1])
        if misread := {other for number in numbers for other in misreadings(number)}:
            # Where some item has the number itself, one that is a character off is another.
            self._add(misread, _NAME if items_with_it else _RARE_WORD)

    def _add(self, numbers: set[str], strength: float) -> None:
        self.conditions.append(has(*map(of_number, numbers)))
        self._ways.append((numbers, strength))

    def match(self, texts: Sequence[Text]) -> tuple[float, WordsFound]:
        """Return the strength of an item's best match with a number, and the lines that have it."""
        if not self._ways:
            return 0, {}
        lines = [text for text in texts if text.field.analyser is Analyser.OCR]
        written = {line: numbers_written([line.text]) for line in lines}
        for wanted, strength in self._ways:
            found = {line: written[line] & wanted for line in lines if written[line] & wanted}
            if found:
                return strength, found
        return 0, {}
