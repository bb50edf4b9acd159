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
"""HX_MAN at its paper's settings, where `hxman` is the best of `PAPER_CANDIDATES`."""
PAPER_CANDIDATES = tuple(
    {
        "loss": "ranking",
        "schedule": "cosine",
        "starting_spread": 0,
        "epochs": 10,
        "patience": 10,
        "image_rate": rate,
        "text_rate": rate,
        "learning_rate": rate,
        "width": width,
    }
    for width, rate in [(128, 1e-3), (128, 2e-3), (64, 2e-3), (256, 1e-3)]
)
"""The settings among which HX_MAN is tuned in the paper's preset."""
