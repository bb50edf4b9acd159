"""Which of the possible readings of a query are meant."""

from collections.abc import Iterable
from dataclasses import replace

from hxman.schema.conditions import EVERYTHING, Not, any_of
from hxman.schema.filters import DATED
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.filler import is_chinese_content, scene_positions, with_its_links
from hxman.search.parsing.grammar import phrases
from hxman.search.parsing.tokens import Tokens

_BEFORE_A_TOPIC = phrases("about|mentioning|mentions|saying|says|called|named|titled|关于|提到")
"""What follows these is a topic: a memo about Paris was not recorded there."""
_BEFORE_A_THING = phrases("a|an|his|her|their|一个|一部|一台")
_BEFORE_A_CAMERA = phrases("taken with a|taken with an|taken on a|taken on an|shot on a|shot on an")
_JOURNEY = phrases("trip|trips|holiday|holidays|vacation|visit|travels|旅游|旅行|出差|度假")
_PART_OF_A_PLACE = phrases(
    "north|south|east|west|northern|southern|eastern|western|central|centre|center|downtown",
    "northeast|northwest|southeast|southwest|北部|南部|东部|西部|中部|北方|南方|市中心",
)
_OR = phrases("or|and|&|和|或|或者|跟|与")

_MOST_WORDS_BESIDE_A_DOUBT = 3
"""Beside a longer scene, a doubtful reading such as "in the fall" describes the picture."""


def longest(constraints: Iterable[Constraint]) -> list[Constraint]:
    """Keep the longer of any two that overlap, or else the earlier. Return them as typed."""
    kept: list[Constraint] = []
    for constraint in sorted(constraints, key=lambda constraint: -len(constraint.span)):
        if all(set(constraint.span).isdisjoint(other.span) for other in kept):
            kept.append(constraint)
    return sorted(kept, key=lambda constraint: constraint.span.start)


def scene_beside(tokens: Tokens, constraints: Iterable[Constraint]) -> list[int]:
    """Return the positions that are neither in these constraints nor filler."""
    taken = [constraint for constraint in constraints if not constraint.stays_in_scene]
    kinds = [constraint.span for constraint in taken if constraint.kind == "kind"]
    return scene_positions(tokens, [constraint.span for constraint in taken], kinds)


def scene_words(tokens: Tokens, constraints: list[Constraint]) -> list[int]:
    """Return the positions of the scene's content words.

    A word for a journey is no scene beside a place, so "trip to Rome" lists all that is from Rome.
    Nor is a word for a part of it, as in "south of France".
    """
    scene = [at for at in scene_beside(tokens, constraints) if tokens[at].is_content]
    has_a_place = any(constraint.kind == "place" for constraint in constraints)
    are_of_the_place = all(
        _JOURNEY.covers(tokens, at) or _PART_OF_A_PLACE.covers(tokens, at) for at in scene
    )
    return [] if has_a_place and are_of_the_place else scene


def meant(tokens: Tokens, contents: Contents, constraints: list[Constraint]) -> list[Constraint]:
    """Leave out the readings whose words belong to the scene, and join those with "or"."""
    scene = scene_words(tokens, constraints)
    kept: list[Constraint] = []
    for constraint in constraints:
        if not _is_meant(tokens, contents, constraint, scene):
            continue
        if kept and _are_alternatives(tokens, kept[-1], constraint):
            constraint = _either(kept.pop(), constraint)
        kept.append(constraint)
    return kept


def _is_meant(tokens: Tokens, contents: Contents, found: Constraint, scene: list[int]) -> bool:
    if _is_a_topic(tokens, found) or _is_a_thing_in_the_scene(tokens, found, scene):
        return False
    if _is_inside_a_sentence(tokens, found, scene):
        return False
    if found.is_doubtful and not _is_set_apart(tokens, contents, found, scene):
        return False
    return _is_worth_a_filter(contents, found)


def _is_a_topic(tokens: Tokens, found: Constraint) -> bool:
    """Tell whether it is what an item speaks of, as in "voice memo about Paris"."""
    return found.kind != "kind" and bool(_BEFORE_A_TOPIC.before(tokens, found.span.start))


