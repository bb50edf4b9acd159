"""Codes that were made elsewhere: .npz files as `hxman encode` writes them, or .mat files."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hxman.core.features import Modality
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import Notice, notice
from hxman.models.export import FORMAT_VERSION
from hxman.research.bench import kit_files
from hxman.research.bench.entrant import FittedEntrant
from hxman.research.bench.task import BenchTask
from hxman.research.datasets.variables import Variables, is_mat
from hxman.util.arrays import Codes, Ints

# The research kits save the queries' codes (q_img, q_txt) apart from the database's (r_img, r_txt).
_KIT_SIDES = ("img", "txt")


class UserCodesEntrant:
    """A user's files of codes. Those of one length are its seeds, in the order given."""

    recipe = "codes"
    has_pair_coder = False

    def __init__(self, name: str, files: Sequence[Path]) -> None:
        if not files:
            raise HxmanError("codes_file.none_given", name=name)
        self.name = name
        self._by_length: dict[int, list[CodesFile]] = defaultdict(list)
        for file in files:
            if files.count(file) > 1:
                raise HxmanError("codes_file.given_twice", name=name, path=file)
            codes = CodesFile(file)
            self._by_length[codes.bits].append(codes)

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return the lengths and seeds of the files, whatever was asked for."""
        return [
            (length, seed)
            for length, files in self._by_length.items()
            for seed in range(len(files))
        ]

    def load_libraries(self) -> None:
        """Do nothing, since nothing is trained."""

    def tune(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> float:
        """Do nothing, since there is nothing to choose."""
        return 0

    def fit(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> FittedEntrant:
        """Look the codes up in their file; there is nothing to train."""
        file = self._by_length[bits][seed]
        place = file.places(task)

        def encode(modality: Modality, rows: Ints) -> Codes:
            if modality == "image":
                rows = rows[np.unique(task.part(rows).image_of, return_index=True)[1]]
            return file.codes[modality][place[rows]]

        searched = place[task.split.database]
        fused = {"fused": file.codes["fused"][searched]} if "fused" in file.codes else {}
        return FittedEntrant(encode, {"file": str(file.path)}, fused, is_timed=False)


class CodesFile:
    """The image codes, the text codes and any fused codes in one file, packed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            variables = Variables.read(path)
        except HxmanError as error:
            raise HxmanError("codes_file.unreadable", reason=error.notice) from None
        self._variables = variables
        kinds = ["image", "text"]
        if variables.find("fused_codes"):
            kinds.append("fused")
        self._is_a_kits = not variables.find("image_codes") and bool(variables.find("q_img"))
        variables.check_format(kit_files.FORMAT_VERSION if self._is_a_kits else FORMAT_VERSION)
        if self._is_a_kits:
            kinds = ["image", "text"]
            arrays = [self._queries_then_database(side) for side in _KIT_SIDES]
        else:
            arrays = [variables.get(f"{kind}_codes") for kind in kinds]
        shape, *others = {getattr(array, "shape", ()) for array in arrays}
        if others or len(shape) not in (1, 2):
            raise self._unfit(notice("codes_file.holds", contents=variables.listing()))
        stacked = np.atleast_3d(np.stack(arrays))  # MATLAB's single columns come as vectors.
        if is_mat(path) and not self._is_a_kits and stacked.shape[1] < stacked.shape[2]:
            stacked = stacked.swapaxes(1, 2)
        packed, self.bits = self._packed(stacked, variables.get("bits"))
        self.codes: dict[str, Codes] = dict(zip(kinds, packed, strict=True))

    def places(self, task: BenchTask) -> Ints:
        """Return where in the file each row of the data set is."""
        count = len(self.codes["image"])
        if self._is_a_kits:
            listed = self._rows_of_kit(task)
        elif self._variables.find("rows"):
            listed = self._variables.row_numbers("rows", task.size)
        else:  # It has every row, or those of the exported features.
            listed = task.rows if count == len(task.rows) else np.arange(task.size)
        scored = np.concatenate([task.split.queries, task.split.database])
        if len(listed) != count or not np.isin(scored, listed).all():
            raise HxmanError("codes_file.too_few_rows", path=self.path, count=task.size)
        place = np.zeros(task.size, np.int64)
        place[listed] = np.arange(count)
        return place

    def _queries_then_database(self, side: str) -> NDArray[Any]:
        """Join a kit's two arrays for one side, which have an item in each row."""
        parts = [np.asarray(self._variables.get(f"{part}_{side}")) for part in "qr"]
        if any(part.ndim != 2 for part in parts) or parts[0].shape[1] != parts[1].shape[1]:
            raise self._unfit(notice("codes_file.holds", contents=self._variables.listing()))
        return np.vstack(parts)

    def _rows_of_kit(self, task: BenchTask) -> Ints:
        """A kit's file names no rows, so its sizes and any labels must be those of the split."""
        queries, database, _ = task.split
        for part, rows in ("q", queries), ("r", database):
            counts = {len(self._variables.get(f"{part}_{side}")) for side in _KIT_SIDES}
            labels = self._variables.get(f"{part}_l")
            expected = task.part(rows).label_matrix()
            has_others = labels is not None and not np.array_equal(labels, expected)
            if counts != {len(rows)} or has_others:
                raise HxmanError(
                    "codes_file.other_split",
                    path=self.path,
                    queries=len(queries),
                    database=len(database),
                )
        return np.concatenate([queries, database])

    def _packed(self, codes: NDArray[Any], stated: Any) -> tuple[Codes, int]:
        """Packed codes are uint8 with a byte above 1, or with more `bits` stated than columns."""
        columns = codes.shape[2]
        if codes.dtype.kind not in "biuf" or not codes.size or not np.isfinite(codes).all():
            raise self._unfit(notice("codes_file.not_finite"))
        are_bytes = codes.min() >= 0 and codes.max() > 1 and (codes % 1 == 0).all()
        if codes.dtype == np.uint8:
            bits = 8 * columns if are_bytes else columns
            if stated is not None:
                possible = sorted({bits, *range(8 * columns - 7, 8 * columns + 1)})
                name = notice("codes_file.bits_named", path=self.path)
                bits = one_of(name, np.squeeze(stated).tolist(), possible)
            if are_bytes or bits != columns:
                return codes, bits
        if are_bytes or (codes.dtype.kind in "iu" and np.abs(codes).max() > 1):
            raise self._unfit(notice("codes_file.not_bits", dtype=str(codes.dtype)))
        return np.packbits(codes > 0, axis=2, bitorder="little"), columns

    def _unfit(self, reason: Notice) -> HxmanError:
        return HxmanError("codes_file.unfit", path=self.path, reason=reason)
