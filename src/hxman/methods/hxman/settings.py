"""HX_MAN's settings, for each preset."""

from typing import Literal

from hxman.methods.settings import LoopSettings, setting

WORD_VECTOR_WIDTH = 100
"""The width of word2vec's vectors, in preset `paper`."""
CLASS_TEMPERATURE = 8.0
"""The softmax temperature at which the runners-up among many classes still count."""
NORM_EPSILON = 1e-6
"""What the layer norms of the fine-tuned blocks add to a variance."""
QUICK_GELU_SLOPE = 1.702
"""CLIP's activation is `x * sigmoid(QUICK_GELU_SLOPE * x)`."""
_MIN_PREFIX_BITS = 16


class NetworkSettings(LoopSettings):
    """The settings that both presets have."""

    width: int = setting(128, 4, 2048)
    gru: Literal["on", "off"] = "on"
    gate: Literal["on", "add", "off"] = "on"
    gate_balance: float = setting(0.7, 0.0, 1.0)
    partner_share: float = setting(0.25, 0.0, 1.0)
    tuned_blocks: int = setting(0, 0, 64)
    tuning_rate: float = setting(1e-4, 1e-8, 1.0)

    def lengths(self, bits: int) -> list[int]:
        """List the prefixes of a code that are trained to be codes too, and its full length."""
        return [bits]


class DefaultSettings(NetworkSettings):
    """The settings of preset `default`."""

    preset: Literal["default"] = "default"
    epochs: int = setting(12, 1, 1000)
    learning_rate: float = setting(3e-3, 1e-7, 10.0)
    weight_decay: float = setting(0.2, 0.0, 10.0)
    width: int = setting(64, 4, 2048)
    pooled_width: int = setting(1024, 4, 16_384)
    image_dropout: float = setting(0.5, 0.0, 0.9)
    text_dropout: float = setting(0.3, 0.0, 0.9)
    input_dropout: float = setting(0.15, 0.0, 0.9)
    nested: Literal["auto", "on", "off"] = "auto"

    def lengths(self, bits: int) -> list[int]:
        if self.nested != "on":
            return [bits]
        prefixes = [length for length in (bits // 4, bits // 2) if length >= _MIN_PREFIX_BITS]
        return [*prefixes, bits]


class PaperSettings(NetworkSettings):
    """The settings of preset `paper`.

    `learning_rate`, `weight_decay` and `optimiser` apply to the weights from gate to hash layer.
    """

    preset: Literal["paper"] = "paper"
    epochs: int = setting(100, 1, 1000)
    # A training must not end before the steps in its rates. After 40 epochs they are 1% or less.
    patience: int = setting(40, 1, 1000)
    batch_size: int = setting(64, 2, 4096)
    weight_decay: float = setting(0.01, 0.0, 10.0)
    image_rate: float = setting(5e-3, 1e-7, 1.0)
    text_rate: float = setting(1e-4, 1e-7, 1.0)
    schedule: Literal["steps", "cosine"] = "steps"
    starting_spread: float = setting(0.01, 0.0, 1.0)
    loss: Literal["likelihood", "ranking"] = "likelihood"
    head: Literal["hash", "labels"] = "hash"
    quantisation: float = setting(0.01, 0.0, 100.0)
    balance: float = setting(0.01, 0.0, 100.0)


PRESETS: dict[str, type[NetworkSettings]] = {"default": DefaultSettings, "paper": PaperSettings}
