"""A run's codes as a .mat file, in the layout that the research kits' own scripts read."""

from pathlib import Path

import numpy as np
from scipy.io import savemat

from hxman.research.bench.scoring import SplitCodes
from hxman.research.bench.task import BenchTask
from hxman.util.arrays import unpack_signs
from hxman.util.files import replacing

FORMAT_VERSION = 1


def write_kit_file(file: Path, task: BenchTask, codes: SplitCodes, bits: int) -> None:
    """Write the queries' (`q_`) and the database's (`r_`) codes and labels, one pair a row."""
    queries = task.part(task.split.queries)
    database = task.part(task.split.database)
    arrays = {
        "q_img": unpack_signs(codes.image_queries[queries.image_of], bits),
        "q_txt": unpack_signs(codes.text_queries, bits),
        "q_l": queries.label_matrix().astype(np.float32),
        "r_img": unpack_signs(codes.images[database.image_of], bits),
        "r_txt": unpack_signs(codes.texts, bits),
        "r_l": database.label_matrix().astype(np.float32),
        "format": FORMAT_VERSION,
    }
    with replacing(file) as out:
        savemat(out, arrays, do_compression=True)
