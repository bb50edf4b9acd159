"""A query as a row of tokens: words, numbers, marks and single Chinese characters."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import regex

from hxman.schema.dictionary import is_common_word
from hxman.schema.word_forms import simplified
from hxman.schema.words import POSSESSIVE, QUOTED, folded
from hxman.util.text import STOP_WORDS

_TOKEN = regex.compile(rf"{POSSESSIVE.pattern}|[^\W\d_\p{{Han}}]+|\d+|\S")
_PIECE = r"[^\W_\p{Han}]+"
_CHUNK = regex.compile(rf"{_PIECE}(?:(?!{POSSESSIVE.pattern})[-_./'’+&#:]{_PIECE})*")
"""What holds together, as t-shirt and IMG_2019.jpg do."""
_IS_HAN = regex.compile(r"\p{Han}")
_PLAIN_MARKS = str.maketrans("’–—−〜。、", "'---~.,")
_LINKS = """about where when near around during without outside under over since before after except
excluding no not nor between"""
_FUNCTION_WORDS = STOP_WORDS.union(_LINKS.split())
_AUXILIARIES = {"is", "are", "was", "were", "has", "have", "had", "been"}
_MOST_WORDS_OF_A_PHRASE = 5
_MOST_WORDS_BEFORE_A_STOP = 2
"""So few words are no sentence even with a capital and a full stop, which dictation adds."""
_CHARACTERS_IN_A_WORD = 2
"""Most Chinese words have two."""


class Token(NamedTuple):
    """One token, and where it was typed."""

    word: str
    """It is folded, and in the simplified script."""
    start: int
    stop: int

    @property
    def is_chinese(self) -> bool:
        """Whether it is a Chinese character."""
        return bool(_IS_HAN.match(self.word))

    @property
    def is_content(self) -> bool:
        """Whether it is neither a mark nor a function word."""
        return self.word.isalnum() and self.word not in _FUNCTION_WORDS

    @property
    def is_everyday(self) -> bool:
        """Whether it is an English word with a meaning of its own, and no mere name."""
        return self.is_content and self.word.isascii() and is_common_word(self.word)


_NOTHING = Token("", 0, 0)


class Tokens:
    """The tokens of a query. A *span* is a range of their positions."""

    def __init__(self, text: str, literal: Iterable[str] = ()) -> None:
        self.text = text
        self._tokens = _tokens_in(text)
        self.words = tuple(token.word for token in self._tokens)
        self.quotes = [self._span_of(*found.span()) for found in QUOTED.finditer(text)]
        """The spans in quotes, with their marks."""
        self.literal = {at for words in literal for span in self._spans_with(words) for at in span}
        """The positions that the user has asked to be left alone."""
        self._protected = self.literal.union(*self.quotes)
        chunks = [self._span_of(*found.span()) for found in _CHUNK.finditer(text)]
        self._within_chunks = {at for chunk in chunks for at in chunk[1:]}

    def __len__(self) -> int:
        return len(self._tokens)

    def __getitem__(self, position: int) -> Token:
        """Return a token, or an empty one for a position beyond either end."""
        return self._tokens[position] if 0 <= position < len(self._tokens) else _NOTHING

    def is_edge(self, position: int) -> bool:
        """Tell whether the query can be cut before a token, without breaking up a chunk."""
        return position not in self._within_chunks

    def is_free(self, span: range) -> bool:
        """Tell whether a span may be taken out of the query."""
        is_whole = self.is_edge(span.start) and self.is_edge(span.stop)
        return is_whole and self._protected.isdisjoint(span)

    def follows_a_space(self, position: int) -> bool:
        """Tell whether a token has a space before it, or is the first."""
        return position == 0 or self[position - 1].stop < self[position].start

    def typed(self, span: range) -> str:
        """Return a span as it was typed."""
        return self.text[self[span.start].start : self[span.stop - 1].stop] if span else ""

    def joined(self, positions: Iterable[int]) -> str:
        """Return some of the tokens as they were typed, with a space for each gap."""
        runs: list[range] = []
        for position in sorted(positions):
            start = runs.pop().start if runs and runs[-1].stop == position else position
            runs.append(range(start, position + 1))
        return " ".join(map(self.typed, runs))

    def count_words(self, positions: Iterable[int]) -> float:
        """Count the content words among some tokens."""
        content = [self[at] for at in positions if self[at].is_content and self.is_edge(at)]
        return sum(1 / _CHARACTERS_IN_A_WORD if token.is_chinese else 1 for token in content)

    def is_a_sentence(self, positions: Collection[int]) -> bool:
        """Tell whether some tokens describe a picture in full, as a caption does."""
        has_a_verb = any(self[at].word in _AUXILIARIES for at in positions)
        is_punctuated = self.text[0].isupper() and self.text.endswith(".")
        most = _MOST_WORDS_BEFORE_A_STOP if is_punctuated else _MOST_WORDS_OF_A_PHRASE
        return has_a_verb or self.count_words(positions) > most

    def _span_of(self, first_character: int, after_the_last: int) -> range:
        start = sum(token.stop <= first_character for token in self._tokens)
        return range(start, sum(token.start < after_the_last for token in self._tokens))

    def _spans_with(self, text: str) -> Iterator[range]:
        words = tuple(token.word for token in _tokens_in(text))
        for start in range(len(self)):
            if self.words[start : start + len(words)] == words:
                yield range(start, start + len(words))


def words_of_entry(entry: str) -> tuple[str, ...]:
    """Split an entry of a table. It is folded and simplified already, so it needs no converter."""
    return tuple(_TOKEN.findall(entry)) if entry != "'s" else (entry,)


def _tokens_in(text: str) -> list[Token]:
    simple = simplified(text)
    if len(simple) != len(text):
        simple = text
    return [
        Token(folded(found[0]).translate(_PLAIN_MARKS), *found.span())
        for found in _TOKEN.finditer(simple)
    ]
