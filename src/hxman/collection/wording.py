"""How well an item's words answer a query's: from 0, for not at all, to 1.

A partial match of common words counts for little. A whole match, or a rare name, wins outright.
docs/design.md says how the numbers here were chosen.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, pairwise

from hxman.items import Kind
from hxman.terms.conditions import Condition, Covers, has
from hxman.terms.describing import Text, of_kind, of_whole_text, of_word
from hxman.terms.words import has_digit, spaced, spellings, words_in

PARTIAL, NAMED, WHOLE, EXACT = 0.13, 0.55, 0.75, 1.0
"""The most that each kind of match gives."""
_NAMED_FROM, _NAMED_TO = 0.25, 0.45
_RARE, _RARE_SHARE = 10, 0.01
_MOST_WORDS = 64
_NEARLY = 0.999
_SUFFIX = re.compile(r"(?<=\w)\.(jpe?g|png|webp|avif|hei[cf]|tiff?|gif|bmp|jxl|psd|dng)\b", re.I)
# A straight quote that is no inch mark, or a pair of curly ones.
_QUOTED = re.compile(r'(?<![0-9A-Za-z])"([^"\s][^"]*)"(?![0-9A-Za-z])|[“„«]([^“”»]+)[”“»]')
_YEAR = re.compile(r"(19|20)\d\d")


class Wording:
    def __init__(
        self, query: str, kind: Kind, count: Callable[[Sequence[Condition]], list[int]]
    ) -> None:
        query, self._kind = _SUFFIX.sub("", query), kind
        quoted = [phrase for found in _QUOTED.findall(query) if (phrase := "".join(found))]
        self._whole, self._phrases = spaced(query), [p for p in map(spaced, quoted) if p.strip()]
        spelled = [list(islice(spellings(text), _MOST_WORDS)) for text in (query, " ".join(quoted))]
        words = list(
            {w for chunks in spelled for ways in chunks for way in ways for w in way[:_MOST_WORDS]}
        )
        self._total, *counts = count([has(of_kind(kind)), *(has(of_word(kind, w)) for w in words)])
        self._counts = dict(zip(words, counts, strict=True))
        asked, self._required = ([w for ways in c for w in self._chosen(ways)] for c in spelled)
        weights = {word: self._weight(word) for word in asked[:_MOST_WORDS]}
        self._weights = {
            w: own / sum(weights.values()) for w, own in weights.items() if self._counts[w]
        }
        few = max(_RARE, _RARE_SHARE * self._total)
        self._rare = {word for word in self._weights if self._counts[word] <= few}
        self._codes = {
            w for w in self._rare if has_digit(w) and len(w) > 3 and not _YEAR.fullmatch(w)
        }

    def required(self) -> list[Condition]:
        """What a store can tell of the phrases in quotes."""
        return [has(of_word(self._kind, word)) for word in self._required[:_MOST_WORDS]]

    def has_phrases(self, texts: Sequence[Text]) -> bool:
        own = [spaced(text.text) for text in texts] if self._phrases else []
        return all(any(phrase in text for text in own) for phrase in self._phrases)

    def tiers(self) -> list[Condition]:
        """Ever better matches. The nearest items of each are worth a look."""
        weights = tuple((of_word(self._kind, word), own) for word, own in self._weights.items())
        most, least = sum(self._weights.values()), min(self._weights.values(), default=0)
        steps = sorted({max(step, least * _NEARLY) for step in (_NAMED_FROM, 0.6, _NEARLY)})
        tiers: list[Condition] = [Covers(weights, step) for step in steps if step <= most]
        outright = [of_word(self._kind, code) for code in self._codes]
        outright += [of_whole_text(self._kind, self._whole)] * (most >= _NEARLY)
        return tiers + [has(*outright)] * bool(outright)

    def found_in(self, texts: Sequence[Text]) -> dict[Text, set[str]]:
        """The query's words in each text that has any."""
        each = ((text, words_in(text.text) & self._weights.keys()) for text in texts)
        return {text: words for text, words in each if words} if self._weights else {}

    def strength(self, found: dict[Text, set[str]]) -> float:
        words = {word for own in found.values() for word in own}
        if (share := self._share(words)) >= _NEARLY:
            return EXACT if any(spaced(text.text) == self._whole for text in found) else WHOLE
        names = {word for text, own in found.items() if text.is_name for word in own & self._rare}
        named = (
            1
            if words & self._codes
            else (self._share(names) - _NAMED_FROM) / (_NAMED_TO - _NAMED_FROM)
        )
        return PARTIAL * share**2 + NAMED * min(max(named, 0), 1) ** 2

    def _share(self, words: Iterable[str]) -> float:
        return math.fsum(map(self._weights.__getitem__, words))

    def _chosen(self, ways: list[list[str]]) -> list[str]:
        """The largest pieces that the collection knows."""
        ways = [way[:_MOST_WORDS] for way in ways]
        for way, finer in pairwise(ways):
            known = min(map(self._counts.__getitem__, way))
            if known and (has_digit(way[0]) or known >= min(map(self._counts.__getitem__, finer))):
                return way
        return ways[-1]

    def _weight(self, word: str) -> float:
        count = self._counts[word]
        rarity = math.log(1 + (max(self._total - count, 0) + 0.5) / (count + 0.5))
        # In any language, a short word that no item has is most likely a mere "of" or "the".
        is_slight = not count and word.isascii() and word.isalpha()
        return rarity * (min(max(len(word) - 2, 0.5) / 4, 1) if is_slight else 1)
