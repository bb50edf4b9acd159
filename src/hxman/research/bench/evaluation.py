"""Score a model on pairs files, in both directions."""

import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from hxman.core.features import MODALITIES, MODES, Coded, Mode, opposite
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.search import shortlist_size
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import log
from hxman.methods.examples import Examples
from hxman.models.examples import EncodedPairs, complete_rows, encode_pairs, label_names
from hxman.models.file import read_model
from hxman.models.model import Model
from hxman.research.datasets import read_pairs
from hxman.research.metrics.evaluator import score_codes, score_similarities
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Floats, quantise, restore

CUTOFFS = (1, 5, 10)


class Directions(NamedTuple):
    """Relevance for image queries among texts, and for text queries among images."""

    image_to_text: Relevance
    text_to_image: Relevance


class _Space(NamedTuple):
    queries: Coded
    database: Coded


def evaluate(
    pairs: str | os.PathLike[str],
    *,
    database: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    bits: int | None = None,
    mode: str = "best",
    columns: Mapping[str, str] | None = None,
) -> dict[str, dict[str, float]]:
    """Search `database` (by default `pairs` itself) with each image and each text of `pairs`.

    Returns `recall@1`, `recall@5`, `recall@10` and, given labels, `map`, for `image_to_text`
    and `text_to_image`. Recall looks for the query's own partner; where the database does not
    hold most of them, for any item that shares a label.
    """
    ranking = one_of("mode", mode, MODES)
    files = [complete_rows(read_pairs(file, columns)) for file in (pairs, database) if file]
    chosen = read_model(model, bits) if model else Model.untrained(bits=bits)
    encoded = [encode_pairs(file, chosen.backbone, chosen.vocabulary) for file in files]
    queries, searched = encoded[0], encoded[-1]
    by_label = None
    if all(label_names(file) for file in files):
        names = label_names(*files)
        by_label = Directions(
            *queries.labelled(names).sharing_a_label_with(searched.labelled(names))
        )
    sought = _what_recall_seeks(queries, searched, by_label)

    models = [chosen, Model.untrained(chosen.backbone)] if chosen.wants_backbone_space else [chosen]
    models = [_as_a_collection_would_fit(one, searched.examples) for one in models]
    results = {}
    for side, modality in enumerate(MODALITIES):
        asked, among = queries.examples.of(modality), searched.examples.of(opposite(modality))
        spaces = [
            _Space(m.code(modality, asked), m.code(opposite(modality), among)) for m in models
        ]
        scores = _recalls(chosen, spaces, sought[side], ranking)
        if by_label:
            scores["map"] = _map(chosen, spaces[0], by_label[side], ranking)
        results[Directions._fields[side]] = scores
    return results


def _what_recall_seeks(
    queries: EncodedPairs, searched: EncodedPairs, by_label: Directions | None
) -> Directions:
    position = {digest: index for index, digest in enumerate(searched.image_digests)}
    partners = np.array([position.get(digest, -1) for digest in queries.image_digests])
    absent = int((partners < 0).sum())
    if absent > len(partners) / 2 and by_label:
        log.warning("The database lacks the queries' partners, so recall counts a shared label.")
        return by_label
    if absent == len(partners):
        raise HxmanError(
            "The database has none of the queries' images; add them, or give both files labels."
        )
    if absent:
        log.warning("Recall leaves out %d query images that the database does not hold.", absent)
    return Directions(
        Relevance(partners, searched.examples.image_of),
        Relevance(partners[queries.examples.image_of], np.arange(len(position))),
    )


def _as_a_collection_would_fit(model: Model, database: Examples) -> Model:
    if not model.is_untrained:
        return model
    counts = len(database.images), len(database.texts)
    return model.refitted(*counts, lambda modality, rows: database.of(modality).pooled[rows])


def _recalls(
    model: Model, spaces: list[_Space], relevance: Relevance, mode: Mode
) -> dict[str, float]:
    if mode == "hamming":
        scores = score_codes(spaces[0].queries.codes, spaces[0].database.codes, relevance, CUTOFFS)
    else:
        score, blocks = (
            _scoring(model, spaces[0]),
            [CodeBlocks.of(s.database.codes) for s in spaces],
        )

        def shortlisted_scores(rows: slice) -> Floats:
            kept = np.zeros((every := score(rows)).shape, bool)
            for (queries, _), codes in zip(spaces, blocks, strict=True):
                size = shortlist_size(codes.count, max(CUTOFFS), queries.least_shortlist)
                np.put_along_axis(kept, codes.best_aligned(queries.weights[rows], size), True, 1)
            return np.where(kept, every, -np.inf)

        scores = score_similarities(shortlisted_scores, relevance, CUTOFFS)
    return {f"recall@{k}": recall for k, recall in scores.recall_at.items()}


def _map(model: Model, space: _Space, relevance: Relevance, mode: Mode) -> float:
    if mode == "hamming":
        return score_codes(space.queries.codes, space.database.codes, relevance).map
    # mAP ranks everything, and a search for everything has no shortlist.
    return score_similarities(_scoring(model, space), relevance).map


def _scoring(model: Model, space: _Space) -> Callable[[slice], Floats]:
    stored = restore(quantise(space.database.vectors))
    return lambda rows: model.scores(space.queries.vectors[rows], stored)
