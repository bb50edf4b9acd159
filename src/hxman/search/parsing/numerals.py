"""Numbers as people type them: in digits, in English words and in Chinese characters."""

import re
from collections.abc import Iterator
from operator import add

from hxman.search.parsing.grammar import Patterns, Phrases, matches
from hxman.search.parsing.tokens import Tokens

_UNITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_BELOW_A_HUNDRED = Patterns[int](
    {"{unit}": int, "{teen}": int, "{tens}": int, "{tens} -? {unit}": add},
    unit=Phrases({word: number for number, word in enumerate(_UNITS.split(), 1)}),
    teen=Phrases({word: number for number, word in enumerate(_TEENS.split(), 10)}),
    tens=Phrases({word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}),
)


def _with_multiples(smaller: Patterns[int], word: str, power: int) -> Patterns[int]:
    """Extend a rule for numbers by the multiples of a power of ten, such as "hundred"."""
    return Patterns[int](
        {
            "{smaller}": int,
            f"a {word}": lambda: power,
            f"a {word} and? {{smaller}}": lambda rest: power + rest,
            f"{{smaller}} {word}": lambda count: count * power,
            f"{{smaller}} {word} and? {{smaller}}": lambda count, rest: count * power + rest,
        },
        smaller=smaller,
    )


_IN_ENGLISH = _with_multiples(_with_multiples(_BELOW_A_HUNDRED, "hundred", 100), "thousand", 1000)

_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")}
_CHINESE_DIGITS |= {"〇": 0, "两": 2}
_CHINESE_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
_POWERS_BESIDE_DIGITS = "百", "千", "万"
"""People write 1万5. But the 十 of 2019十月 begins a month."""
_SEVERAL = "几"
"""It makes a number vague, as in 几百 and 十几."""
_CHINESE_YEAR = re.compile("(一九|二[〇零])..|.[〇零]")
"""Only a year or a decade is written digit by digit, as 二〇一九 and 九〇 are."""

_MOST_DIGITS = 9
"""A longer number is a code."""
_AMOUNT = re.compile(r"(?P<whole>\d{1,3}(?:,\d{3})+|\d{1,9})(?:[.,](?P<cents>\d\d?))?(?![.,]?\d)")


class _AnyWholeNumber:
    """The rule for 12, "twelve" or 十二."""

    def read(self, tokens: Tokens) -> Iterator[tuple[int, range]]:
        """Yield the numbers in a query."""
        for at, word in enumerate(tokens.words):
            if _is_in_digits(word):
                yield int(word), range(at, at + 1)
        yield from _english_numbers(tokens)
        yield from _chinese_numbers(tokens)


_WHOLE_NUMBER = _AnyWholeNumber()


class WholeNumber:
    """The rule for the whole numbers within a range."""

    def __init__(self, allowed: range) -> None:
        self._allowed = allowed

    def read(self, tokens: Tokens) -> Iterator[tuple[int, range]]:
        """Yield the numbers in a query that are in the range."""
        return (found for found in matches(_WHOLE_NUMBER, tokens) if found[0] in self._allowed)


class DecimalNumber:
    """The rule for any whole number, and for 1,249.50 or 29,90."""

    def read(self, tokens: Tokens) -> Iterator[tuple[float, range]]:
        """Yield the numbers in a query."""
        for number, span in matches(_WHOLE_NUMBER, tokens):
            found = _AMOUNT.match(tokens.text, tokens[span.start].start)
            if found and len(span) == 1:
                stop = sum(tokens[at].start < found.end() for at in range(len(tokens)))
                amount = float(f"{found['whole'].replace(',', '')}.{found['cents'] or 0}")
                yield amount, range(span.start, stop)
            else:
                yield number, span


def _is_in_digits(word: str) -> bool:
    return word.isdecimal() and len(word) <= _MOST_DIGITS


def _english_numbers(tokens: Tokens) -> Iterator[tuple[int, range]]:
    """Yield the numbers in words, but not the end of a longer one: the five of "twenty five"."""
    found = matches(_IN_ENGLISH, tokens)
    for number, span in found:
        if not any(other.start < span.start and span.stop <= other.stop for _, other in found):
            yield number, span


def _chinese_numbers(tokens: Tokens) -> Iterator[tuple[int, range]]:
    """Yield the value of each whole run of numerals, if it has an exact one."""
    if tokens.text.isascii():
        return
    runs: list[range] = []
    for at in range(len(tokens)):
        if _is_a_chinese_numeral(tokens, at):
            continues = runs and runs[-1].stop == at and not tokens.follows_a_space(at)
            runs.append(range(runs.pop().start if continues else at, at + 1))
    for run in runs:
        if (number := _chinese_value(tokens.words[run.start : run.stop])) is not None:
            yield number, run


def _is_a_chinese_numeral(tokens: Tokens, at: int) -> bool:
    word = tokens[at].word
    if _is_in_digits(word):
        return any(tokens[beside].word in _POWERS_BESIDE_DIGITS for beside in (at - 1, at + 1))
    return word in _CHINESE_DIGITS or word in _CHINESE_POWERS or word == _SEVERAL


def _chinese_value(numerals: tuple[str, ...]) -> int | None:
    """Return the value of some numerals, or None if they are vague, as 两三 (two or three) is."""
    if _SEVERAL in numerals:
        return None
    if _CHINESE_DIGITS.keys() >= set(numerals) and _CHINESE_YEAR.fullmatch("".join(numerals)):
        return int("".join(str(_CHINESE_DIGITS[numeral]) for numeral in numerals))

    total = 0
    digit = 0
    last_place = 1  # What a closing digit counts: tens in 一百五, and ones in 一百零五.
    for numeral in numerals:
        if power := _CHINESE_POWERS.get(numeral):
            if numeral == "万":  # It multiplies all before it, as in 十二万.
                total = (total + digit or 1) * power
            else:
                total += (digit or 1) * power
            digit = 0
            last_place = power // 10
        elif digit:
            return None
        else:
            digit = _CHINESE_DIGITS[numeral] if numeral in _CHINESE_DIGITS else int(numeral)
            if not 0 < digit < 10:
                last_place = 1
    return total + digit * last_place
