"""Who takes part: hxman's methods, a researcher's own class, or codes made elsewhere."""

import hashlib
import importlib.util
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from hxman import methods
from hxman.arrays import Codes, Floats, Ints, pack_signs
from hxman.bench.ablations import ABLATIONS
from hxman.bench.task import Task
from hxman.errors import HxmanError
from hxman.features import MODALITIES, Modality
from hxman.files import checked_path
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.tuning import tuned
from hxman.model.presets import Preset

_NAME = re.compile(r"[^\W_][\w.-]{0,63}")


@dataclass
class Fitted:
    """An entrant after training."""

    encode: Callable[[Modality, Ints], Codes | Floats]
    """Data set rows to codes, or real vectors: for each text, or for each distinct image."""
    settings: dict[str, Any] = field(default_factory=dict)
    pair_codes: dict[str, Codes] = field(default_factory=dict)
    """The database's "fused" and "learned" codes, where the method has them."""
    is_timed: bool = True
    changed: Sequence[str] = ()
    """How the user had it depart from its defaults."""


class Entrant(Protocol):
    name: str
    recipe: str
    """Differs whenever runs must not share a row of the table."""
    is_reusable: bool
    """Whether a finished run of the same recipe can be skipped."""

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """The code lengths and seeds to run. A length of 0 stands for real vectors."""

    def fit(self, task: Task, bits: int, seed: int, checkpoints: Path) -> Fitted: ...


class BuiltIn:
    is_reusable = True

    def __init__(self, name: str, settings: Mapping[str, object], tune: bool) -> None:
        self._example = methods.create(name, **settings)  # type: ignore[arg-type]
        tried = self._example.candidates if tune else ()
        self.name = self._method = name
        self.recipe = repr((version("hxman"), self._example.settings, sorted(settings), tried))
        self._settings, self._tune = settings, tune

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        return _every(bits if self._example.is_binary else [0], seeds)

    def fit(self, task: Task, bits: int, seed: int, checkpoints: Path) -> Fitted:
        method = self._fitted(task.part(task.split.training), bits or 1, seed, checkpoints)

        def encode(modality: Modality, rows: Ints) -> Codes | Floats:
            part = task.part(rows)
            values = method.project(modality, part.images if modality == "image" else part.texts)
            return pack_signs(values) if method.is_binary else values

        database = task.part(task.split.database)
        offered = {
            "fused": method.fused_codes(database.images.take(database.image_of), database.texts)
        }
        if np.array_equal(task.split.training, task.split.database):
            offered["learned"] = method.learned_codes
        pair_codes = {kind: codes for kind, codes in offered.items() if codes is not None}
        changed = [f"{key}={value}" for key, value in self._settings.items() if key != "preset"]
        if not self._tune and len(method.candidates) > 1:
            changed.append("not tuned")
        return Fitted(encode, dict(method.settings), pair_codes, changed=changed)

    def _fitted(self, training: Examples, bits: int, seed: int, checkpoints: Path) -> Method:
        method = methods.create(self._method, bits, seed, **self._settings)
        if self._tune and len(method.candidates) > 1:
            method = tuned(method, self._settings, *training.split(seed), checkpoints)
            if method.needs_validation:
                return method
        # A method that picks no epoch has no further use for held-out pairs.
        method.learn(training, Session(checkpoint=checkpoints / "untuned.safetensors"))
        return method


class Ablated(BuiltIn):
    """HX_MAN with one change, at the shortest length only."""

    def __init__(self, name: str, settings: Mapping[str, object], tune: bool) -> None:
        super().__init__("hxman", settings, tune)
        self.name = name

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        return _every([min(bits)], seeds)


