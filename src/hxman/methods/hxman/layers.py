"""A trained network's layers in NumPy, each found by its name in torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hxman.methods.hxman.settings import NORM_EPSILON
from hxman.util.arrays import Bools, Floats, normalised, sigmoid


@dataclass(frozen=True)
class NetworkLayers:
    """The layers whose names begin with `prefix`."""

    state: Mapping[str, Floats]
    prefix: str
    separator: str = "."

    def __getitem__(self, name: str) -> Floats:
        return self.state[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.state

    def part(self, layer: str, name: str) -> Floats:
        """Give one of a layer's arrays, such as its weight."""
        return self[f"{layer}{self.separator}{name}"]

    def linear(self, layer: str, x: Floats) -> Floats:
        """Apply a linear layer along the last axis."""
        flat = x.reshape(-1, x.shape[-1]) @ self.part(layer, "weight").T
        if f"{layer}{self.separator}bias" in self:
            flat += self.part(layer, "bias")
        return flat.reshape(*x.shape[:-1], -1)

    def norm(self, layer: str, x: Floats) -> Floats:
        """Apply a layer norm."""
        return normalised(x, NORM_EPSILON) * self.part(layer, "weight") + self.part(layer, "bias")

    def convolution(self, layer: str, x: Floats) -> Floats:
        """Apply a convolution and its batch norm, to maps whose channels come last."""
        weight = self.part(layer, "weight")
        stride = int(self.part(layer, "stride").item())
        size = weight.shape[-1]
        margins = size // 2, size // 2
        padded = np.pad(x, [(0, 0), margins, margins, (0, 0)])
        windows = sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]
        product = np.tensordot(windows, weight, axes=((3, 4, 5), (1, 2, 3)))
        return np.asarray(product * self.part(layer, "scale") + self.part(layer, "bias"))

    def gru(self, inputs: Floats) -> Floats:
        """Run the GRU over a batch of sequences, and give its state after each step."""
        from_inputs, weight, bias = self._recurrent("gru", "l0", inputs)
        state = np.zeros((len(inputs), weight.shape[1]), np.float32)
        states = []
        for from_input in from_inputs:
            input_reset, input_update, input_new = np.split(from_input, 3, axis=1)
            state_reset, state_update, state_new = np.split(state @ weight.T + bias, 3, axis=1)
            reset = sigmoid(input_reset + state_reset)
            update = sigmoid(input_update + state_update)
            state = (1 - update) * np.tanh(input_new + reset * state_new) + update * state
            states.append(state)
        return np.stack(states, axis=1)

    def lstm(self, direction: str, inputs: Floats, mask: Bools) -> Floats:
        """Run one direction of the LSTM. Over padding, on either side, its state is zero."""
        from_inputs, weight, bias = self._recurrent("lstm", direction, inputs)
        cell = np.zeros((len(inputs), weight.shape[1]), np.float32)
        state = np.zeros_like(cell)
        states = []
        for from_input, is_word in zip(from_inputs, mask.T, strict=True):
            gates = from_input + state @ weight.T + bias
            input_gate, forget_gate, new, output_gate = np.split(gates, 4, axis=1)
            cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * np.tanh(new)
            cell *= is_word[:, None]
            state = sigmoid(output_gate) * np.tanh(cell)
            states.append(state)
        return np.stack(states, axis=1)

    def _recurrent(self, layer: str, direction: str, inputs: Floats) -> tuple[Floats, ...]:
        """Give what the inputs add at each step, and the weight and bias that the state meets."""
        input_weight = self.part(layer, f"weight_ih_{direction}")
        input_bias = self.part(layer, f"bias_ih_{direction}")
        state_weight = self.part(layer, f"weight_hh_{direction}")
        state_bias = self.part(layer, f"bias_hh_{direction}")
        from_inputs = (inputs @ input_weight.T + input_bias).swapaxes(0, 1)
        return from_inputs, state_weight, state_bias
