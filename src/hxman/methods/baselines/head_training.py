"""Training the deep baselines' heads, in the same loop as HX_MAN."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.loop import Trainer, stage_file
from hxman.methods.optimisers import one_cycle
from hxman.util import environment
from hxman.util.arrays import Floats, Ints


class HeadOutput(NamedTuple):
    """What a head's two layers give for a batch."""

    hidden: Tensor
    values: Tensor


class HeadBatch(NamedTuple):
    """What a loss is given: each head's layers, and the weights that only the loss uses."""

    image: HeadOutput
    text: HeadOutput
    labels: Tensor
    extra: dict[str, Tensor]


class HashHead(nn.Module):
    """Two layers, from one modality's standardised pooled features to its values."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, method: Method, squashes: bool, pooled: Floats) -> None:
        super().__init__()
        inputs = torch.tensor(pooled).float()
        width = method.settings.width
        self.register_buffer("mean", inputs.mean(dim=0))
        self.register_buffer("deviation", (inputs - self.mean).std().reshape(1) + 1e-6)
        self.trunk = nn.Linear(pooled.shape[1], width)
        self.hash = nn.Linear(width, method.bits)
        self.dropout = nn.Dropout(method.settings.dropout)
        self._squashes = squashes

    def forward(self, pooled: Floats) -> HeadOutput:
        x = (self.mean.new_tensor(pooled) - self.mean) / self.deviation
        hidden = self.dropout(self.trunk(x).relu())
        values = self.hash(hidden)
        return HeadOutput(hidden, values.tanh() if self._squashes else values)


def train_heads(
    method: Method,
    batch_loss: Callable[[HeadBatch], Tensor],
    shapes: dict[str, tuple[int, int]],
    squashes: bool,
    examples: Examples,
    session: Session,
) -> dict[str, Floats]:
    """Train a head for each modality, note the kept epoch in `method`, and give the weights.

    `shapes` are those of any extra weights that only `batch_loss` uses.
    """
    examples, validation = session.with_validation(examples, method.seed)
    labels = examples.label_matrix()
    settings = method.settings

    def loss(rows: Ints, _progress: float) -> Tensor:
        images = image(examples.images.pooled[examples.image_of[rows]])
        texts = text(examples.texts.pooled[rows])
        return batch_loss(
            HeadBatch(images, texts, image.mean.new_tensor(labels[rows]), dict(extra))
        )

    @torch.no_grad()
    def validate() -> float:
        searched = validation.database
        outputs = image(searched.images.pooled), text(searched.texts.pooled)
        return validation.score(*(output.values.cpu().numpy() for output in outputs))

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(method.seed)
        image = HashHead(method, squashes, examples.images.pooled)
        text = HashHead(method, squashes, examples.texts.pooled)
        extra = nn.ParameterDict(
            {n: torch.randn(shape) / shape[1] ** 0.5 for n, shape in shapes.items()}
        )
        heads = nn.ModuleDict({"image": image, "text": text})
        network = nn.ModuleList([heads, extra]).to(environment.device())
        groups = one_cycle(network.parameters(), settings)
        trainer = Trainer(
            network,
            groups,
            loss,
            validate,
            len(examples),
            settings,
            method.seed,
            stage_file(session.checkpoint, f"heads-{method.bits}"),
            session.stop_after.get("heads"),
        )
        method.kept_epochs = {"heads": trainer.run()}
    return {name: weights.cpu().numpy() for name, weights in heads.state_dict().items()}
