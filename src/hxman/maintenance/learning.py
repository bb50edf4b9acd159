"""Learning from clicks. It needs only the stored vectors, so it takes seconds and no torch."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from hxman.core.records import sealed
from hxman.index.click_model import BLOB_PREFIX, NO_CLICKS, ClickModel, Strengths, signature_of
from hxman.index.notes import CLICK_MODEL
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError
from hxman.messages.notices import collected_warnings
from hxman.models.queries import QueryClause
from hxman.search.request import SearchRequest
from hxman.search.service import SearchService
from hxman.sources.clicks import Click
from hxman.store.protocol import Writer
from hxman.util.progress import track
from hxman.util.text import digest

_MOST_QUERIES = 50_000
"""The model is read by every process that searches, so only the commonest queries are kept."""
_MOST_KEYS_A_QUERY = 30
_MOST_TRIED = 100
"""Each set of queries that is scored has so many at most."""
_HELD_OUT_SHARE = 0.2
"""So many of the queries choose the reach, and as many others measure it."""
_FEWEST_HELD_OUT = 5
_REACHES = 0.25, 1.0
_K = 10
_WITH_POINT_ZERO = re.compile(r"\d+\.0")


@dataclass(frozen=True)
class QueryGain:
    """The nDCG@10 of some queries, for which the clicked items count as right.

    Attributes:
        queries: How many were scored.
        before: Their mean without anything learned from clicks.
        after: Their mean with it.
        noise: How far the gain might move with other queries: two standard errors.
    """

    queries: int
    before: float
    after: float
    noise: float


@dataclass(frozen=True)
class ClickReport:
    """What `Collection.learn` has learned.

    Attributes:
        queries: How many different queries it has learned.
        unknown_keys: How many of the clicked keys no item has. They are left out.
        reach: From 0 to 1, how much a query's clicks count for others that share its words.
        clicked: The gain on the queries that it learned, by the same clicks. It shows that they
            are followed, and is no forecast.
        held_out: The gain on queries whose clicks were kept from it. None if there are too few.
    """

    queries: int
    unknown_keys: int
    reach: float
    clicked: QueryGain
    held_out: QueryGain | None


class _ClickedQuery(NamedTuple):
    signature: str
    wording: str
    """The commonest of those that have this signature."""
    strengths: Strengths


def learned(
    service: SearchService, view: IndexView, clicks: Iterable[Click]
) -> tuple[ClickModel, ClickReport]:
    """Make a model of clicks, and measure it. The same clicks give the same model."""
    queries, unknown_keys = _clicked_queries(view, clicks)
    random.Random(0).shuffle(queries)
    held = min(int(_HELD_OUT_SHARE * len(queries)), _MOST_TRIED)
    trial = _Trial(service, view)

    reach = 0.0
    held_out = None
    if held >= _FEWEST_HELD_OUT:
        for_choosing, for_measuring = queries[:held], queries[held : 2 * held]
        reach = _best_reach(trial, queries[2 * held :], for_choosing)
        held_out = trial.gain(_model(for_choosing + queries[2 * held :], reach), for_measuring)
    model = _model(queries, reach)
    clicked = trial.gain(model, queries[:_MOST_TRIED])
    return model, ClickReport(len(queries), unknown_keys, reach, clicked, held_out)


def keep(store: Writer, model: ClickModel | None) -> None:
    """Make a model the collection's, in place of any earlier one. None forgets all clicks."""
    name = None
    if model:
        content = model.to_bytes()
        name = BLOB_PREFIX + digest(content)
        store.put_blobs({name: content})
    store.note({CLICK_MODEL: sealed(name) if name else None})
    store.put_blobs(dict.fromkeys(set(store.blob_names(BLOB_PREFIX)) - {name or ""}))


def _clicked_queries(view: IndexView, clicks: Iterable[Click]) -> tuple[list[_ClickedQuery], int]:
    """Return the queries whose items exist, and how many keys have no item."""
    by_wording: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    clicks = list(clicks)
    # A column of numbers with a blank in it comes out of pandas with a .0 after each.
    padded = {click.key for click in clicks if _WITH_POINT_ZERO.fullmatch(click.key)}
    padded -= {item.key for item in view.with_keys(padded)}
    for query, key, times in clicks:
        by_wording[query][key.removesuffix(".0") if key in padded else key] += times
    keys = {key for counts in by_wording.values() for key in counts}
    known = {item.key for item in view.with_keys(keys)}

    counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    wordings: dict[str, Counter[str]] = defaultdict(Counter)
    for wording, by_key in sorted(by_wording.items()):
        signature = signature_of(wording)
        for key in sorted(by_key.keys() & known):
            if signature and by_key[key]:
                counts[signature][key] += by_key[key]
                wordings[signature][wording] += math.ceil(by_key[key])
    if keys and not known:
        raise HxmanError("clicks.no_known_key", key=min(keys))
    if not counts:
        raise HxmanError("clicks.none")
    commonest = sorted(counts, key=lambda signature: -wordings[signature].total())[:_MOST_QUERIES]
    queries = [
        _ClickedQuery(
            signature, wordings[signature].most_common(1)[0][0], _strengths(counts[signature])
        )
        for signature in commonest
    ]
    return queries, len(keys - known)


def _strengths(counts: Mapping[str, float]) -> Strengths:
    """The favourite comes near 1 only with many clicks, so that a single one counts half."""
    keys = sorted(counts, key=lambda key: -counts[key])[:_MOST_KEYS_A_QUERY]
    return {key: round(counts[key] / (counts[keys[0]] + 1), 4) for key in keys}


def _model(queries: Iterable[_ClickedQuery], reach: float) -> ClickModel:
    return ClickModel({query.signature: query.strengths for query in queries}, reach)


def _best_reach(
    trial: "_Trial", taught: Sequence[_ClickedQuery], others: Sequence[_ClickedQuery]
) -> float:
    """Clicks carry over to other queries only if these clearly gain, so that none lose."""
    sure_gains = {0.0: 0.0}
    for reach in _REACHES:
        gain = trial.gain(_model(taught, reach), others)
        sure_gains[reach] = gain.after - gain.before - gain.noise
    return max(sure_gains, key=sure_gains.__getitem__)


class _Trial:
    """Scores the default search with one model of clicks after another."""

    def __init__(self, service: SearchService, view: IndexView) -> None:
        self._service = service
        self._view = view
        self._before: dict[str, float] = {}

    def gain(self, model: ClickModel, queries: Sequence[_ClickedQuery]) -> QueryGain:
        after = []
        with track("step.trying_clicks", len(queries)) as advance:
            for query in queries:
                if query.signature not in self._before:
                    self._before[query.signature] = self._ndcg(NO_CLICKS, query)
                after.append(self._ndcg(model, query))
                advance(1)
        before = [self._before[query.signature] for query in queries]
        gains = [new - old for old, new in zip(before, after, strict=True)]
        noise = 2 * stdev(gains) / math.sqrt(len(gains)) if len(gains) > 1 else 1
        return QueryGain(len(queries), fmean(before), fmean(after), noise)

    def _ndcg(self, model: ClickModel, query: _ClickedQuery) -> float:
        request = SearchRequest.of([QueryClause.text(query.wording)], has_text=True, k=_K)
        with collected_warnings():
            hits = self._service.answer(self._view.with_clicks(model), request)
        found = [query.strengths.get(hit.key or "", 0) for hit in hits]
        best = _discounted(sorted(query.strengths.values(), reverse=True))
        return _discounted(found) / best if best else 0


def _discounted(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:_K], 1))
