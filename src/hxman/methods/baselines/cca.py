"""CCA: the signs of the directions in which images and texts correlate most.

Hotelling, "Relations between two sets of variates", Biometrika 1936.
"""

from hxman.methods.base import Session
from hxman.methods.baselines.linear import RIDGES, LinearMethod, RidgeSettings, whitener
from hxman.methods.examples import Examples


class Cca(LinearMethod):
    """Canonical correlation analysis, with a bit for each pair of directions."""

    name = "cca"
    Settings = RidgeSettings
    candidates = RIDGES

    def _learn(self, examples: Examples, session: Session) -> None:
        x, y = self._centred(examples)
        white_x = whitener(x, self.settings.ridge)
        white_y = whitener(y, self.settings.ridge)
        left, right = self._leading_pairs(white_x.T @ (x.T @ y) @ white_y)
        self._keep(white_x @ left, white_y @ right)
