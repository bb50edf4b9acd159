"""The words around a scene that say nothing about it, such as "show me photos of"."""

from collections.abc import Collection
from functools import lru_cache

from hxman.search.parsing.grammar import Phrases, found_by, phrases
from hxman.search.parsing.tokens import Tokens

_REQUEST_WORDS = (
    "show me|show us|show all|show my|show the|find|find me|search for|look for|look up"
    "|looking for|i'm looking for|i am looking for|give me|get me|i want|i want to see|i need"
    "|i'd like|i'd like to see|i would like|i would like to see|let me see|let's see|pull up"
    "|bring up|can you|could you|can i see|do i have|do we have"
    "|do you have|are there|is there|where is|where are|where's|please|everything|anything"
    "|the one where|the one with|the ones where|the ones with|what happened|请|找|搜|显示"
    "|我想看|我想看看|我想找|我要看|我要找|我想要|想看|给我看|给我看看|给我找|帮我|帮我找|帮我找找"
    "|帮我找一下|请帮我|找一下|找找|找出|查找|搜索|搜一下|看看|看一下|有没有|所有|全部|一些|那些|关于"
)
_PICTURE_WORDS = (
    "photo|photos|picture|pictures|pic|pics|pix|image|images|photograph|photographs|snaps"
    "|snapshot|snapshots|shots|scans|memories|photos and videos|pictures and videos"
    "|videos and photos|photos or videos|照片和视频|照片|图片|相片|图像|的合照|的合影|老照片"
)
_BEFORE_PICTURES = (
    "show|find|search|list|display|get|see|all|all of|any|some|every|a|an|the|my|our|those|these"
    "|that|only|old|看|有|我的|我们的|一张|几张|那张|的"
)
_TAKING = (
    "taken|shot|made|filmed|recorded|captured|photographed|dated|i took|we took|i shot|i made"
    "|i recorded|i filmed|that i took|that we took|that were taken|that was taken"
    "|拍|拍的|拍摄|拍摄的|照的|录的"
)
_AFTER_PICTURES = (
    "of|from|with|showing|featuring|containing|that show|that shows|that have|that has|about|where"
    "|at|during"
)
_SAYING = (
    "about|mentioning|that mentions|saying|that says|talking about|where i talk about|where i say"
    "|where i mention|where someone says|where someone talks about|in which i talk about|on"
    "|关于|提到|说到|讲"
)
_BEFORE_A_CONSTRAINT = (
    "in|from|of|at|on|during|around|near|to|with|using|back in|sometime in|over|the|a|an|my|our"
    "|all|only|any|my old|when we were|when i was|while we were|we were|visiting|,|("
    "|circa|earlier|somewhere|stuff|things|time in|the one|the ones|those"
    "|在|于|去|到|从|用|我在|我们在|我去|我们去|拍于|摄于|拍摄于|的|一段|那段"
)
_AFTER_A_CONSTRAINT = "'s|,|)|only|的|时|时候|的时候|期间|那天|那年|假期|玩|玩的|里|里的"
_CLOSING_WORDS = ",|.|?|!|please|吗|呢|吧|在哪|在哪里|在哪儿|有哪些"

_OPENING = phrases(_REQUEST_WORDS)
_NOUN_FOR_PICTURES = phrases(_PICTURE_WORDS)
_DETERMINER = phrases(_BEFORE_PICTURES)
_LINK_AFTER_PICTURES = phrases(_AFTER_PICTURES, _TAKING)
_LINK_AFTER_A_KIND = phrases(_AFTER_PICTURES, _SAYING)
_LEAD_IN = phrases(_BEFORE_A_CONSTRAINT, _TAKING)
_TRAILER = phrases(_AFTER_A_CONSTRAINT, _TAKING)
_OWNER = phrases("the|my|our|all|all of|我的|我们的")
_LOOSE_START = phrases("and|but|with|of|,|-|:|有|的|和|跟|与")
_LOOSE_END = phrases("and|but|with|'s|-|的|所有|全部|那天|时|的时候|期间", _TAKING, _CLOSING_WORDS)
_CLOSING = phrases(_CLOSING_WORDS)
_TAIL = phrases("in it|in them")
_MAKES_PICTURES_A_THING = phrases(
    "a|an|the|his|her|their|some|for|of|at|with|and|take|takes|taking|took|taken|hang|hanging"
    "|framed|draws|drawing|painting|holding|snapping|看|拍|一张|挂"
)
"""After these, the picture is in the scene, as in "a man takes a picture"."""
_CHINESE_FILLER = phrases(
    _REQUEST_WORDS,
    _PICTURE_WORDS,
    _TAKING,
    _BEFORE_A_CONSTRAINT,
    _AFTER_A_CONSTRAINT,
    _CLOSING_WORDS,
)
_BESIDE_A_CHINESE_NAME = phrases("年|月|日|号|天|节|旅游|旅行|出差|以外|之外|视频|不要|没有|除了")

_EVERYTHING = phrases("photos|pictures|pics|images|photographs|everything|照片|图片|相片|所有|全部")
_OLD = phrases("old|老")

