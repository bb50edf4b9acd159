"""Made-up pictures and sentences, which show what each linear layer's input looks like.

The outlier channels belong to the model more than to its input, so nothing of the user's is
needed, and a code never depends on what else was in the collection.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

_SENTENCES = [
    "cat",
    "a red kite above a windy beach",
    "two cooks are washing vegetables in a narrow kitchen .",
    "bridge night fog river longexposure 2019 travel",
    "stainless steel kettle, 1.7 l, cordless, model kx-40",
    "一位老人坐在公园的长椅上读报纸。",
    "ein kleines boot liegt am ufer eines bergsees",
    "an aerial view of farmland, with a road that crosses a canal and a row of tall trees "
    "casting long shadows over the fields, early on a winter morning",
]
_CHECK_SENTENCES = [
    "umbrella",
    "children climb a stone wall",
    "雨中的城市街道",
    "pan y queso fresco",
]


class CalibrationSamples(NamedTuple):
    """Inputs to calibrate a tower on, and others to check the quantised tower with."""

    to_calibrate: list[Any]
    to_check: list[Any]

    def map(self, change: Callable[[Any], Any]) -> "CalibrationSamples":
        """Apply a function to every sample."""
        return CalibrationSamples(
            [change(sample) for sample in self.to_calibrate],
            [change(sample) for sample in self.to_check],
        )


def sentences() -> CalibrationSamples:
    """Give texts of several lengths, styles and languages."""
    return CalibrationSamples(_SENTENCES, _CHECK_SENTENCES)


def pictures() -> CalibrationSamples:
    """Draw pictures of several sizes, the same ones each time."""
    return CalibrationSamples(_dead_leaves(6, seed=0), _dead_leaves(3, seed=1))


def _dead_leaves(count: int, seed: int) -> list[Image.Image]:
    """Draw heaps of discs, whose edges and scales resemble those of photographs."""
    random = np.random.default_rng(seed)
    drawn = []
    for side in np.geomspace(64, 448, count).astype(int).tolist():
        picture = Image.new("RGB", (side, side))
        draw = ImageDraw.Draw(picture)
        radii = random.pareto(1.2, 400) * side / 40 + 1
        for radius in np.sort(radii)[::-1]:
            x, y = random.uniform(0, side, 2)
            grey = random.uniform(0, 255)
            colour = np.clip(grey + random.normal(0, 35, 3), 0, 255)
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), tuple(map(int, colour)))
        drawn.append(picture)
    return drawn