def _is_a_thing_in_the_scene(tokens: Tokens, found: Constraint, scene: list[int]) -> bool:
    """Tell "a man with an iphone" from "a man taken with an iphone"."""
    start = found.span.start
    has_words_before = any(at < start for at in scene)
    has_a_determiner = bool(_BEFORE_A_THING.before(tokens, start))
    return has_words_before and has_a_determiner and not _BEFORE_A_CAMERA.before(tokens, start)


def _is_inside_a_sentence(tokens: Tokens, found: Constraint, scene: list[int]) -> bool:
    """Tell whether it is a part of a caption, as in "a man in Paris is feeding the pigeons".

    A kind counts as a filter only at the start of a sentence. A price counts anywhere, and the
    others count at either end.
    """
    if found.kind == "price" or not tokens.is_a_sentence(scene):
        return False
    has_words_before = any(at < found.span.start for at in scene)
    has_words_after = any(at >= found.span.stop for at in scene)
    return has_words_before and (has_words_after or found.kind == "kind")


def _is_worth_a_filter(contents: Contents, found: Constraint) -> bool:
    """Tell whether filtering serves the user better than searching for the words does."""
    if contents.count(found.condition):
        return True
    if found.by_words and contents.count(found.by_words):
        # Only the words find something. A phrase such as "summer 2009" is still a filter, but a
        # single word is left to the ranking, as the 2000 of "puzzle 2000" is.
        is_a_single_word = len(found.span) == 1
        return not is_a_single_word
    # Nothing would pass. That is the right answer to "dog in 2009", but not to "dog in the fall".
    return not found.is_doubtful


def _is_set_apart(tokens: Tokens, contents: Contents, found: Constraint, scene: list[int]) -> bool:
    """Tell whether a doubtful reading is no part of the scene, as in "Emma at Christmas"."""
    span = found.span
    if not scene:
        return True
    if tokens.count_words(scene) > _MOST_WORDS_BESIDE_A_DOUBT or _is_a_compound(
        tokens, span, scene
    ):
        return False
    if found.kind == "place":
        return tokens[span.start - 1].word != "the"  # "A dog in the bath" is not in Bath.
    if contents.count(found.condition, contents.with_every_word(tokens.joined(scene))):
        return True  # An item of that time has the scene's words.
    return not _begins_a_chinese_word(tokens, span) and _is_mostly_dated(contents)


def _is_a_compound(tokens: Tokens, span: range, scene: list[int]) -> bool:
    """Tell whether an everyday word adjoins a span, as in "christmas tree" and "roast turkey"."""
    is_followed = span.stop in scene and tokens[span.stop].is_everyday
    is_preceded = span.start - 1 in scene and tokens[span.start - 1].is_everyday
    return is_followed or (is_preceded and tokens[span.start].is_everyday)


def _begins_a_chinese_word(tokens: Tokens, span: range) -> bool:
    """Tell whether a span is like the 圣诞 (Christmas) of 圣诞树 (Christmas tree)."""
    return is_chinese_content(tokens, span.stop) and not tokens.follows_a_space(span.stop)


def _is_mostly_dated(contents: Contents) -> bool:
    """Tell an archive from a shop, where "sandals for summer" does not ask for a date."""
    return contents.count(Not(DATED)) <= contents.count(EVERYTHING) / 2


def _are_alternatives(tokens: Tokens, first: Constraint, second: Constraint) -> bool:
    joint = _OR.after(tokens, first.span.stop)
    are_joined = bool(joint) and joint.stop >= with_its_links(tokens, second.span).start
    return are_joined and first.kind == second.kind != "price"


def _either(first: Constraint, second: Constraint) -> Constraint:
    """Join two readings into one that an item meets by either, as in "2018 or 2020"."""
    return replace(
        first,
        span=range(first.span.start, second.span.stop),
        value=first.value if first.value == second.value else f"{first.value}, {second.value}",
        condition=any_of([first.condition, second.condition]),
        by_words=any_of(filter(None, [first.by_words, second.by_words])),
        names=first.names + second.names,
        kinds=tuple(dict.fromkeys(first.kinds + second.kinds)),
    )
