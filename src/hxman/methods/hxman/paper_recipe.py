"""Preset `paper`: small random weights, word2vec, DCMH's loss and three optimisers.

Its settings can exchange the start, the loss, the schedule and the head for some that fit the pairs
better.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from hxman.core.features import Features
from hxman.messages.errors import HxmanError
from hxman.methods import losses, optimisers
from hxman.methods.hxman import label_recipe
from hxman.methods.hxman.heads import Attended, PlainHead
from hxman.methods.hxman.network import Network, WordTable
from hxman.methods.hxman.settings import WORD_VECTOR_WIDTH, PaperSettings
from hxman.methods.hxman.training import Job
from hxman.methods.optimisers import ParameterGroup, adam, cosine, stepped
from hxman.util.arrays import Floats, Ints

# A branch's learning rate is divided by ten every so many epochs.
_IMAGE_RATE_EPOCHS = 20
_TEXT_RATE_EPOCHS = 10
_WORD2VEC_WINDOW = 5
_WORD2VEC_EPOCHS = 100
# A word's own weights learn only from the few texts that have it.
_WORD_RATE_FACTOR = 20


def train(job: Job, settings: PaperSettings) -> Network:
    """Train a network with the paper's hash layers, or with label heads."""
    examples = job.examples
    if settings.head == "labels":
        if examples.labels is None:
            raise HxmanError("method.head_needs_labels")
        network = starting_network(job, settings, examples.labels.shape[1])
        label_recipe.train_both_stages(job, network, settings, groups(network, settings))
        return network

    network = starting_network(job, settings)
    heads = [cast(PlainHead, branch.head) for branch in (network.image, network.text)]

    def loss(rows: Ints, image: Attended, text: Attended) -> Tensor:
        linear = heads[0].hash(image.summary), heads[1].hash(text.summary)
        images, texts = map(torch.tanh, linear)
        if examples.labels is None:  # DCMH's likelihood would drown one partner in its negatives.
            partners = images.new_tensor(examples.partners(rows))
            return losses.contrastive_loss(images, texts, partners.log())
        labels = images.new_tensor(examples.labels[rows])
        if settings.loss == "ranking":
            return losses.ranking_loss(*linear, labels, settings.quantisation, settings.balance)
        return losses.dcmh_loss(images, texts, labels, settings.quantisation, settings.balance)

    job.train(network, settings, groups(network, settings), loss)
    return network


@torch.no_grad()
def starting_network(job: Job, settings: PaperSettings, labels: int = 0) -> Network:
    """Make a network with small random weights, and word2vec's vectors in any word table."""
    network = job.new_network(settings, labels)
    if settings.starting_spread:  # Or else torch's own, which suits each layer's width.
        for name, weights in network.new_weights().items():
            weights.normal_(0, 0 if "bias" in name else settings.starting_spread)
    if isinstance(network.text.embed, WordTable):
        network.text.embed.weight.copy_(torch.tensor(word_vectors(job.examples.texts, job.seed)))
    return network


def groups(network: Network, settings: PaperSettings) -> list[ParameterGroup]:
    """Group the weights: what reads images, what reads texts, and all from gate to hash layer."""
    rest = network.new_weights()

    def weights(*prefixes: str) -> list[nn.Parameter]:
        """Take those with these prefixes out of the rest."""
        return [rest.pop(name) for name in list(rest) if name.startswith(prefixes)]

    image = weights("image.embed", "image.context", "image.gru")
    if settings.schedule == "cosine":
        peaks = [
            (adam(image), settings.image_rate),
            (adam(weights("text.lstm")), settings.text_rate),
            (adam(weights("text.embed")), _WORD_RATE_FACTOR * settings.text_rate),
            (optimisers.chosen(rest.values(), settings), settings.learning_rate),
        ]
        return [
            ParameterGroup(optimiser, cosine(peak, settings.epochs)) for optimiser, peak in peaks
        ]
    text = weights("text.embed", "text.lstm")
    return [
        ParameterGroup(adam(image), stepped(settings.image_rate, _IMAGE_RATE_EPOCHS)),
        ParameterGroup(adam(text), stepped(settings.text_rate, _TEXT_RATE_EPOCHS)),
        ParameterGroup(
            optimisers.chosen(rest.values(), settings), lambda _: settings.learning_rate
        ),
    ]


def word_vectors(texts: Features, seed: int) -> Floats:
    """Train word2vec on texts of word numbers. A number's row is zero if it never occurs."""
    from gensim.models import Word2Vec

    sentences = [numbers[:, 0].tolist() for numbers in texts.each_items_tokens()]
    model = Word2Vec(  # One worker, because several make the result depend on their timing.
        sentences,
        vector_size=WORD_VECTOR_WIDTH,
        window=_WORD2VEC_WINDOW,
        epochs=_WORD2VEC_EPOCHS,
        min_count=1,
        seed=seed,
        workers=1,
    )
    table = np.zeros((texts.pooled.shape[1] + 1, WORD_VECTOR_WIDTH), np.float32)
    table[model.wv.index_to_key] = model.wv.vectors
    return table
