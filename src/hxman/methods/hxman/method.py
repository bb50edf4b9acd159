"""HX_MAN behind the method contract. Torch is imported only to train, or to code an image."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hxman.arrays import Floats, spans
from hxman.errors import one_of
from hxman.features import Features, Modality
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.hxman.settings import PRESETS, DefaultSettings
from hxman.methods.hxman.text_numpy import project_texts

if TYPE_CHECKING:
    from hxman.methods.hxman.network import Network

_BATCH_SIZE = 64


class HxMan(Method):
    name = "hxman"
    Settings = DefaultSettings
    needs_tokens = needs_validation = True

    @classmethod
    def settings_class(cls, given: Mapping[str, object]) -> type:
        return PRESETS[one_of("preset", given.get("preset", "default"), PRESETS)]

    def _learn(self, examples: Examples, session: Session) -> None:
        from hxman.methods.hxman.training import train_network

        training, validation = session.with_validation(examples, self.seed)
        network = train_network(
            training, validation, self.bits, self.seed, self.settings, session.checkpoint
        )
        self._network = network.cpu()
        self.state = {name: weights.numpy() for name, weights in network.state_dict().items()}

    def _project(self, modality: Modality, features: Features) -> Floats:
        if modality == "image":
            return self._network.project(self._network.image, features)
        values = np.empty((len(features), self.bits), np.float32)
        for span in spans(len(features), _BATCH_SIZE):
            values[span] = project_texts(self.state, self.settings, features.take(span))
        return values

    @cached_property
    def _network(self) -> "Network":
        from hxman.methods.hxman.network import Network

        return Network.restore(self.state, self.bits, self.settings)
