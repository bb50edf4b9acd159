"""A researcher's own class, given the same settings, tuning and rows as a baseline."""

import ast
import copy
import inspect
import json
import time
from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hxman.core.features import Modality
from hxman.messages.errors import HxmanError
from hxman.methods.examples import Examples
from hxman.research.bench.entrant import FittedEntrant, tuning_seed
from hxman.research.bench.own_inputs import (
    HeldOutPairs,
    asks_for,
    checked_codes,
    encode_both_sides,
    encode_side,
    fit_to,
)
from hxman.research.bench.own_source import load_class
from hxman.research.bench.task import BenchTask
from hxman.util.arrays import Codes, Ints
from hxman.util.files import checked_path

Settings = dict[str, object]


class _Choice(NamedTuple):
    settings: Settings
    needs_validation: bool
    """Whether each training needs held-out pairs, since the class does not say what it chose."""
    seconds: float


class UserClassEntrant:
    """A user's `Class(bits, seed, **settings)`, with `fit`, `encode_images` and `encode_texts`."""

    has_pair_coder = False

    def __init__(self, spec: str, given: Mapping[str, object], tune: bool) -> None:
        file, _, self.name = spec.rpartition(":")
        self._class, self.recipe = load_class(checked_path(file), self.name)
        fixed = {name: self._setting(name, value) for name, value in given.items()}
        self._changed = [f"{name}={value}" for name, value in given.items()]

        self._change: Settings = {}  # What a variant sets, over the chosen settings.
        self._choices: dict[tuple[int, int], _Choice] = {}  # The variants share it.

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

    def tune(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> float:
        """Choose among the class's candidates, and let it choose its `kept_settings`."""
        return self._choice(task, bits, seed).seconds

    def fit(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> FittedEntrant:
        """Train the class on the task's training pairs."""
        training = task.part(task.split.training)
        changed = list(self._changed)
        choice = self._choice(task, bits, seed)
        settings = choice.settings | self._change
        if choice.needs_validation:
            changed.append("not fitted to the validation pairs, since it has no kept_settings")
            rest, validation = training.split(seed)
            method = self._fitted(settings, rest, HeldOutPairs(validation, bits), bits, seed)
        else:
            method = self._fitted(settings, training, None, bits, seed)

        database = task.part(task.split.database)
        pair_codes = {}
        if hasattr(method, "encode_pairs"):
            pair_codes["fused"] = encode_both_sides(method, database, bits)
        learned = getattr(method, "learned_codes", None)
        is_database = np.array_equal(task.split.training, task.split.database)
        if learned is not None and not choice.needs_validation and is_database:
            pair_codes["learned"] = checked_codes("learned_codes", learned, len(database), bits)

        def encode(modality: Modality, rows: Ints) -> Codes:
            return encode_side(method, modality, task.part(rows), bits)

        recorded = json.loads(json.dumps(settings, default=repr), parse_constant=str)
        return FittedEntrant(encode, recorded, pair_codes, changed=changed)

    def variant(self, name: str, given: Mapping[str, object]) -> "UserClassEntrant":
        """Make the entrant for one of the class's `variants`, which shares this one's tuning."""
        variants = getattr(self._class, "variants", {})
        is_a_dictionary = isinstance(variants, dict)
        if not is_a_dictionary or not all(isinstance(v, dict) for v in variants.values()):
            raise HxmanError("bench_entrant.bad_variants", name=self.name)
        if name not in variants:
            raise HxmanError("bench_entrant.unknown_variant", name=self.name, variant=name)
        variant = copy.copy(self)
        variant.name = f"{self.name}-{name}"
        change = variants[name] | {key: self._setting(key, value) for key, value in given.items()}
        variant._change = change
        variant._changed = [*self._changed, *(f"{key}={value}" for key, value in change.items())]
        variant.recipe += repr(sorted(given.items()))
        return variant

    @property
    def _takes_validation(self) -> bool:
        return hasattr(self._class, "fit") and asks_for(self._class.fit, "validation")

    def _choice(self, task: BenchTask, bits: int, seed: int) -> _Choice:
        key = bits, tuning_seed(seed, self._takes_validation)
        if key not in self._choices:
            self._choices[key] = self._choose(task.part(task.split.training), *key)
        return self._choices[key]

    def _choose(self, training: Examples, bits: int, seed: int) -> _Choice:
        """Choose on the same held-out pairs as a baseline does, and by the same score."""
        if len(self._tried) == 1 and not self._takes_validation:
            return _Choice(self._tried[0], needs_validation=False, seconds=0)
        started = time.monotonic()
        rest, validation = training.split(seed)
        held_out = HeldOutPairs(validation, bits)
        trials = (
            (settings, self._fitted(settings, rest, held_out, bits, seed))
            for settings in self._tried
        )
        settings, method = max(trials, key=lambda trial: held_out.score(trial[1]))
        kept = getattr(method, "kept_settings", None) if self._takes_validation else {}
        return _Choice(settings | (kept or {}), kept is None, time.monotonic() - started)

    def _fitted(
        self,
        settings: Settings,
        examples: Examples,
        validation: HeldOutPairs | None,
        bits: int,
        seed: int,
    ) -> Any:
        method = self._class(bits=bits, seed=seed, **settings)
        fit_to(method, examples, validation)
        return method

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
