"""The Wikipedia benchmark's official features and lists (Rasiwasia et al., ACM MM 2010)."""

from pathlib import Path

import numpy as np

from hxman.messages.notices import notice
from hxman.research.datasets import matlab
from hxman.research.datasets.numeric import PairArrays
from hxman.research.datasets.parts import lines, part
from hxman.research.datasets.variables import Variables
from hxman.sources.pairs import Pairs

_LAYOUT = notice("data_set_layout.wiki")


def matches(path: Path) -> bool:
    """Tell whether this is the file of features, or its folder."""
    return path.name == "raw_features.mat" or (path / "raw_features.mat").is_file()


def read(path: Path) -> Pairs | PairArrays:
    """Read the features, with the categories in the two lists as their labels."""
    folder = path if path.is_dir() else path.parent
    variables = Variables(path, Variables.read(folder / "raw_features.mat").values)
    for key, name in ("L_tr", "trainset"), ("L_te", "testset"):
        rows = lines(part(folder, f"{name}_txt_img_cat.list", _LAYOUT))
        variables.values[key] = np.array([row.split()[-1] for row in rows if row])
    return matlab.pairs_in(variables, {})
