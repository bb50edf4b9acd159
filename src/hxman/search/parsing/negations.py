"""Reads what an item must not have or show."""

from collections.abc import Iterator, Sequence

from hxman.schema.conditions import EVERYTHING, Condition, Not, all_of, any_of
from hxman.schema.dictionary import is_common_word, is_known_name
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.filler import content_positions, scene_positions, with_its_links
from hxman.search.parsing.grammar import Phrases, found_by, phrases
from hxman.search.parsing.tokens import Tokens

_CUES = phrases(
    "without|w/o|no|not|with no|except|except for|excluding|exclude|minus|other than|apart from",
    "not with|not of|not including|not showing|not made of|that are not|that aren't|and no|and not",
    "where there is no|where there are no|that have no|that has no|that don't have|that don't show",
    "but no|but not|but without|but with no|and without",
    "没有|不要|不要有|不含|不带|不是|不包括|不包含|除了|排除|去掉|但没有|但不要|但是没有|不在",
)
_CUES_FOR_PLACES = phrases("outside|outside of|away from|anywhere but")
_CUES_AFTER = phrases("以外|之外|除外")
_OF_A_SENTENCE = phrases("is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|a|the")
"""After these, "not" belongs to a verb, and "no" to a name."""
_VERBS = phrases("穿|戴|拿|看")
_DETERMINERS = phrases("a|an|the|any|my|our|in|at|on|from|任何")
_OR = phrases("or|nor|and|或|或者|和")
_TAILS = phrases("in it|in them|on it|in the picture|in the photo|in the background|around|please")
_NOBODY = Phrases({"with nobody|无人的|没人": "people"})
_ANYBODY = dict.fromkeys(["anyone", "anybody", "one"], "people")
_WAYS_TO_LACK = (
    "no {}",
    "not {}",
    "non {}",
    "without {}",
    "without a {}",
    "{} free",
    "无{}",
    "非{}",
    "不含{}",
)
"""An item that says one of these passes, although it has the negated word."""

_CHINESE_PREFIXES = phrases("非|无|不含")
_SUBSTANCES = phrases(
    "糖|蔗糖|乳糖|盐|油|奶|蛋|麸质|酒精|咖啡因|香精|防腐剂|硅油|氟|铅|皮革|真皮|皮质|牛皮|棉|纯棉",
    "羊毛|羽绒|真丝|塑料|金属|玻璃|乳胶|实木|袖|领|帽|盖",
)
"""Only these are negated by a prefix, since 非 and 无 begin many words: 非洲 is Africa."""
_FREE_OF_NOTHING = phrases(
    "free shipping|free delivery|free returns|free size|free gift|free sample|free kick|free throw",
    "free fall|free range|free climbing|free diving|free time|free style|duty free|duty-free",
    "tax free|tax-free|hands free|hands-free|set free|run free|break free|one free|for free",
)

_MOST_NEGATED_WORDS = 3
_MOST_WORDS_BEFORE = 4
"""After more words, a negation such as "with no shirt" is a part of the scene."""
_MOST_WORDS_AROUND = 2
"""The same limit for a text that goes on after the negation."""


