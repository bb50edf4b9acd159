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

_WIDTH, _EPOCHS, _BATCH_SIZE, _RATE, _DROPOUT = 128, 15, 768, 1e-3, 0.5
# Grouping needs the cosine of every two of these, which takes 400 MB.
_MOST_SUMMARISED = 10_000
_FOLDS, _MOST_IN_A_FOLD, _ENOUGH_JUDGES = 5, 1000, 1000
_PAIRINGS, _HUBS = (0.0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8), (0.0, 0.3, 0.5, 0.7)
_HEATS = (0.125, 0.18, 0.25, 0.35, 0.5, 1, 2)
_USUAL_HUB_QUANTILE, _FAMILIAR_QUANTILE = 0.3, 0.05
# Texts from one template are nearly copies of each other, and a user's query is not.
_SURELY_FAMILIAR, _LEAST_RAMP = 0.88, 0.03


def choose_weights(examples: Examples, seed: int) -> ScorerWeights:
    """By cross-validation, and by the partners' likelihood, which is steadier than their ranks."""
    order = np.random.default_rng(seed).permutation(len(examples.images))
    size = min(max(2, len(order) // _FOLDS), _MOST_IN_A_FOLD)
    folds = []
    for start in range(0, min(_FOLDS * size, len(order) - size + 1, _ENOUGH_JUDGES), size):
        is_new = np.isin(examples.image_of, order[start : start + size])
        known, new = (examples.take(np.flatnonzero(rows)) for rows in (~is_new, is_new))
        folds.append((learn(known, True, seed), new))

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

    chosen = best([ScorerWeights(pairing) for pairing in _PAIRINGS])
    return best([replace(chosen, hubs=hubs) for hubs in _HUBS])


def learn(examples: Examples, with_maps: bool, seed: int, names: Floats | None = None) -> State:
    """The state of a scorer that has no labels yet. `names` are more texts to be familiar with."""
    state, centred = State(), []
    for modality in MODALITIES:
        own = examples.of(modality).pooled
        centred.append(own - own.mean(axis=0))
        state |= {
            f"{modality}.centre": own.mean(axis=0),
            f"{modality}.canonical": np.zeros((own.shape[1], 0), np.float32),
            f"{modality}.labels": np.zeros((own.shape[1] + 1, 0), np.float32),
        }
    if with_maps:
        maps = _canonical_maps(centred[0], centred[1], examples.image_of, seed)
        state["image.canonical"] = blurred(maps[0], examples.images.pooled)
        state["text.canonical"] = blurred(maps[1], examples.texts.pooled)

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
    count = min(len(embeddings), _MOST_SUMMARISED)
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
    """A training query that suits everything says little about an item."""
    state = dict(scorer.state)
    for modality in MODALITIES if scorer.weights.hubs else ():
        appeal = scorer.appeal_of_summaries(modality)
        state[f"{modality}.bank_appeal"] = appeal - appeal.mean()
    return replace(scorer, state=state)


def calibrated(scorer: Scorer, new: Examples) -> Scorer:
    """With what is usual for items that are new, yet of the training pairs' kind."""
    state = dict(scorer.state)
    for modality in MODALITIES:
        own = new.of(modality).pooled
        usual = np.quantile(scorer.appeal(modality, own), [_USUAL_HUB_QUANTILE])
        low, middle = np.quantile(scorer.familiarity(modality, own), [_FAMILIAR_QUANTILE, 0.5])
        state[f"{modality}.usual_hubness"] = usual.astype(np.float32)
        known, ramp = min(low, _SURELY_FAMILIAR), max(middle - low, _LEAST_RAMP)
        state[f"{modality}.familiar"] = np.array([known - ramp, known], np.float32)
    scorer = replace(scorer, state=state)
    images, texts = _trusted(scorer, new)
    cosines, raw = texts.embeddings @ images.embeddings.T, scorer.scores(texts, images)
    scale = float((cosines.std() + 1e-9) / (raw.std() + 1e-9))
    offset = float(cosines.mean() - scale * raw.mean())
    return replace(scorer, weights=replace(scorer.weights, scale=scale, offset=offset))


def familiar_with(scorer: Scorer, examples: Examples) -> Scorer:
    """With its `familiar` ranges lowered, where they would leave out the training pairs themselves.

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


def _canonical_maps(images: Floats, texts: Floats, image_of: Ints, seed: int) -> list[Floats]:
    """CCA, each direction weighted by its correlation, and then a little contrastive learning."""
    ridge = 0.5 * (images.shape[1] / len(images)) ** 0.5
    standard = [x / (x.std() + 1e-9) for x in (images, texts)]
    whiteners = [covariance_power(x, -0.5, ridge) for x in standard]
    white = [torch.tensor(x @ w).float() for x, w in zip(standard, whiteners, strict=True)]
    left, strengths, right = torch.linalg.svd(white[0][image_of].T @ white[1])
    weights = strengths / (strengths[0] + 1e-12)
    maps = [(axes * weights)[:, :_WIDTH].clone().requires_grad_() for axes in (left, right.T)]
    optimiser, own_image = torch.optim.AdamW(maps, _RATE), torch.tensor(image_of)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for _ in range(_EPOCHS):
            for rows in torch.split(torch.randperm(len(texts)), _BATCH_SIZE):
                seen = dropout(white[0][own_image[rows]], _DROPOUT) @ maps[0]
                read = dropout(white[1][rows], _DROPOUT) @ maps[1]
                partners = (own_image[rows, None] == own_image[rows]).float().log()
                optimiser.zero_grad()
                torch.autograd.backward(contrastive_loss(seen, read, partners))
                optimiser.step()
    return [(w @ x.detach().numpy()).astype("f4") for w, x in zip(whiteners, maps, strict=True)]


def _trusted(scorer: Scorer, examples: Examples) -> list[Evidence]:
    pooled = {modality: examples.of(modality).pooled for modality in MODALITIES}
    both = (scorer.evidence(modality, x, x[:, :0]) for modality, x in pooled.items())
    return [side._replace(trust=np.ones_like(side.trust)) for side in both]


def _surprise(scores: Floats, partners: Bools) -> float:
    """The mean cross-entropy of each query's partners, at the temperature that suits it best."""
    return min(
        float(np.mean(logsumexp(x, axis=1) - logsumexp(np.where(partners, x, -np.inf), axis=1)))
        for x in (scores / (heat * scores.std() + 1e-9) for heat in _HEATS)
    )