_NO_FILLER = range(0)
_MOST_WORDS_OF_A_NAME = 3
"""Before so few words, "the" is filler. A longer text is a sentence, and stays as it is."""


@lru_cache(maxsize=8)  # Each reader asks for it.
def content_positions(tokens: Tokens) -> list[int]:
    """Return the positions of the content words, filler aside."""
    return [at for at in scene_positions(tokens, [], []) if tokens[at].is_content]


def asks_for_everything(tokens: Tokens) -> bool:
    """Tell "all my photos" from other filler, such as "scans" and "old photos", that says more."""
    is_all_filler = not any(tokens[at].word.isalnum() for at in scene_positions(tokens, [], []))
    return is_all_filler and bool(found_by(_EVERYTHING, tokens)) and not found_by(_OLD, tokens)


def is_chinese_content(tokens: Tokens, position: int) -> bool:
    """Tell whether a token is a Chinese character that may belong to the word beside it."""
    token = tokens[position]
    if not (token.is_chinese and token.is_content):
        return False
    tables = _CHINESE_FILLER, _BESIDE_A_CHINESE_NAME
    return not any(table.covers(tokens, position) for table in tables)


def with_its_links(tokens: Tokens, span: range) -> range:
    """Widen a constraint's span by the words that tie it in, as in "taken in" and 拍的."""
    return range(_start_of(_LEAD_IN, tokens, span.start), _stop_of(_TRAILER, tokens, span.stop))


def scene_positions(
    tokens: Tokens, constraints: Collection[range], kinds: Collection[range]
) -> list[int]:
    """Return what is left of a query without these spans, and without its filler."""
    gone = {at for span in constraints for at in with_its_links(tokens, span)}
    for span in kinds:
        gone.update(_LINK_AFTER_A_KIND.after(tokens, span.stop))
    gone.update(range(_stop_of(_OPENING, tokens, 0)))
    for _, span in found_by(_NOUN_FOR_PICTURES, tokens):
        gone.update(_as_filler(tokens, span, gone))

    left = [at for at in range(len(tokens)) if at not in gone]
    if gone:
        left = _trimmed(tokens, left, _LOOSE_START, _LOOSE_END)
    if tokens.count_words(left) <= _MOST_WORDS_OF_A_NAME and not tokens.is_a_sentence(left):
        left = _trimmed(tokens, left, _OWNER, _TAIL if gone else None)
    return left


def _as_filler(tokens: Tokens, noun: range, gone: set[int]) -> range:
    """Return a word such as "photos" with its links, or nothing if it belongs to the scene."""
    start = _start_of(_DETERMINER, tokens, noun.start)
    stop = _stop_of(_LINK_AFTER_PICTURES, tokens, noun.stop)
    is_a_plural = tokens[noun.stop - 1].word.endswith("s")
    is_a_modifier = tokens[noun.stop].is_content and stop == noun.stop and noun.stop not in gone

    opens_the_query = gone.issuperset(range(start))
    if opens_the_query:  # It is filler in "my photos of Emma", but not in "photo frame".
        return _NO_FILLER if is_a_modifier and not is_a_plural else range(start, stop)

    before = [at for at in range(noun.start) if at not in gone]
    if is_a_modifier or _is_a_thing(tokens, noun, gone) or tokens.is_a_sentence(before):
        return _NO_FILLER  # As in "wooden picture frame" and "a woman takes a picture".

    has_an_article = any(tokens[at].word in ("a", "an") for at in before)
    closes_the_query = gone.issuperset(range(stop, _start_of(_CLOSING, tokens, len(tokens))))
    if closes_the_query:  # It is filler in "lake trip photo", but not in "a family picture".
        return range(noun.start, stop) if is_a_plural or not has_an_article else _NO_FILLER

    # In the middle, it is filler only as in "wedding photos with Emma".
    follows_a_name = tokens.count_words(before) <= _MOST_WORDS_OF_A_NAME and not has_an_article
    return noun if is_a_plural and follows_a_name else _NO_FILLER


def _is_a_thing(tokens: Tokens, noun: range, gone: set[int]) -> bool:
    """Tell whether the word before a noun puts it in the scene, as in "kids taking photos"."""
    return noun.start - 1 not in gone and bool(_MAKES_PICTURES_A_THING.before(tokens, noun.start))


def _trimmed(
    tokens: Tokens, left: list[int], at_start: Phrases[bool], at_end: Phrases[bool] | None
) -> list[int]:
    while left and (span := at_start.after(tokens, left[0])):
        left = [at for at in left if at not in span]
    while left and at_end and (span := at_end.before(tokens, left[-1] + 1)):
        left = [at for at in left if at not in span]
    return left


def _start_of(table: Phrases[bool], tokens: Tokens, stop: int) -> int:
    """Return where the run of a table's phrases begins that ends at a position."""
    while span := table.before(tokens, stop):
        stop = span.start
    return stop


def _stop_of(table: Phrases[bool], tokens: Tokens, start: int) -> int:
    while span := table.after(tokens, start):
        start = span.stop
    return start
