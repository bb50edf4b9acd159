"""Which of the possible readings of a query are meant."""

from collections.abc import Iterable
from dataclasses import replace

from hxman.schema.conditions import EVERYTHING, Not, any_of
from hxman.schema.filters import DATED
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.filler import is_chinese_content, scene_positions, with_its_links
from hxman.search.parsing.grammar import found_by, phrases
from hxman.search.parsing.tokens import Tokens

_BEFORE_A_TOPIC = phrases("about|mentioning|mentions|saying|says|called|named|titled|关于|提到")
"""A memo about Paris was not recorded there."""
_BEFORE_A_THING = phrases("a|an|his|her|their|一个|一部|一台")
_OF_TAKING = phrases("taken with a|taken with an|taken on a|taken on an|shot on a|shot on an")
_JOURNEY = phrases("trip|trips|holiday|holidays|vacation|visit|travels|旅游|旅行|出差|度假")
_OR = phrases("or|and|&|和|或|或者|跟|与")

_MOST_WORDS_BESIDE_A_DOUBT = 3
"""In a longer text, "in the fall" describes the picture."""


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
    """Return the positions of the scene's content words. Any photo from Rome is of the trip."""
    scene = [at for at in scene_beside(tokens, constraints) if tokens[at].is_content]
    has_a_place = any(constraint.kind == "place" for constraint in constraints)
    journeys = {at for _, span in found_by(_JOURNEY, tokens) for at in span}
    return [] if has_a_place and journeys.issuperset(scene) else scene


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
    span = found.span
    has_words_before = any(at < span.start for at in scene)
    has_words_after = any(at >= span.stop for at in scene)
    if _BEFORE_A_TOPIC.before(tokens, span.start) and found.kind != "kind":
        return False
    is_a_thing = has_words_before and _BEFORE_A_THING.before(tokens, span.start)
    if is_a_thing and not _OF_TAKING.before(tokens, span.start):  # A man with an iPhone.
        return False
    # A sentence may begin or end with a date or a place, and only begin with a kind.
    is_inside = has_words_before and (has_words_after or found.kind == "kind")
    if is_inside and tokens.is_a_sentence(scene) and found.kind != "price":
        return False
    if found.is_doubtful and not _is_set_apart(tokens, contents, found, scene):
        return False
    if contents.count(found.condition):
        return True
    if found.literally and contents.count(found.literally):
        return len(span) > 1  # One word does better as a word: a puzzle of 2000 pieces.
    return not found.is_doubtful


def _is_set_apart(tokens: Tokens, contents: Contents, found: Constraint, scene: list[int]) -> bool:
    """Tell "Emma at Christmas" from a Christmas tree, a hot spring and a roast turkey."""
    span = found.span
    if not scene:
        return True
    if tokens.count_words(scene) > _MOST_WORDS_BESIDE_A_DOUBT:
        return False
    if span.stop in scene and tokens[span.stop].is_everyday:
        return False
    previous = tokens[span.start - 1]
    if tokens[span.start].is_everyday and span.start - 1 in scene and previous.is_everyday:
        return False
    if found.kind == "place":
        return previous.word != "the"  # A dog in the bath.
    if contents.count(found.condition, contents.with_words(tokens.joined(scene))):
        return True
    if is_chinese_content(tokens, span.stop) and not tokens.follows_a_space(span.stop):
        return False
    return contents.count(Not(DATED)) <= contents.count(EVERYTHING) / 2


def _are_alternatives(tokens: Tokens, first: Constraint, second: Constraint) -> bool:
    joint = _OR.after(tokens, first.span.stop)
    are_joined = bool(joint) and joint.stop >= with_its_links(tokens, second.span).start
    return are_joined and first.kind == second.kind != "price"


def _either(first: Constraint, second: Constraint) -> Constraint:
    return replace(
        first,
        span=range(first.span.start, second.span.stop),
        value=f"{first.value}, {second.value}",
        condition=any_of([first.condition, second.condition]),
        literally=any_of(filter(None, [first.literally, second.literally])),
        names=first.names + second.names,
        find=None,
    )
