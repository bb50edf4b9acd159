"""The lexical half of hybrid search: the signals that an item's words give for a query's.

A *share* is a part of the query's weight, as `QueryWords` gives it.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from hxman.core.items import Item, Kind
from hxman.index.reader import IndexReader
from hxman.schema.conditions import NOTHING, Condition, Covers, all_of, any_of, has
from hxman.schema.fields import Role
from hxman.schema.terms import pairs_said
from hxman.schema.texts import Text
from hxman.schema.word_forms import with_words
from hxman.schema.words import is_year, spaced, words_in
from hxman.search.fusion import Signals, taggedness, wholeness
from hxman.search.identifiers import Grade, Identifiers
from hxman.search.phrases import WordOrder, contains_phrases, moments, words_in_order
from hxman.search.query_words import MOST_WORDS, QueryWords
from hxman.util.text import STOP_WORDS

Credits: TypeAlias = dict[str, float]
"""Some of the query's words, each with how well it is matched, up to 1."""
WordsFound: TypeAlias = dict[Text, Credits]
"""The query's words in each text that has any."""

_TIER_SHARES = 0.35, 0.65, 0.999
"""The store is asked for the nearest items with a third, two thirds and all of the query."""
_TEXTS_REMEMBERED = 8192
_ITEMS_REMEMBERED = 256
_CREDIT_IF_MISHEARD = 0.85
_QUANTITY = re.compile(r"[1-9]\d{0,3}|0")
"""A longer number, or one with leading zeros, is taken for an identifier."""
_DIGITS_OF_A_LONG_QUANTITY = 4
_MOST_WORDS_IN_A_TAG = 4
"""A cell with more is taken for a description."""


class Match(NamedTuple):
    """How one text of a query matches one item."""

    signals: Signals
    grade: Grade
    found: WordsFound
    start: float | None
    """The second at which the words are said, if that is what matches."""


class Tier(NamedTuple):
    """A kind of match that a store can look for. The nearest items with it are candidates."""

    condition: Condition
    most: Signals
    """The signals that its items can reach, unless they are in a higher tier too."""
    grade: Grade = Grade.NONE
    """The best grade that they can have."""


class _Mention(NamedTuple):
    """What is written in a picture, or said at one moment, of a query."""

    found: WordsFound
    order: float


