"""Score a model on pairs files, in both directions."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hxman.arrays import Floats, quantise, restore
from hxman.data.layouts import read_pairs
from hxman.errors import HxmanError, one_of
from hxman.features import MODES, Coded, Mode
from hxman.index.blocks import CodeBlocks
from hxman.index.search import shortlist_size
from hxman.methods.examples import Examples
from hxman.metrics.evaluator import score_codes, score_similarities
from hxman.metrics.relevance import Relevance
from hxman.model.examples import EncodedPairs, complete_rows, encode_pairs, label_names
from hxman.model.file import read_model
from hxman.model.model import Model
from hxman.progress import log

CUTOFFS = (1, 5, 10)


class Directions(NamedTuple):
    """Relevance for image queries among texts, and for text queries among images."""

    image_to_text: Relevance
    text_to_image: Relevance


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

    if chosen.is_untrained:
        chosen = _as_a_collection_would_fit(chosen, searched.examples)
    images = [chosen.code("image", file.examples.images) for file in encoded]
    texts = [chosen.code("text", file.examples.texts) for file in encoded]
    results = {}
    for side, (asked, among) in enumerate([(images[0], texts[-1]), (texts[0], images[-1])]):
        scores = _recalls(asked, among, sought[side], ranking)
        if by_label:
            scores["map"] = _map(asked, among, by_label[side], ranking)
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
    pooled = {"image": database.images.pooled, "text": database.texts.pooled}
    counts = len(database.images), len(database.texts)
    return model.refitted(*counts, lambda modality, rows: pooled[modality][rows])


def _recalls(queries: Coded, database: Coded, relevance: Relevance, mode: Mode) -> dict[str, float]:
    if mode == "hamming":
        scores = score_codes(queries.codes, database.codes, relevance, CUTOFFS)
    else:
        blocks, stored = CodeBlocks.of(database.codes), restore(quantise(database.vectors))

        def shortlisted_cosines(rows: slice) -> Floats:
            size = shortlist_size(blocks.count, max(CUTOFFS), queries.least_shortlist)
            shortlists = blocks.best_aligned(queries.weights[rows], size)
            cosines = queries.vectors[rows] @ stored.T
            kept = np.zeros(cosines.shape, bool)
            np.put_along_axis(kept, shortlists, True, axis=1)
            return np.where(kept, cosines, -np.inf)

        scores = score_similarities(shortlisted_cosines, relevance, CUTOFFS)
    return {f"recall@{k}": recall for k, recall in scores.recall_at.items()}


def _map(queries: Coded, database: Coded, relevance: Relevance, mode: Mode) -> float:
    if mode == "hamming":
        return score_codes(queries.codes, database.codes, relevance).map
    # mAP ranks everything, and a search for everything has no shortlist.
    stored = restore(quantise(database.vectors))
    return score_similarities(lambda rows: queries.vectors[rows] @ stored.T, relevance).map
