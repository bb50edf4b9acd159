"""Score a model on pairs files, in both directions."""

import os
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from hxman.core.features import MODALITIES, MODES, Coded, Mode, opposite
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.search import shortlist_size
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import warn
from hxman.methods.examples import Examples
from hxman.models.examples import EncodedPairs, complete_rows, encode_pairs, label_names
from hxman.models.file import read_model
from hxman.models.model import Model
from hxman.research.datasets import read_pairs
from hxman.research.metrics.evaluator import score_codes, score_similarities
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Bools, Floats, Ints, quantise, restore

Direction = Literal["image_to_text", "text_to_image", "image_to_pair", "text_to_pair"]
ScoreName = Literal["recall@1", "recall@5", "recall@10", "map"]

# In the order of `MODALITIES`, which are the queries' sides.
_DIRECTIONS: tuple[Direction, ...] = ("image_to_text", "text_to_image")
_RECALL_NAMES: dict[int, ScoreName] = {1: "recall@1", 5: "recall@5", 10: "recall@10"}
CUTOFFS = tuple(_RECALL_NAMES)


class RelevanceByDirection(NamedTuple):
    """Relevance for image queries among texts, and for text queries among images."""

    image_to_text: Relevance
    text_to_image: Relevance


class _CodedSides(NamedTuple):
    queries: Coded
    database: Coded


def evaluate(
    pairs: str | os.PathLike[str],
    *,
    database: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    bits: int | None = None,
    mode: Mode = "best",
    columns: Mapping[str, str] | None = None,
) -> dict[Direction, dict[ScoreName, float]]:
    """Measure how well a model finds texts by image and images by text, as `hxman evaluate` does.

    Each image and each text of `pairs` is a query. Recall looks for the query's own partner; but
    where the database lacks most of the partners, it looks for any item that shares a label.
    Tied items count by their expected value.

    Args:
        pairs: The queries: a pairs file, or a data set with image files and words.
        database: The pairs to search. The default is `pairs` itself.
        model: A model file that `train` wrote. The default is the untrained model.
        bits: The code length. The default is the model's own.
        mode: "best" re-ranks a shortlist as a search does, and "hamming" ranks by the codes alone.
        columns: The name of the column for "image", "text" or "labels", where it is no usual one.

    Returns:
        The scores under "image_to_text" and "text_to_image", each between 0 and 1: "recall@1",
        "recall@5", "recall@10" and, if the queries and the database both have labels, "map".
        With labels, mode "hamming" and a model that makes pair codes, "image_to_pair" and
        "text_to_pair" have the "map" among those codes, without the query's own pair.

    Raises:
        HxmanError: A file or an argument cannot be used, or no query has anything to find.
    """
    ranking = one_of("mode", mode, MODES)
    files = [complete_rows(read_pairs(file, columns)) for file in (pairs, database) if file]
    chosen = read_model(model, bits) if model else Model.untrained(bits=bits)
    encoded = [encode_pairs(file, chosen.backbone, chosen.vocabulary) for file in files]
    queries = encoded[0]
    searched = encoded[-1]
    by_label = None
    if all(label_names(file) for file in files):
        names = label_names(*files)
        by_label = RelevanceByDirection(
            *queries.labelled(names).sharing_a_label_with(searched.labelled(names))
        )
    sought = _what_recall_seeks(queries, searched, by_label)

    models = [chosen, Model.untrained(chosen.backbone)] if chosen.wants_backbone_space else [chosen]
    models = [_as_a_collection_would_fit(coder, searched.examples) for coder in models]
    results = {}
    coded_sides = []
    for side, modality in enumerate(MODALITIES):
        asked = queries.examples.of(modality)
        among = searched.examples.of(opposite(modality))
        spaces = [
            _CodedSides(coder.code(modality, asked), coder.code(opposite(modality), among))
            for coder in models
        ]
        coded_sides.append(spaces[0])
        scores = _recalls(chosen, spaces, sought[side], ranking)
        if by_label:
            scores["map"] = _map(chosen, spaces[0], by_label[side], ranking)
        results[_DIRECTIONS[side]] = scores
    if by_label and ranking == "hamming" and chosen.pair_coder:
        try:
            results |= _among_pair_codes(chosen, coded_sides, queries, searched, by_label)
        except HxmanError as error:  # Each query may share its labels with its own pair alone.
            if error.code != "metric.nothing_relevant":
                raise
    return results