class OwnClass:
    """`Class(bits, seed)`, with `fit`, `encode_images` and `encode_texts` over NumPy arrays."""

    is_reusable = True

    def __init__(self, spec: str) -> None:
        file, _, self.name = spec.rpartition(":")
        path = checked_path(file)
        found = importlib.util.spec_from_file_location(f"hxman_entrant_{path.stem}", path)
        if not (path.is_file() and found and found.loader):
            raise HxmanError(f"There is no Python file {path}; write a method as my.py:Class.")
        self.recipe = hashlib.sha256(path.read_bytes()).hexdigest()
        module = sys.modules[found.name] = importlib.util.module_from_spec(found)
        # As for a script: its neighbours can be imported.
        sys.path.append(str(path.resolve().parent))
        try:
            found.loader.exec_module(module)
            self._class = getattr(module, self.name)
        except Exception as error:
            raise HxmanError(f"Cannot load {spec} ({error!r}); mend it and run again.") from error

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        return _every(bits, seeds)

    def fit(self, task: Task, bits: int, seed: int, checkpoints: Path) -> Fitted:
        training, method = task.part(task.split.training), self._class(bits=bits, seed=seed)
        method.fit(
            training.images.pooled[training.image_of], training.texts.pooled, training.labels
        )

        def encode(modality: Modality, rows: Ints) -> Codes:
            part = task.part(rows)
            pooled = (part.images if modality == "image" else part.texts).pooled
            codes = np.asarray(getattr(method, f"encode_{modality}s")(pooled))
            shape = len(pooled), -(-bits // 8)
            if codes.dtype != np.uint8 or codes.shape != shape:
                raise HxmanError(
                    f"encode_{modality}s must return uint8 of shape {shape}; use numpy.packbits."
                )
            return codes

        return Fitted(encode)


class OwnCodes:
    """An .npz file as `hxman encode` writes it."""

    recipe, is_reusable = "codes", False  # One name may be given a file for each length.

    def __init__(self, name: str, file: Path) -> None:
        self.name, self._file = name, file
        try:
            with np.load(file, allow_pickle=False) as archive:
                both = np.stack([archive["image_codes"], archive["text_codes"]])
                self._rows = archive.get("rows")
                self._codes, self._bits = _packed(both, archive.get("bits"))
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise HxmanError(
                f"Cannot read codes from {file} ({error}); give an .npz file with image_codes and "
                "text_codes of one shape: packed uint8, or a column for each bit."
            ) from None

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        return [(self._bits, 0)]

    def fit(self, task: Task, bits: int, seed: int, checkpoints: Path) -> Fitted:
        listed = np.arange(task.size) if self._rows is None else self._rows
        if len(listed) != self._codes.shape[1] or not np.isin(task.rows, listed).all():
            raise HxmanError(f"{self._file} needs a row for each of the {task.size:,} pairs.")
        order = np.argsort(listed)

        def encode(modality: Modality, rows: Ints) -> Codes:
            if modality == "image":
                rows = rows[np.unique(task.part(rows).image_of, return_index=True)[1]]
            return np.asarray(
                self._codes[MODALITIES.index(modality)][
                    order[np.searchsorted(listed, rows, sorter=order)]
                ]
            )

        return Fitted(encode, is_timed=False)


def _packed(both: NDArray[Any], stated_bits: Any) -> tuple[Codes, int]:
    """Packed codes are uint8 with a byte above 1, or with `bits` stated. Others are signs."""
    _, _, columns = both.shape
    if both.dtype == np.uint8 and (stated_bits is not None or both.max() > 1):
        bits = 8 * columns if stated_bits is None else int(stated_bits)
        if -(-bits // 8) != columns:
            raise ValueError(f"{columns} bytes a row do not make {bits} bits")
        return both, bits
    if both.dtype.kind not in "bf" and not np.isin(both, (-1, 0, 1)).all():
        raise ValueError(f"it holds {both.dtype} values that are not bits")
    return np.packbits(both > 0, axis=2, bitorder="little"), columns


def gather(
    names: Sequence[str],
    codes: Mapping[str, Path],
    settings: Mapping[str, object],
    preset: Preset,
    tune: bool,
) -> list[Entrant]:
    """Settings are keyed `method.setting`. Those of hxman also hold for its ablations."""
    names = [each for name in names for each in (ABLATIONS if name == "ablations" else [name])]
    given: dict[str, dict[str, object]] = {name: {} for name in names if ":" not in name}
    if given.keys() & ABLATIONS.keys():
        given.setdefault("hxman", {})
    for key, value in settings.items():
        method, _, setting = key.partition(".")
        if method not in given or setting in ("bits", "seed"):
            raise HxmanError(f"Cannot set {key}; name a method of this run, as in scm.ridge=0.1.")
        given[method][setting] = value

    def entrant(name: str) -> Entrant:
        if name in ABLATIONS:
            changed = {**given["hxman"], **ABLATIONS[name].settings, **given[name]}
            return Ablated(name, preset.settings("hxman", changed), tune)
        if name.endswith(".py"):
            raise HxmanError(f"{name} names no class; write it as {name}:Class.")
        if name in given:
            return BuiltIn(name, preset.settings(name, given[name]), tune)
        return OwnClass(name)

    entrants = [*map(entrant, names), *(OwnCodes(name, file) for name, file in codes.items())]
    unused = [name for name in [*methods.names(), *ABLATIONS] if name not in names]
    _check_names([*(entrant.name.lower() for entrant in entrants), *unused])
    return entrants


def _check_names(taken: list[str]) -> None:
    for name in taken:
        if taken.count(name) > 1:
            raise HxmanError(f"The name {name!r} is taken by another method; give it a new name.")
        if not _NAME.fullmatch(name):
            raise HxmanError(f"Cannot list {name!r}; give it a new name, of letters and digits.")


def _every(bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
    return [(length, seed) for length in bits for seed in seeds]
