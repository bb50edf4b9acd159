"""Who takes part: hxman's methods, a researcher's own class, or codes made elsewhere."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from hxman import __version__, methods
from hxman.core.features import Modality
from hxman.messages.errors import HxmanError
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.tuning import tuned
from hxman.models.presets import Preset
from hxman.research.bench.ablations import ABLATIONS, PAPER_CANDIDATES, STATED
from hxman.research.bench.entrant import Entrant, Fitted
from hxman.research.bench.own_class import OwnClass
from hxman.research.bench.own_codes import OwnCodes
from hxman.research.bench.task import Task
from hxman.util.arrays import Codes, Floats, Ints, pack_signs

_NAME = re.compile(r"[^\W_][\w.-]{0,63}")


class BuiltIn:
    def __init__(self, name: str, settings: Mapping[str, object], tune: bool) -> None:
        self._example = methods.create(name, **settings)  # type: ignore[arg-type]
        is_paper = settings.get("preset") == "paper"
        self._candidates = PAPER_CANDIDATES if is_paper else self._example.candidates
        tried = self._candidates if tune else ()
        self.name = self._method = name
        self.recipe = repr((__version__, self._example.settings, sorted(settings), tried))
        self._settings, self._tune = settings, tune
        self.tuned_blocks = self._example.tuned_blocks if self._example.needs_tokens else None

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        return [*product(bits if self._example.is_binary else [0], seeds)]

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
        if not self._tune and len(self._candidates) > 1:
            changed.append("not tuned")
        return Fitted(encode, dict(method.settings), pair_codes, changed=changed)

    def _fitted(self, training: Examples, bits: int, seed: int, checkpoints: Path) -> Method:
        method = methods.create(self._method, bits, seed, **self._settings)
        if self._tune and len(self._candidates) > 1:
            split = training.split(seed)
            method = tuned(method, self._settings, *split, checkpoints, self._candidates)
            if method.needs_validation:
                return method
        # A method that picks no epoch has no further use for held-out pairs.
        method.learn(training, Session(checkpoint=checkpoints / "untuned.safetensors"))
        return method


class Variant(BuiltIn):
    """HX_MAN under another name."""

    def __init__(self, name: str, settings: Mapping[str, object], tune: bool) -> None:
        super().__init__("hxman", settings, tune)
        self.name = name


class Ablated(Variant):
    """HX_MAN with one change, at the shortest length only."""

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        return [*product([min(bits)], seeds)]


def gather(
    names: Sequence[str],
    codes: Mapping[str, Sequence[Path]],
    settings: Mapping[str, object],
    preset: Preset,
    tune: bool,
) -> list[Entrant]:
    """Settings are keyed `method.setting`. Those of hxman also hold for its ablations."""
    names = [each for name in names for each in (ABLATIONS if name == "ablations" else [name])]
    given: dict[str, dict[str, object]] = {name.rpartition(":")[2]: {} for name in names}
    if given.keys() & {*ABLATIONS, STATED}:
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
        if name == STATED:
            return Variant(name, preset.settings("hxman", given["hxman"] | given[name]), False)
        if name.endswith(".py"):
            raise HxmanError(f"{name} names no class; write it as {name}:Class.")
        if ":" in name:
            return OwnClass(name, given[name.rpartition(":")[2]], tune)
        return BuiltIn(name, preset.settings(name, given[name]), tune)

    entrants = [*map(entrant, names), *(OwnCodes(name, files) for name, files in codes.items())]
    unused = [name for name in [*methods.names(), *ABLATIONS, STATED] if name not in names]
    _check_names([*(entrant.name.lower() for entrant in entrants), *unused])
    return entrants


def tuned_blocks(field: Sequence[Entrant]) -> int:
    """The images are encoded once, so all that read their tokens must want the same ones."""
    wanted = {entrant.tuned_blocks for entrant in field if isinstance(entrant, BuiltIn)} - {None}
    if len(wanted) > 1:
        raise HxmanError("One run has one tuned_blocks; set it as hxman.tuned_blocks=N.")
    return next(iter(wanted), 0) or 0


def _check_names(taken: list[str]) -> None:
    for name in taken:
        if taken.count(name) > 1:
            raise HxmanError(f"The name {name!r} is taken by another method; give it a new name.")
        if not _NAME.fullmatch(name):
            raise HxmanError(f"Cannot list {name!r}; give it a new name, of letters and digits.")