class LexicalScorer:
    """Matches one text of a query: roughly in the store, by `tiers`, and exactly by `match`."""

    def __init__(self, query: str, kind: Kind, reader: IndexReader) -> None:
        self.query = QueryWords(query, kind, reader)
        self._kind = kind
        self._identifiers = Identifiers(query, kind, reader.store.count)
        self._order = WordOrder(self.query.in_order)
        self._weights = {word.text: word.weight for word in self.query.words}
        self._names = [word.text for word in self.query.words if word.is_name]
        self._stop_words = sum(word in STOP_WORDS for word in self.query.in_order if word.isascii())
        self._asked = spaced(" ".join(self.query.in_order))
        self._credits_by_form: dict[str, Credits] = {}
        for word in self.query.known:
            for form, credit in word.credits.items():
                self._credits_by_form.setdefault(form, {})[word.text] = credit
        # Candidates share their colours, their labels and often their titles.
        self._credits_in = lru_cache(_TEXTS_REMEMBERED)(self._credits_in_anew)
        self._match_words = lru_cache(_ITEMS_REMEMBERED)(self._match_words_anew)

    def required(self) -> list[Condition]:
        """Return what a store can test of the phrases in quotes: that their words are there."""
        return [
            with_words(self._kind, word) for text in self.query.phrases for word in text.split()
        ]

    def with_all_words(self) -> Condition:
        """Return the condition that an item has each of the query's words, in some form."""
        words = self.query.words
        return all_of(*(word.condition for word in words)) if words else NOTHING

    def identified(self) -> Condition:
        """Return the condition for the items that may have a key or a code of the query."""
        by_grade = self._identifiers.conditions()
        return any_of(condition for grade, condition in by_grade.items() if grade > Grade.NEAR)

    def has_phrases(self, texts: Sequence[Text]) -> bool:
        """Tell whether an item's texts hold all the phrases in quotes."""
        return not self.query.phrases or contains_phrases(texts, self.query.phrases)

    @property
    def most_outside_tiers(self) -> Signals:
        """The signals that an item in none of the tiers can reach."""
        return self._most(_TIER_SHARES[0])._replace(names=0)

    def tiers(self) -> list[Tier]:
        """Return the kinds of match to ask the store for. They must cover what `match` rewards."""
        known = self.query.known
        weights = tuple((word.condition, word.weight) for word in known)
        reachable = sum(word.weight for word in known)
        names = [word.condition for word in known if word.is_name]

        tiers = []
        for least, most in zip(_TIER_SHARES, [*_TIER_SHARES[1:], 1], strict=True):
            if least <= reachable:
                tiers.append(Tier(Covers(weights, least), self._most(most)))
        if names:
            tiers.append(Tier(any_of(names), self._most(_TIER_SHARES[0])))
        # A film has nearly any words somewhere, so it is proposed by their order.
        pairs = pairs_said(self.query.text)[:MOST_WORDS] if self._kind != "text" else []
        if pairs:
            in_order = tuple((has(pair), 1 / len(pairs)) for pair in pairs)
            tiers.append(Tier(Covers(in_order, _TIER_SHARES[1]), self._most(1)))
        for grade, condition in self._identifiers.conditions().items():
            tiers.append(Tier(condition, self._most(1), grade))
        return tiers

    def _most(self, share: float) -> Signals:
        known = self.query.known
        share = min(share, sum(word.weight for word in known))
        return Signals(
            coverage=share,
            whole=wholeness(share, len(self.query.words)),
            tagged=taggedness(share),
            order=share,
            names=min(share, sum(word.weight for word in known if word.is_name)),
            mention=share,
            quote=share**2,
        )

    def match(self, item: Item, texts: Sequence[Text]) -> Match:
        """Find the query in some or all of an item's texts."""
        texts = [text for text in texts if not self._is_a_mere_quantity(text)]
        telling = [text for text in texts if self._credits_in(text) or text.field.is_incidental]
        by_words = self._match_words(tuple(telling))
        identified = self._identifiers.find(item, texts)
        shown = {text: {self.query.text: 1.0} for text in identified.texts}
        for text, credits in by_words.found.items():
            shown[text] = shown.get(text, {}) | credits
        return Match(by_words.signals, identified.grade, shown, by_words.start)

    def _match_words_anew(self, texts: Sequence[Text]) -> Match:
        found = {text: credits for text in texts if (credits := self._credits_in(text))}
        described = {text: found[text] for text in found if not text.field.is_incidental}
        tags = {text: found[text] for text in found if self._is_a_tag(text)}
        mention = self._best_mention(texts, found)

        coverage = self._share(described)
        order = max(map(self._order_in, described), default=0)
        # A sentence that the item has word for word is a quotation, and no mere description.
        stop_words = 0 if order == 1 else self._stop_words
        with_mention = described | mention.found
        signals = Signals(
            coverage=coverage,
            whole=wholeness(coverage, len(self.query.words), stop_words),
            tagged=taggedness(self._share(tags)),
            order=coverage * order,
            names=self._share_of_names(with_mention),
            mention=self._share(with_mention) - coverage,
            quote=(self._share(mention.found) * mention.order) ** 2,
        )
        # Words that the item is found by anyway say nothing about a moment.
        is_by_mention = signals.mention > 0 or signals.quote > signals.order**2
        start = next(iter(mention.found)).start if is_by_mention else None
        return Match(signals, Grade.NONE, with_mention, start)

    def _is_a_mere_quantity(self, text: Text) -> bool:
        """Tell whether a text is a small number that the query does not ask for.

        A stock of 501 does not match "levis 501", but it matches "stock 501".
        """
        if not _QUANTITY.fullmatch(text.text) or is_year(text.text):
            return False
        if text.is_column and spaced(text.origin) in spaced(self.query.text):
            return False
        if text.is_column and len(text.text) < _DIGITS_OF_A_LONG_QUANTITY:
            return True
        is_numbered = text.is_column or text.origin in ("key", "name")
        return is_numbered and self.query.in_order != [text.text]

    def _credits_in_anew(self, text: Text) -> Credits:
        words = words_in(text.text)
        forms = words & self._credits_by_form.keys()
        if self._is_half_a_name(text):  # It has no English endings: Alpes is no form of Alps.
            inflected = {form for form in forms if form.isascii() and form.isalpha()}
            forms -= inflected - self._weights.keys()
        by_forms = [self._credits_by_form[form] for form in forms]
        return _best_credits([*by_forms, self.query.credits_by_phrases(words)])

    def _share(self, found: WordsFound) -> float:
        credits = _best_credits(found.values())
        return sum(self._weights[word] * credits[word] for word in self._weights if word in credits)

    def _order_in(self, text: Text) -> float:
        return self._order.share(words_in_order([text]))

    def _share_of_names(self, found: WordsFound) -> float:
        credits = _best_credits(found[text] for text in found if not self._is_half_a_name(text))
        return sum(self._weights[name] * credits.get(name, 0) for name in self._names)

    def _is_a_tag(self, text: Text) -> bool:
        if text.is_column:
            return len(text.text.split()) <= _MOST_WORDS_IN_A_TAG
        return text.field.is_name and not self._is_half_a_name(text)

    def _is_half_a_name(self, text: Text) -> bool:
        """A proper name such as a town's counts only in full: a new car is not New York."""
        return text.field.role is Role.PROPER_NAME and spaced(text.text) not in self._asked

    def _best_mention(self, texts: Sequence[Text], found: WordsFound) -> _Mention:
        """Choose among all that is written in the item, and the moments of what is said in it.

        A film has nearly any words somewhere, so those of different moments do not add up.
        """
        incidental = [text for text in texts if text.field.is_incidental]
        lines = tuple(text for text in incidental if text.start is None)
        passages = [text for text in incidental if text.start is not None]
        best = _Mention({}, 0)
        best_worth = 0.0
        for group in lines, *moments(passages):
            if any(text in found for text in group):
                mention = self._mention(group, found)
                worth = self._share(mention.found) + mention.order
                if worth > best_worth:
                    best = mention
                    best_worth = worth
        return best

    def _mention(self, group: Sequence[Text], found: WordsFound) -> _Mention:
        words = words_in_order(group)
        misheard = self._order.misheard(words)
        in_group = {text: found[text] for text in group if text in found}
        guessed = {word: _CREDIT_IF_MISHEARD for word in misheard.values() if word in self._weights}
        first = next(iter(in_group))
        in_group[first] = guessed | in_group[first]
        return _Mention(in_group, self._order.share([misheard.get(word, word) for word in words]))


def _best_credits(several: Iterable[Credits]) -> Credits:
    best: Credits = {}
    for credits in several:
        for word, credit in credits.items():
            best[word] = max(credit, best.get(word, 0))
    return best