def _among_pair_codes(
    model: Model,
    coded_sides: list[_CodedSides],
    queries: EncodedPairs,
    searched: EncodedPairs,
    by_label: RelevanceByDirection,
) -> dict[Direction, dict[ScoreName, float]]:
    """A code that was made from the query would be too easy to find, so it is left out."""
    (image_queries, texts), (text_queries, images) = coded_sides
    image_of = searched.examples.image_of
    images = images.take(image_of)
    pair_codes = model.pair_codes(
        images.codes, quantise(images.vectors), texts.codes, quantise(texts.vectors)
    )
    own_images = _positions(queries, searched)

    def scores(asked: Coded, labels: Bools | Ints, own: Ints) -> dict[ScoreName, float]:
        relevance = Relevance(labels, by_label.image_to_text.database)
        without = Relevance(own, image_of)
        return {"map": score_codes(asked.codes, pair_codes, relevance, without=without).map}

    own_of_texts = own_images[queries.examples.image_of]
    return {
        "image_to_pair": scores(image_queries, by_label.image_to_text.queries, own_images),
        "text_to_pair": scores(text_queries, by_label.text_to_image.queries, own_of_texts),
    }


def _positions(queries: EncodedPairs, searched: EncodedPairs) -> Ints:
    """Find each query image among the searched ones, or else give it -1."""
    position = {digest: index for index, digest in enumerate(searched.image_digests)}
    return np.array([position.get(digest, -1) for digest in queries.image_digests])


def _what_recall_seeks(
    queries: EncodedPairs, searched: EncodedPairs, by_label: RelevanceByDirection | None
) -> RelevanceByDirection:
    partners = _positions(queries, searched)
    absent = int((partners < 0).sum())
    if absent > len(partners) / 2 and by_label:
        warn("evaluation.recall_by_label")
        return by_label
    if absent == len(partners):
        raise HxmanError("evaluation.no_partners")
    if absent:
        warn("evaluation.partners_absent", count=absent)
    return RelevanceByDirection(
        Relevance(partners, searched.examples.image_of),
        Relevance(partners[queries.examples.image_of], np.arange(len(searched.image_digests))),
    )


def _as_a_collection_would_fit(model: Model, database: Examples) -> Model:
    if not model.is_untrained:
        return model
    counts = len(database.images), len(database.texts)
    return model.refitted(*counts, lambda modality, rows: database.of(modality).pooled[rows])


def _recalls(
    model: Model, spaces: list[_CodedSides], relevance: Relevance, mode: Mode
) -> dict[ScoreName, float]:
    if mode == "hamming":
        scores = score_codes(spaces[0].queries.codes, spaces[0].database.codes, relevance, CUTOFFS)
    else:
        score = _scoring(model, spaces[0])
        blocks = [CodeBlocks.of(space.database.codes) for space in spaces]

        def shortlisted_scores(rows: slice) -> Floats:
            every = score(rows)
            kept = np.zeros(every.shape, bool)
            for (queries, _), codes in zip(spaces, blocks, strict=True):
                size = shortlist_size(codes.count, max(CUTOFFS), queries.least_shortlist)
                np.put_along_axis(kept, codes.best_aligned(queries.weights[rows], size), True, 1)
            return np.where(kept, every, -np.inf)

        scores = score_similarities(shortlisted_scores, relevance, CUTOFFS)
    return {_RECALL_NAMES[k]: recall for k, recall in scores.recall_at.items()}


def _map(model: Model, space: _CodedSides, relevance: Relevance, mode: Mode) -> float:
    if mode == "hamming":
        return score_codes(space.queries.codes, space.database.codes, relevance).map
    # mAP ranks everything, and a search for everything has no shortlist.
    return score_similarities(_scoring(model, space), relevance).map


def _scoring(model: Model, space: _CodedSides) -> Callable[[slice], Floats]:
    stored = restore(quantise(space.database.vectors))
    return lambda rows: model.scores(space.queries.vectors[rows], stored)
