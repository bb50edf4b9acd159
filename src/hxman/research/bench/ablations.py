"""The paper's Table 3: HX_MAN with one part taken out or replaced. And its other variants."""

from collections.abc import Mapping
from typing import NamedTuple


class Ablation(NamedTuple):
    """One change to HX_MAN: its title in the table, and the settings that make it."""

    title: str
    settings: Mapping[str, object]


ABLATIONS = {
    "hxman-no-gru": Ablation("no GRU", {"gru": "off"}),
    "hxman-no-gate": Ablation("no gate", {"gate": "off"}),
    "hxman-add": Ablation("addition for the gate", {"gate": "add"}),
    # At AdamW's rate SGD hardly moves, which would prove nothing.
    "hxman-sgd": Ablation("SGD for AdamW", {"optimiser": "sgd", "learning_rate": 0.1}),
}

STATED = "hxman-stated"
"""The paper's network at the paper's settings."""
PLAIN = "hxman-plain"
"""The paper's network, at the best of `PLAIN_CANDIDATES`."""


def _short_cosine(rate: float) -> dict[str, object]:
    return {
        "schedule": "cosine",
        "starting_spread": 0,
        "epochs": 10,
        "patience": 10,
        "image_rate": rate,
        "text_rate": rate,
        "learning_rate": rate,
    }


PLAIN_CANDIDATES = tuple(_short_cosine(rate) | {"loss": "ranking"} for rate in (1e-3, 2e-3))
"""The settings among which the paper's own network is tuned."""
LABEL_HEAD_CANDIDATES = tuple(
    _short_cosine(2e-3)
    | {"head": "labels", "width": 64, "batch_size": 128, "weight_decay": 0.2, "learning_rate": rate}
    for rate in (4e-3, 8e-3)
)
"""The settings among which `hxman` is tuned under preset `paper`. They add our label head."""
