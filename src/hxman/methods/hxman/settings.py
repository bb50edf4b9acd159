"""HX_MAN's settings."""

from dataclasses import dataclass

from hxman.methods.settings import setting


@dataclass(frozen=True)
class HxManSettings:
    width: int = setting(256, 4, 2048)
    gate_balance: float = setting(0.7, 0.0, 1.0)
    partner_share: float = setting(0.25, 0.0, 0.5)
    image_dropout: float = setting(0.3, 0.0, 0.9)
    text_dropout: float = setting(0.0, 0.0, 0.9)
    epochs: int = setting(20, 1, 1000)
    batch_size: int = setting(128, 2, 4096)
    learning_rate: float = setting(3e-3, 1e-7, 1.0)
    weight_decay: float = setting(0.05, 0.0, 10.0)
