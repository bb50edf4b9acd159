"""Training the deep baselines' heads, in the same loop as HX_MAN."""

from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from hxman import environment
from hxman.arrays import Floats, Ints
from hxman.methods.baselines.heads import Output
from hxman.methods.examples import Examples, Validation
from hxman.methods.loop import Trainer
from hxman.methods.optimisers import one_cycle

if TYPE_CHECKING:
    from hxman.methods.baselines.heads import HeadMethod


class Head(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, method: "HeadMethod", pooled: Floats) -> None:
        super().__init__()
        inputs, width = torch.tensor(pooled).float(), method.settings.width
        self.register_buffer("mean", inputs.mean(dim=0))
        self.register_buffer("spread", (inputs - self.mean).std().reshape(1) + 1e-6)
        self.trunk, self.hash = nn.Linear(pooled.shape[1], width), nn.Linear(width, method.bits)
        self.dropout, self._squashes = nn.Dropout(method.settings.dropout), method.squashes

    def forward(self, pooled: Floats) -> Output:
        x = (self.mean.new_tensor(pooled) - self.mean) / self.spread
        hidden = self.dropout(self.trunk(x).relu())
        values = self.hash(hidden)
        return Output(hidden, values.tanh() if self._squashes else values)


def train_heads(
    method: "HeadMethod", examples: Examples, validation: Validation, checkpoint: Path | None
) -> dict[str, Floats]:
    labels = examples.label_matrix()

    def loss(rows: Ints, _progress: float) -> Tensor:
        images = image(examples.images.pooled[examples.image_of[rows]])
        texts = text(examples.texts.pooled[rows])
        return method.loss(images, texts, image.mean.new_tensor(labels[rows]), dict(extra))

    @torch.no_grad()
    def validate() -> float:
        searched = validation.database
        outputs = image(searched.images.pooled), text(searched.texts.pooled)
        return validation.score(*(output.values.cpu().numpy() for output in outputs))

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(method.seed)
        image, text = Head(method, examples.images.pooled), Head(method, examples.texts.pooled)
        shapes = method.extra_weights(labels.shape[1])
        extra = nn.ParameterDict(
            {n: torch.randn(shape) / shape[1] ** 0.5 for n, shape in shapes.items()}
        )
        heads = nn.ModuleDict({"image": image, "text": text})
        network = nn.ModuleList([heads, extra]).to(environment.device())
        groups, rows = one_cycle(network.parameters(), settings := method.settings), len(examples)
        Trainer(network, groups, loss, validate, rows, settings, method.seed, checkpoint).run()
    return {name: weights.cpu().numpy() for name, weights in heads.state_dict().items()}
