"""What the pairing teaches: where an image and its texts agree, and which items are hubs."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import logsumexp
from torch.nn.functional import dropout

from hxman.core.features import MODALITIES, Modality
from hxman.methods.examples import Examples
from hxman.methods.hxman.spectra import covariance_power
from hxman.methods.losses import contrastive_loss
from hxman.methods.scorer.scorer import Evidence, Scorer, ScorerWeights, State
from hxman.methods.summaries import blurred, groups_of, means_of
from hxman.util.arrays import Bools, Floats, Ints

# The dimensions of the canonical space. Each adds a byte to every stored vector.
_CANONICAL_WIDTH = 128
# The contrastive learning that refines the maps into that space.
_EPOCHS = 15
_BATCH_SIZE = 768
_LEARNING_RATE = 1e-3
_DROPOUT = 0.5
# Grouping needs the cosine of every two of these, which takes 400 MB.
_MAX_SUMMARISED = 10_000
# Cross-validation stops once its folds have held out so many images between them.
_FOLDS = 5
_MAX_IMAGES_PER_FOLD = 1000
_ENOUGH_HELD_OUT_IMAGES = 1000
# The values that are tried for the weights `pairing` and `hubs`.
_PAIRING_WEIGHTS = (0.0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8)
_HUB_WEIGHTS = (0.0, 0.3, 0.5, 0.7)
# The softmax temperatures that are tried, in standard deviations of the scores.
_TEMPERATURES = (0.125, 0.18, 0.25, 0.35, 0.5, 1, 2)
# An item is a hub by as much as its appeal exceeds this quantile of new items'.
_USUAL_HUB_QUANTILE = 0.3
# All but this share of new items of the training's kind are trusted fully.
_FAMILIAR_QUANTILE = 0.05
# Texts from one template are nearly copies of each other, and a user's query is not. So this cosine
# with a summary always earns full trust, and trust falls to nothing over at least this range.
_SURELY_FAMILIAR = 0.88
_MIN_TRUST_RAMP = 0.03


def choose_weights(examples: Examples, seed: int) -> ScorerWeights:
    """Choose by cross-validation, and by the partners' likelihood, which is steadier than ranks."""
    order = np.random.default_rng(seed).permutation(len(examples.images))
    size = min(max(2, len(order) // _FOLDS), _MAX_IMAGES_PER_FOLD)
    stop = min(_FOLDS * size, len(order) - size + 1, _ENOUGH_HELD_OUT_IMAGES)
    folds = []
    for start in range(0, stop, size):
        is_new = np.isin(examples.image_of, order[start : start + size])
        known = examples.take(np.flatnonzero(~is_new))
        new = examples.take(np.flatnonzero(is_new))
        folds.append((learn(known, with_maps=True, seed=seed), new))

    def best(candidates: list[ScorerWeights]) -> ScorerWeights:
        surprises = np.zeros(len(candidates))
        for state, new in folds:
            scorer = calibrated(with_hubs(Scorer(candidates[-1], state)), new)
            images, texts = _trusted(scorer, new)
            partners = new.image_of[:, None] == np.arange(len(new.images))
            for number, weights in enumerate(candidates):
                scores = Scorer(weights, scorer.state).scores
                surprises[number] += _surprise(scores(texts, images), partners)
                surprises[number] += _surprise(scores(images, texts), partners.T)
        return candidates[surprises.argmin()]

    chosen = best([ScorerWeights(pairing) for pairing in _PAIRING_WEIGHTS])
    return best([replace(chosen, hubs=hubs) for hubs in _HUB_WEIGHTS])


def learn(examples: Examples, with_maps: bool, seed: int, names: Floats | None = None) -> State:
    """Learn a scorer's state, without labels. `names` are more texts to be familiar with."""
    state: State = {}
    centred = {}
    for modality in MODALITIES:
        embeddings = examples.of(modality).pooled
        centre = embeddings.mean(axis=0)
        centred[modality] = embeddings - centre
        state[f"{modality}.centre"] = centre
        state[f"{modality}.canonical"] = np.zeros((len(centre), 0), np.float32)
        state[f"{modality}.labels"] = np.zeros((len(centre) + 1, 0), np.float32)
    if with_maps:
        image_map, text_map = _canonical_maps(
            centred["image"], centred["text"], examples.image_of, seed
        )
        state["image.canonical"] = blurred(image_map, examples.images.pooled)
        state["text.canonical"] = blurred(text_map, examples.texts.pooled)

    images, image_pictures = _sample(examples.images.pooled, np.arange(len(examples.images)))
    texts, text_pictures = _sample(examples.texts.pooled, examples.image_of)
    if names is not None:
        texts = np.vstack([texts, names])
        text_pictures = np.append(text_pictures, len(examples.images) + np.arange(len(names)))
    scorer = Scorer(ScorerWeights(), state)
    return (
        state
        | _summaries(scorer, "image", images, image_pictures)
        | _summaries(scorer, "text", texts, text_pictures)
    )


def _sample(embeddings: Floats, picture_of: Ints) -> tuple[Floats, Ints]:
    count = min(len(embeddings), _MAX_SUMMARISED)
    rows = np.linspace(0, len(embeddings) - 1, count, dtype=int)
    return embeddings[rows], picture_of[rows]


def _summaries(scorer: Scorer, modality: Modality, embeddings: Floats, picture_of: Ints) -> State:
    """An item's score with a group's mean is its mean score with the group's members."""
    groups = groups_of(embeddings, picture_of)
    rows = np.hstack([embeddings, scorer.canonical(modality, embeddings)])
    return {
        f"{modality}.summaries": means_of(rows, groups).astype(np.float16),
        f"{modality}.bank_appeal": np.zeros((len(groups), 1), np.float32),
    }


def with_hubs(scorer: Scorer) -> Scorer:
    """Record each summary's appeal: a query that suits everything says little about an item."""
    if not scorer.weights.hubs:
        return scorer
    state = dict(scorer.state)
    for modality in MODALITIES:
        appeal = scorer.appeal_of_summaries(modality)
        state[f"{modality}.bank_appeal"] = appeal - appeal.mean()
    return replace(scorer, state=state)


def calibrated(scorer: Scorer, new: Examples) -> Scorer:
    """Record what is usual for items that are new, yet of the training pairs' kind."""
    state = dict(scorer.state)
    for modality in MODALITIES:
        embeddings = new.of(modality).pooled
        usual = np.quantile(scorer.appeal(modality, embeddings), [_USUAL_HUB_QUANTILE])
        state[f"{modality}.usual_hubness"] = usual.astype(np.float32)
        familiarity = scorer.familiarity(modality, embeddings)
        low, median = np.quantile(familiarity, [_FAMILIAR_QUANTILE, 0.5])
        known = min(low, _SURELY_FAMILIAR)
        ramp = max(median - low, _MIN_TRUST_RAMP)
        state[f"{modality}.familiar"] = np.array([known - ramp, known], np.float32)
    scorer = replace(scorer, state=state)
    images, texts = _trusted(scorer, new)
    cosines = texts.embeddings @ images.embeddings.T
    raw = scorer.scores(texts, images)
    scale = float((cosines.std() + 1e-9) / (raw.std() + 1e-9))
    offset = float(cosines.mean() - scale * raw.mean())
    return replace(scorer, weights=replace(scorer.weights, scale=scale, offset=offset))


def familiar_with(scorer: Scorer, examples: Examples) -> Scorer:
    """Lower the `familiar` ranges, where they would leave out the training pairs themselves.

    Near copies go to different groups. So a set of a few tight clusters lies far from its own
    summaries, and some clusters further than a handful of held-out items can show.
    """
    state = dict(scorer.state)
    for modality in MODALITIES:
        familiarity = scorer.familiarity(modality, examples.of(modality).pooled)
        limits = state[f"{modality}.familiar"]
        excess = float(limits[1] - np.quantile(familiarity, _FAMILIAR_QUANTILE))
        state[f"{modality}.familiar"] = limits - max(excess, 0.0)
    return replace(scorer, state=state)


def _canonical_maps(
    images: Floats, texts: Floats, image_of: Ints, seed: int
) -> tuple[Floats, Floats]:
    """Do CCA, weight each direction by its correlation, and add a little contrastive learning."""
    ridge = 0.5 * (images.shape[1] / len(images)) ** 0.5
    image_whitener, white_images = _whitened(images, ridge)
    text_whitener, white_texts = _whitened(texts, ridge)
    left, correlations, right = torch.linalg.svd(white_images[image_of].T @ white_texts)
    weights = correlations / (correlations[0] + 1e-12)
    image_map = (left * weights)[:, :_CANONICAL_WIDTH].clone().requires_grad_()
    text_map = (right.T * weights)[:, :_CANONICAL_WIDTH].clone().requires_grad_()

    optimiser = torch.optim.AdamW([image_map, text_map], _LEARNING_RATE)
    image_of_text = torch.tensor(image_of)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for _ in range(_EPOCHS):
            for rows in torch.split(torch.randperm(len(texts)), _BATCH_SIZE):
                image_rows = image_of_text[rows]
                mapped_images = dropout(white_images[image_rows], _DROPOUT) @ image_map
                mapped_texts = dropout(white_texts[rows], _DROPOUT) @ text_map
                partners = (image_rows[:, None] == image_rows).float().log()
                optimiser.zero_grad()
                torch.autograd.backward(contrastive_loss(mapped_images, mapped_texts, partners))
                optimiser.step()
    return (
        (image_whitener @ image_map.detach().numpy()).astype(np.float32),
        (text_whitener @ text_map.detach().numpy()).astype(np.float32),
    )


def _whitened(centred: Floats, ridge: float) -> tuple[Floats, torch.Tensor]:
    """Give the whitening map, and the points that it makes."""
    standardised = centred / (centred.std() + 1e-9)
    whitener = covariance_power(standardised, -0.5, ridge)
    return whitener, torch.tensor(standardised @ whitener).float()


def _trusted(scorer: Scorer, examples: Examples) -> list[Evidence]:
    """Give the images' and the texts' evidence, as if all were like the training pairs."""
    sides = []
    for modality in MODALITIES:
        embeddings = examples.of(modality).pooled
        no_values = embeddings[:, :0]
        evidence = scorer.evidence(modality, embeddings, no_values)
        sides.append(evidence._replace(trust=np.ones_like(evidence.trust)))
    return sides


def _surprise(scores: Floats, partners: Bools) -> float:
    """Measure the mean cross-entropy of each query's partners, at the best temperature."""
    entropies = []
    for temperature in _TEMPERATURES:
        logits = scores / (temperature * scores.std() + 1e-9)
        of_partners = logsumexp(np.where(partners, logits, -np.inf), axis=1)
        entropies.append(float(np.mean(logsumexp(logits, axis=1) - of_partners)))
    return min(entropies)
