"""A researcher's own class, given the same settings, tuning and rows as a baseline."""

import ast
import inspect
import json
import math
from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from hxman.core.features import Modality
from hxman.messages.errors import HxmanError
from hxman.methods.examples import Examples
from hxman.research.bench.entrant import FittedEntrant
from hxman.research.bench.own_source import load_class
from hxman.research.bench.task import BenchTask
from hxman.util.arrays import Codes, Ints
from hxman.util.files import checked_path

Settings = dict[str, object]


class UserClassEntrant:
    """A user's `Class(bits, seed, **settings)`, with `fit`, `encode_images` and `encode_texts`."""

    def __init__(self, spec: str, given: Mapping[str, object], tune: bool) -> None:
        file, _, self.name = spec.rpartition(":")
        self._class, self.recipe = load_class(checked_path(file), self.name)
        fixed = {name: self._setting(name, value) for name, value in given.items()}
        self._changed = [f"{name}={value}" for name, value in given.items()]

        candidates = self._candidates()
        if not tune and len(candidates) > 1:
            self._changed.append("not tuned")
        tried = [candidate | fixed for candidate in (candidates if tune else [{}])]
        distinct = {repr(sorted(settings.items())): settings for settings in tried}
        self._tried = list(distinct.values())
        if len(self._tried) > 1:
            self._changed.append(f"the best of {len(self._tried)} candidates on validation pairs")

        if self._tried != [{}]:
            self.recipe += repr((sorted(fixed.items()), tune))

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return each length with each seed."""
        return [*product(bits, seeds)]

    def load_libraries(self) -> None:
        """Do nothing, since its file has been run already."""

    def fit(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> FittedEntrant:
        """Tune and train the class on the task's training pairs."""
        settings = self._tuned(task.part(task.split.training), bits, seed)
        method = self._fitted(settings, task.part(task.split.training), bits, seed)
        database = task.part(task.split.database)
        pair_codes = {}
        if hasattr(method, "encode_pairs"):
            fused = method.encode_pairs(*_paired(database))
            pair_codes["fused"] = _checked("encode_pairs", fused, len(database), bits)
        learned = getattr(method, "learned_codes", None)
        if learned is not None and np.array_equal(task.split.training, task.split.database):
            pair_codes["learned"] = _checked("learned_codes", learned, len(database), bits)

        def encode(modality: Modality, rows: Ints) -> Codes:
            return _encode(method, modality, task.part(rows), bits)

        recorded = json.loads(json.dumps(settings, default=repr), parse_constant=str)
        return FittedEntrant(encode, recorded, pair_codes, changed=self._changed)

    def _fitted(self, settings: Settings, examples: Examples, bits: int, seed: int) -> Any:
        method = self._class(bits=bits, seed=seed, **settings)
        method.fit(*_paired(examples), np.array(examples.labels))
        return method

    def _tuned(self, training: Examples, bits: int, seed: int) -> Settings:
        """Choose the settings on the same held-out pairs as a baseline, and by the same score."""
        if len(self._tried) == 1:
            return self._tried[0]
        rest, validation = training.split(seed)

        def score(settings: Settings) -> float:
            method = self._fitted(settings, rest, bits, seed)
            images = _encode(method, "image", validation.database, bits)
            texts = _encode(method, "text", validation.database, bits)
            return sum(validation.map_of_codes(images, texts))

        return max(self._tried, key=score)

    def _candidates(self) -> list[Settings]:
        candidates = getattr(self._class, "candidates", None) or [{}]
        is_a_list = isinstance(candidates, Sequence)
        if not is_a_list or not all(isinstance(settings, dict) for settings in candidates):
            raise HxmanError("bench_entrant.bad_candidates", name=self.name)
        return list(candidates)

    def _setting(self, name: str, value: object) -> object:
        """Text is read as a Python literal, unless the default is text too."""
        parameters = inspect.signature(self._class).parameters
        kinds = {parameter.kind for parameter in parameters.values()}
        if name not in parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
            known = ", ".join(key for key in parameters if key not in ("bits", "seed"))
            if not known:
                raise HxmanError("bench_entrant.no_settings", name=self.name, setting=name)
            raise HxmanError(
                "bench_entrant.unknown_setting", name=self.name, setting=name, known=known
            )
        default = parameters[name].default if name in parameters else None
        if not isinstance(value, str) or isinstance(default, str):
            return value
        literal = _literal(value)
        if isinstance(default, Real) and not isinstance(literal, Real | None):
            raise HxmanError(
                "bench_entrant.bad_setting",
                name=self.name,
                setting=name,
                default=default,
                value=value,
            )
        return literal


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _paired(examples: Examples) -> tuple[Any, Any]:
    """Copies, so that a method which scales its inputs in place spoils no later candidate."""
    return examples.images.pooled[examples.image_of], examples.texts.pooled.copy()


def _encode(method: Any, modality: Modality, examples: Examples, bits: int) -> Codes:
    pooled = examples.of(modality).pooled
    name = f"encode_{modality}s"
    return _checked(name, getattr(method, name)(pooled.copy()), len(pooled), bits)


def _checked(origin: str, given: object, rows: int, bits: int) -> Codes:
    codes = np.asarray(given)
    shape = (rows, math.ceil(bits / 8))
    if codes.dtype != np.uint8 or codes.shape != shape:
        raise HxmanError("bench_entrant.bad_codes", origin=origin, shape=shape)
    return codes
