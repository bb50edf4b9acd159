"""HX_MAN's settings, for each preset."""

from typing import Literal

from hxman.methods.settings import LoopSettings, setting

WORD_VECTOR_WIDTH = 100
CLASS_TEMPERATURE = 8.0
_SHORTEST_PREFIX = 16


class NetworkSettings(LoopSettings):
    width: int = setting(128, 4, 2048)
    gru: Literal["on", "off"] = "on"
    gate: Literal["on", "add", "off"] = "on"
    gate_balance: float = setting(0.7, 0.0, 1.0)
    partner_share: float = setting(0.25, 0.0, 0.5)
    tuned_blocks: int = setting(0, 0, 64)
    tuning_rate: float = setting(1e-4, 1e-8, 1.0)


class DefaultSettings(NetworkSettings):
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
        """The prefixes of a code that are trained to be codes too, and its full length."""
        shorter = (bits // 4, bits // 2) if self.nested == "on" else ()
        return [*(length for length in shorter if length >= _SHORTEST_PREFIX), bits]


class PaperSettings(NetworkSettings):
    """`learning_rate`, `weight_decay` and `optimiser` are the attention group's."""

    preset: Literal["paper"] = "paper"
    epochs: int = setting(100, 1, 1000)
    patience: int = setting(4, 1, 1000)
    batch_size: int = setting(64, 2, 4096)
    weight_decay: float = setting(0.01, 0.0, 10.0)
    image_rate: float = setting(5e-3, 1e-7, 1.0)
    text_rate: float = setting(1e-4, 1e-7, 1.0)
    schedule: Literal["steps", "cosine"] = "steps"
    starting_spread: float = setting(0.01, 0.0, 1.0)
    loss: Literal["likelihood", "ranking"] = "likelihood"
    quantisation: float = setting(0.01, 0.0, 100.0)
    balance: float = setting(0.01, 0.0, 100.0)


PRESETS: dict[str, type[NetworkSettings]] = {"default": DefaultSettings, "paper": PaperSettings}
