"""The paper's Table 3: HX_MAN with one part taken out or replaced."""

from collections.abc import Mapping
from typing import NamedTuple


class Ablation(NamedTuple):
    title: str
    settings: Mapping[str, object]


ABLATIONS = {
    "hxman-no-gru": Ablation("no GRU", {"gru": "off"}),
    "hxman-no-gate": Ablation("no gate", {"gate": "off"}),
    "hxman-add": Ablation("addition for the gate", {"gate": "add"}),
    # At AdamW's rate SGD hardly moves, which would prove nothing.
    "hxman-sgd": Ablation("SGD for AdamW", {"optimiser": "sgd", "learning_rate": 0.1}),
}