class NegationReader:
    """Finds the negations in one query, whose other constraints are known."""

    def __init__(
        self, tokens: Tokens, contents: Contents, constraints: Sequence[Constraint]
    ) -> None:
        self._tokens = tokens
        self._contents = contents
        self._constraints = constraints
        self._spans = [constraint.span for constraint in constraints]
        self._taken = {at for span in self._spans for at in span}

    def constraints(self) -> Iterator[Constraint]:
        """Yield each negation. Its span covers any constraint that it negates."""
        tokens = self._tokens
        for constraint in self._constraints:
            if span := self._with_its_cue(constraint):
                meeting = any_of(filter(None, [constraint.condition, constraint.by_words]))
                yield Constraint(
                    "without", span, constraint.value, Not(meeting), kinds=constraint.kinds
                )
        for start in range(len(tokens)):
            if affixed := self._affixed_at(start):
                yield from self._unless_a_name(*affixed)
            elif self._is_minus(start):
                things = [self._chunk_at(start + 1)]
                yield from self._without(range(start, things[0].stop), things)
            elif cue := _CUES.after(tokens, start):
                yield from self._after_a_cue(cue)
        for word, span in found_by(_NOBODY, tokens):
            if self._is_in_a_short_query(span):
                lacking = Not(self._contents.with_every_word(word))
                whole = range(span.start, _TAILS.after(tokens, span.stop).stop)
                yield Constraint("without", whole, word, lacking, subtracted=(word,))

    def _affixed_at(self, start: int) -> tuple[range, range] | None:
        """Return a span such as "non-leather", "leather free" or 无糖, and what it negates."""
        tokens = self._tokens
        if prefix := _CHINESE_PREFIXES.after(tokens, start):
            thing = _SUBSTANCES.after(tokens, prefix.stop)
            return (range(start, thing.stop), thing) if thing else None

        has_a_hyphen = tokens[start + 1].word == "-" and not tokens.is_edge(start + 1)
        last = start + 2 if has_a_hyphen else start + 1
        if tokens[start].word == "non":
            negated = last
        elif tokens[last].word == "free" and (has_a_hyphen or self._may_be_lacking(start)):
            negated = start
        else:
            return None
        span = range(start, last + 1)
        is_an_idiom = _FREE_OF_NOTHING.covers(tokens, last)
        if is_an_idiom or not (tokens[negated].is_everyday and tokens.is_free(span)):
            return None
        return span, range(negated, negated + 1)

    def _may_be_lacking(self, position: int) -> bool:
        """Tell "leather free belt" from "horses running free" and "shoes free"."""
        word = self._tokens[position].word
        has_a_scene = bool(set(content_positions(self._tokens)) - {position, position + 1})
        if word.endswith("ing") or not has_a_scene:
            return False
        return self._contents.count(self._contents.with_every_word(word)) > 0

    def _unless_a_name(self, span: range, thing: range) -> Iterator[Constraint]:
        """Yield a negation, unless the items sought are called so, as a "non-stick pan" is."""
        tokens = self._tokens
        contents = self._contents
        scene = scene_positions(tokens, [span, *self._spans], [])
        words = tokens.joined(at for at in scene if tokens[at].is_content)
        sought = contents.with_every_word(words)
        if not contents.count(sought):  # With no wok at all, the non-stick pan is the next best.
            sought = EVERYTHING
        spellings = tokens.typed(span), "".join(tokens[at].word for at in span).replace("-", "")
        is_a_name = any(contents.any_says(spelling, sought) for spelling in spellings)
        if not is_a_name and not tokens.is_a_sentence(scene):
            yield from self._without(span, [thing])

    def _with_its_cue(self, constraint: Constraint) -> range | None:
        tokens = self._tokens
        span = constraint.span
        stop = _CUES_AFTER.after(tokens, span.stop).stop
        for start in range(with_its_links(tokens, span).start, span.start + 1):
            cue = _CUES.before(tokens, start)
            if not cue and constraint.kind == "place":
                cue = _CUES_FOR_PLACES.before(tokens, start)
            if cue:
                return range(cue.start, stop)
        if self._is_minus(span.start - 1):
            return range(span.start - 1, span.stop)
        return range(span.start, stop) if stop > span.stop else None

    def _is_minus(self, position: int) -> bool:
        """Tell the sign in `dog -Wales` from a hyphen or a dash."""
        tokens = self._tokens
        is_a_sign = tokens.follows_a_space(position) and not tokens.follows_a_space(position + 1)
        is_free = position not in self._taken and tokens.is_free(range(position, position + 1))
        return tokens[position].word == "-" and is_a_sign and is_free

    def _chunk_at(self, start: int) -> range:
        """Return what a minus negates. It is empty for -5 and for the -c of "usb -c"."""
        tokens = self._tokens
        for quote in tokens.quotes:
            if quote.start == start and tokens.count_words(quote):
                return quote
        stop = start + 1
        while not tokens.is_edge(stop) or self._continues_in_chinese(stop):
            stop += 1
        is_a_word = tokens[start].is_chinese or len(tokens.typed(range(start, stop))) > 1
        return range(start, stop if tokens[start].word.isalpha() and is_a_word else start)

    def _continues_in_chinese(self, position: int) -> bool:
        tokens = self._tokens
        is_joined = tokens[position - 1].is_chinese and not tokens.follows_a_space(position)
        return is_joined and tokens[position].is_chinese and tokens[position].is_content

    def _after_a_cue(self, cue: range) -> Iterator[Constraint]:
        tokens = self._tokens
        opens_the_query = cue.start == 0 and tokens[0].word in ("no", "not")  # As in "no parking".
        if opens_the_query or _OF_A_SENTENCE.before(tokens, cue.start):
            return
        things = [self._thing_at(cue.stop)]
        while further := self._further_thing(things[-1].stop):
            things.append(further)
        stop = _TAILS.after(tokens, things[-1].stop).stop
        span = range(cue.start, _CUES_AFTER.after(tokens, stop).stop)
        if not things[0] or not self._is_in_a_short_query(span):
            return
        is_a_compound = tokens.count_words(things[0]) > 1
        said = tokens.typed(range(cue.stop - 1, things[0].stop))
        if not (is_a_compound and self._contents.any_says(said)):  # As in "no show socks".
            yield from self._without(span, things)

    def _further_thing(self, start: int) -> range | None:
        joint = _OR.after(self._tokens, start)
        thing = self._thing_at(joint.stop) if joint else None
        # In "no shirt and white shorts", the shorts are not negated.
        goes_on = self._tokens[start].word == "and" and len(thing or ()) > 1
        return None if goes_on else thing

    def _thing_at(self, start: int) -> range:
        """Return the short name that a cue negates. It is empty for a verb or a longer phrase."""
        tokens = self._tokens
        while determiner := _DETERMINERS.after(tokens, start):
            start = determiner.stop
        content = set(content_positions(tokens)) - self._taken
        stop = start
        while (stop in content or not tokens.is_edge(stop)) and not self._ends_a_thing(start, stop):
            stop += 1
        thing = range(start, stop)
        first = tokens[start].word
        has_an_object = len(thing) > 1 or tokens[stop].word in ("a", "an", "any", "the")
        is_a_verb = first.endswith("ing") and has_an_object
        is_a_name = not (is_a_verb or _VERBS.after(tokens, start) or first.isdigit())
        is_short = tokens.count_words(thing) <= _MOST_NEGATED_WORDS
        return thing if is_a_name and is_short and tokens.is_free(thing) else range(start, start)

    def _ends_a_thing(self, start: int, position: int) -> bool:
        tokens = self._tokens
        if position == start:
            return False
        if tokens[position].is_chinese and tokens.follows_a_space(position):
            return True
        return any(ends.after(tokens, position) for ends in (_CUES, _CUES_AFTER, _TAILS))

    def _is_in_a_short_query(self, span: range) -> bool:
        tokens = self._tokens
        scene = [at for at in content_positions(tokens) if at not in self._taken]
        if tokens.is_a_sentence(scene_positions(tokens, [span, *self._spans], [])):
            return False
        if tokens.words[span.stop :] in (("on",), ("on", ".")):  # As in "with no shirt on".
            return False
        later_cues = [at for at in range(span.stop, len(tokens)) if _CUES.after(tokens, at)]
        before = tokens.count_words(at for at in scene if at < span.start)
        after = tokens.count_words(
            at for at in scene if span.stop <= at < min(later_cues, default=len(tokens))
        )
        return before + after <= (_MOST_WORDS_AROUND if before and after else _MOST_WORDS_BEFORE)

    def _without(self, span: range, things: list[range]) -> Iterator[Constraint]:
        tokens = self._tokens
        contents = self._contents
        if not things[0] or not self._taken.isdisjoint(span) or tokens.literal & set(span):
            return
        typed = [tokens.typed(thing).strip('"“”„«»') for thing in things]
        names = [_ANYBODY.get(name.lower(), name) for name in typed]
        # A name is not subtracted, since the backbone does not know what Tom looks like.
        visible = tuple(name for name in names if not self._is_a_proper_name(name))
        # An item's words have no minus, so only a negation in words can stand in a title.
        as_typed = [] if self._is_minus(span.start) else [tokens.typed(span)]
        condition = all_of(*(self._lacking(name, as_typed) for name in names))
        scene = tokens.joined(at for at in content_positions(tokens) if at not in span)
        is_said = any(contents.any_says(text, contents.with_every_word(scene)) for text in as_typed)
        value = ", ".join(names)
        yield Constraint(
            "without", span, value, condition, subtracted=visible, stays_in_scene=is_said
        )

    def _lacking(self, name: str, as_typed: list[str]) -> Condition:
        unmentioned = Not(self._contents.with_every_word(name))
        denials = [way.format(name) for way in _WAYS_TO_LACK]
        denied = self._contents.with_phrase(*denials, *as_typed)
        return any_of([unmentioned, denied]) if denied else unmentioned

    def _is_a_proper_name(self, name: str) -> bool:
        if name.islower() and is_common_word(name):
            return False
        is_a_known_name = name.istitle() and is_known_name(name.lower())
        return is_a_known_name or self._contents.count(self._contents.with_name(name)) > 0
