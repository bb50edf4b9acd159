"""A researcher's own class, given the same settings, tuning and rows as a baseline."""

import ast
import copy
import inspect
import json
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


class UserClassEntrant:
    """A user's `Class(bits, seed, **settings)`, with `fit`, `encode_images` and `encode_texts`."""

    def __init__(self, spec: str, given: Mapping[str, object], tune: bool) -> None:
        file, _, self.name = spec.rpartition(":")
        self._class, self.recipe = load_class(checked_path(file), self.name)
        fixed = {name: self._setting(name, value) for name, value in given.items()}
        self._changed = [f"{name}={value}" for name, value in given.items()]

        self._change: Settings = {}  # What a variant sets, over the chosen settings.
        self._choices: dict[tuple[int, int], Settings] = {}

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
        training = task.part(task.split.training)
        changed = list(self._changed)
        settings, method = self._trial(training, bits, seed)
        kept = getattr(method, "kept_settings", None) if self._takes_validation else {}
        if kept is None:
            changed.append("not fitted to the validation pairs, since it has no kept_settings")
        else:
            settings = settings | kept
            method = self._fitted(settings, training, None, bits, seed)

        database = task.part(task.split.database)
        pair_codes = {}
        if hasattr(method, "encode_pairs"):
            pair_codes["fused"] = encode_both_sides(method, database, bits)
        learned = getattr(method, "learned_codes", None)
        is_database = np.array_equal(task.split.training, task.split.database)
        if learned is not None and kept is not None and is_database:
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

    def _trial(self, training: Examples, bits: int, seed: int) -> tuple[Settings, Any]:
        """Return the run's settings and, if it takes validation pairs, a method fitted with them.

        The settings are chosen on the same held-out pairs as a baseline's, and by the same score.
        """
        if len(self._tried) == 1 and not self._takes_validation:
            return self._tried[0] | self._change, None
        rest, validation = training.split(seed)

        def fitted(settings: Settings) -> Any:
            return self._fitted(settings, rest, HeldOutPairs(validation, bits), bits, seed)

        method = None
        if len(self._tried) > 1 and (bits, seed) not in self._choices:
            trials = ((settings, fitted(settings)) for settings in self._tried)
            score = HeldOutPairs(validation, bits).score
            self._choices[bits, seed], method = max(trials, key=lambda trial: score(trial[1]))
        settings = self._choices.get((bits, seed), self._tried[0]) | self._change
        if not self._takes_validation:
            return settings, None
        if method is None or self._change:
            method = fitted(settings)
        return settings, method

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
