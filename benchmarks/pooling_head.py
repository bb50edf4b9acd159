"""Does HX_MAN's image attention gain by starting from SigLIP's own pooling head?

mAP of 32-bit codes, trained on the shop's first products and scored on others of that file.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from common import both_ways, over_seeds, print_table
from torch import nn

from hxman import methods
from hxman.encoders.backbone import Backbone
from hxman.methods.hxman.network import Attention
from hxman.methods.hxman.training import Job
from hxman.models.examples import complete_rows, encode_pairs, label_names
from hxman.sources.pairs import Pairs

TRAINING, HELD_OUT = np.arange(500), np.arange(500, 1300)


class Primed(Attention):
    """The pooling head's weights, averaged over its heads, times those of equation 7."""

    def __init__(self, branch, probes):
        super().__init__(branch.embed.out_features)
        self.probes = nn.Parameter(probes.clone())
        nn.init.zeros_(self.score.weight)
        branch.embed.register_forward_pre_hook(self._look)

    def _look(self, _, inputs):
        self._prior = (inputs[0].float() @ self.probes.T).softmax(dim=1).mean(dim=2, keepdim=True)

    def weights(self, parts, mask, gate):
        product = self._prior * super().weights(parts, mask, gate)
        return product / product.sum(dim=1, keepdim=True)


@torch.no_grad()
def probes_of(backbone):
    """For each head, the vector whose product with a patch is that patch's logit."""
    head = backbone.load().vision_model.head
    heads, width = head.attention.num_heads, head.attention.embed_dim
    to_query, to_key, _ = head.attention.in_proj_weight.chunk(3)
    query = (to_query @ head.probe.ravel() + head.attention.in_proj_bias[:width]).view(heads, -1)
    return torch.einsum("hd,hdw->hw", query, to_key.view(heads, -1, width)) / (width / heads) ** 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    pairs, backbone = complete_rows(Pairs.read(parser.parse_args().pairs)), Backbone.named()
    labelled = encode_pairs(pairs, backbone, None).labelled(label_names(pairs))
    probes, plain = probes_of(backbone), Job.new_network

    def primed(*arguments, **options):
        network = plain(*arguments, **options)
        network.image.attention = Primed(network.image, probes)
        return network

    def trial(seed):
        method, new = methods.create("hxman", 32, seed), labelled.take(HELD_OUT)
        method.learn(labelled.take(TRAINING))
        return both_ways(method, new, new)

    rows = {}
    for name, start in ("at random", plain), ("from the pooling head", primed):
        with mock.patch.object(Job, "new_network", start):
            rows[name] = over_seeds(trial)
    print_table(["Attention starts", "mAP", "deviation"], rows, ".3f")


if __name__ == "__main__":
    main()
