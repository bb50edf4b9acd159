"""A fitted HX_MAN as the torch network that it was trained as."""

import torch

from hxman.methods.hxman.blocks import LastBlocks
from hxman.methods.hxman.heads import Widths
from hxman.methods.hxman.network import Network


def network_of(method):
    state = method.state
    image, text = (
        Widths(state[f"{branch}.embed.weight"].shape[1], len(state[f"{branch}.mean"]))
        for branch in ("image", "text")
    )
    text = text._replace(has_word_numbers="text.embed.bias" not in state)
    labels = len(state.get("image.head.from_pooled.bias", ()))
    network = Network(image, text, labels, method.bits, method.settings)
    for head in network.image.head, network.text.head:
        if "image.head.coder.0.weight" in state:
            head.add_coder(method.bits)
        elif labels:
            head.add_rotation(method.bits)
    if blocks := {n.split(".")[2]: x for n, x in state.items() if n.startswith("image.blocks.")}:
        network.image.blocks = LastBlocks(blocks)
    network.load_state_dict({name: torch.tensor(state[name]) for name in network.state_dict()})
    return network.eval()
