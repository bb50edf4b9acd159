"""A trained network's layers in NumPy, each found by its name in torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hxman.util.arrays import Bools, Floats, normalised, sigmoid


@dataclass(frozen=True)
class NetworkLayers:
    """Those whose names begin with `prefix`."""

    state: Mapping[str, Floats]
    prefix: str
    separator: str = "."

    def __getitem__(self, name: str) -> Floats:
        return self.state[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.state

    def part(self, layer: str, name: str) -> Floats:
        return self[f"{layer}{self.separator}{name}"]

    def linear(self, layer: str, x: Floats) -> Floats:
        flat = x.reshape(-1, x.shape[-1]) @ self.part(layer, "weight").T
        if f"{layer}{self.separator}bias" in self:
            flat += self.part(layer, "bias")
        return flat.reshape(*x.shape[:-1], -1)

    def norm(self, layer: str, x: Floats) -> Floats:
        return normalised(x, 1e-6) * self.part(layer, "weight") + self.part(layer, "bias")

    def convolution(self, layer: str, x: Floats) -> Floats:
        """Over maps whose channels come last."""
        weight, stride = self.part(layer, "weight"), int(self.part(layer, "stride").item())
        size = weight.shape[-1]
        padded = np.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
        windows = sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]
        product = np.tensordot(windows, weight, axes=((3, 4, 5), (1, 2, 3)))
        return np.asarray(product * self.part(layer, "scale") + self.part(layer, "bias"))

    def gru(self, inputs: Floats) -> Floats:
        driven, from_hidden, bias = self._recurrent("gru", "l0", inputs)
        states = [np.zeros((len(inputs), from_hidden.shape[1]), np.float32)]
        for step in driven:
            own, kept = np.split(step, 3, axis=1), np.split(states[-1] @ from_hidden.T + bias, 3, 1)
            reset, update = sigmoid(own[0] + kept[0]), sigmoid(own[1] + kept[1])
            states.append((1 - update) * np.tanh(own[2] + reset * kept[2]) + update * states[-1])
        return np.stack(states[1:], axis=1)

    def lstm(self, direction: str, inputs: Floats, mask: Bools) -> Floats:
        """Over padding the state is zero, on whichever side the padding lies."""
        driven, from_hidden, bias = self._recurrent("lstm", direction, inputs)
        cell = np.zeros((len(inputs), from_hidden.shape[1]), np.float32)
        states = [cell]
        for step, is_word in zip(driven, mask.T, strict=True):
            admit, forget, new, emit = np.split(step + states[-1] @ from_hidden.T + bias, 4, axis=1)
            cell = (sigmoid(forget) * cell + sigmoid(admit) * np.tanh(new)) * is_word[:, None]
            states.append(sigmoid(emit) * np.tanh(cell))
        return np.stack(states[1:], axis=1)

    def _recurrent(self, layer: str, direction: str, inputs: Floats) -> tuple[Floats, ...]:
        """What the inputs add at each step, and the weight and bias that the state meets."""
        from_input, input_bias, from_hidden, hidden_bias = (
            self.part(layer, f"{name}_{direction}")
            for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
        )
        return (inputs @ from_input.T + input_bias).swapaxes(0, 1), from_hidden, hidden_bias
