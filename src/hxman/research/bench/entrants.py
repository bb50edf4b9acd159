"""Who takes part: hxman's methods, a researcher's own class, or codes made elsewhere."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from hxman import __version__, methods
from hxman.core.features import Modality
from hxman.messages.errors import HxmanError, one_of
from hxman.methods.base import Method, Session
from hxman.methods.baselines.heads import HeadMethod
from hxman.methods.examples import Examples
from hxman.methods.hxman.settings import PaperSettings
from hxman.methods.tuning import tuned
from hxman.models.presets import Preset
from hxman.research.bench.ablations import ABLATIONS, PAPER_CANDIDATES, STATED
from hxman.research.bench.entrant import Entrant, FittedEntrant
from hxman.research.bench.own_class import UserClassEntrant
from hxman.research.bench.own_codes import UserCodesEntrant
from hxman.research.bench.task import BenchTask
from hxman.util.arrays import Codes, Floats, Ints, pack_signs

# A name becomes part of a file's name.
_NAME = re.compile(r"[^\W_][\w.-]{0,63}")
# The deep baselines are offered HX_MAN's loss too, beside their own candidates.
_RANKING_CANDIDATES = tuple({"loss": "ranking", "learning_rate": rate} for rate in (1e-3, 3e-4))


class BuiltInEntrant:
    """One of hxman's own methods."""

    def __init__(self, name: str, settings: Mapping[str, object], tune: bool) -> None:
        self.name = name
        self._method = one_of("method", name, methods.names())
        self.settings = settings
        self.tune = tune
        self._example = methods.create(self._method, **settings)  # type: ignore[arg-type]
        self._candidates = _candidates_of(self._example)
        tried = self._candidates if tune else ()
        self.recipe = repr((__version__, self._example.settings, sorted(settings), tried))
        if self._example.needs_validation:
            self.recipe += "trained again on all pairs"
        self._has_choice = len(tried) > 1
        self._choices: dict[tuple[int, int], Mapping[str, object]] = {}
        self.tuned_blocks = self._example.tuned_blocks if self._example.needs_tokens else None

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return each length with each seed. A method of real vectors has only the length 0."""
        return [*product(bits if self._example.is_binary else [0], seeds)]

    def load_libraries(self) -> None:
        """Import what the method would import as it learns."""
        self._example.load_libraries()

    def fit(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> FittedEntrant:
        """Tune and train the method on the task's training pairs."""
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
        changed = [f"{key}={value}" for key, value in self.settings.items() if key != "preset"]
        if not self.tune and len(self._candidates) > 1:
            changed.append("not tuned")
        is_baseline_with_choice = isinstance(method, HeadMethod) and "loss" not in self.settings
        if is_baseline_with_choice and method.settings.loss == "ranking":
            changed.append("chose the ranking loss in some or all runs")
        return FittedEntrant(encode, dict(method.settings), pair_codes, changed=changed)

    def chosen_settings(
        self, training: Examples, bits: int, seed: int, checkpoints: Path
    ) -> Mapping[str, object]:
        """Return the settings that its own run has. It is tuned now, if it has not been yet."""
        if not self._has_choice:
            return self.settings
        if (bits, seed) not in self._choices:
            self._tuned(training, bits, seed, checkpoints)
        return self._choices[bits, seed]

    def _tuned(self, training: Examples, bits: int, seed: int, checkpoints: Path) -> Method:
        start = methods.create(self._method, bits, seed, **self.settings)
        best = tuned(start, self.settings, *training.split(seed), checkpoints, self._candidates)
        self._choices[bits, seed] = dict(best.settings)
        return best

    def _fitted(self, training: Examples, bits: int, seed: int, checkpoints: Path) -> Method:
        if self._has_choice:
            method = self._tuned(training, bits, seed, checkpoints)
        else:
            method = methods.create(self._method, bits, seed, **self.settings)
        return _trained_on_all(method, training, checkpoints)


class HxmanVariant(BuiltInEntrant):
    """HX_MAN under another name."""

    def __init__(self, name: str, settings: Mapping[str, object], tune: bool) -> None:
        super().__init__(name="hxman", settings=settings, tune=tune)
        self.name = name


class AblatedHxman(HxmanVariant):
    """HX_MAN with one change, at the shortest length only. The rest is as the whole chose it."""

    def __init__(self, name: str, whole: BuiltInEntrant, change: Mapping[str, object]) -> None:
        super().__init__(name, {**whole.settings, **change}, whole.tune)
        self._whole = whole
        self._change = change
        self.recipe += whole.recipe

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return the shortest length with each seed."""
        return [*product([min(bits)], seeds)]

    def _fitted(self, training: Examples, bits: int, seed: int, checkpoints: Path) -> Method:
        rest = self._whole.chosen_settings(training, bits, seed, checkpoints)
        method = methods.create("hxman", bits, seed, **{**rest, **self._change})
        return _trained_on_all(method, training, checkpoints)


def gather(
    names: Sequence[str],
    codes: Mapping[str, Sequence[Path]],
    settings: Mapping[str, object],
    preset: Preset,
    tune: bool,
) -> list[Entrant]:
    """Make the entrants. Settings are keyed `method.setting`; hxman's hold for its ablations."""
    names = _with_ablations_spelled_out(names)
    given = _settings_by_method(names, settings)

    @cache  # An ablation shares the whole network's entrant, and so its tuning.
    def built_in(name: str) -> BuiltInEntrant:
        return BuiltInEntrant(name, preset.settings(name, given[name]), tune)

    @cache
    def own_class(file: str, name: str) -> UserClassEntrant:
        return UserClassEntrant(f"{file}:{name}", given[name], tune)

    def entrant(name: str) -> Entrant:
        if name in ABLATIONS:
            change = preset.settings("hxman", {**ABLATIONS[name].settings, **given[name]})
            return AblatedHxman(name, built_in("hxman"), change)
        if name == STATED:
            return HxmanVariant(
                name, preset.settings("hxman", given["hxman"] | given[name]), tune=False
            )
        if name.endswith(".py"):
            raise HxmanError("bench_entrant.no_class_named", name=name)
        if ":" in name:
            file, _, title = name.rpartition(":")
            class_name, dash, variant = title.partition("-")
            whole = own_class(file, class_name)
            return whole.variant(variant, given[title]) if dash else whole
        return built_in(name)

    entrants = [entrant(name) for name in names]
    entrants += [UserCodesEntrant(name, files) for name, files in codes.items()]
    unused = [name for name in [*methods.names(), *ABLATIONS, STATED] if name not in names]
    _check_names([*(entrant.name.lower() for entrant in entrants), *unused])
    return entrants


def tuned_blocks(entrants: Sequence[Entrant]) -> int:
    """Return how many blocks are tuned. Images are encoded once, so all entrants must agree."""
    wanted = {
        entrant.tuned_blocks
        for entrant in entrants
        if isinstance(entrant, BuiltInEntrant) and entrant.tuned_blocks is not None
    }
    if len(wanted) > 1:
        raise HxmanError("bench_entrant.tuned_blocks_differ")
    return wanted.pop() if wanted else 0


def _candidates_of(method: Method) -> Sequence[Mapping[str, object]]:
    if isinstance(method.settings, PaperSettings):
        return PAPER_CANDIDATES
    if isinstance(method, HeadMethod):
        return (*method.candidates, *_RANKING_CANDIDATES)
    return method.candidates


def _trained_on_all(method: Method, training: Examples, checkpoints: Path) -> Method:
    """Train on every pair. A neural method first finds, on held-out pairs, when to stop."""
    if not method.needs_validation:
        method.learn(training, Session())
        return method
    rest, validation = training.split(method.seed)
    if not method.kept_epochs:  # Or else its tuning has found that.
        method.learn(rest, Session(validation, checkpoints / "untuned.safetensors"))
    final = methods.create(method.name, method.bits, method.seed, **dict(method.settings))
    final.learn(training, Session(validation, checkpoints / "all.safetensors", method.kept_epochs))
    return final


def _with_ablations_spelled_out(names: Sequence[str]) -> list[str]:
    spelled_out: list[str] = []
    for name in names:
        spelled_out += ABLATIONS if name == "ablations" else [name]
    return spelled_out


def _settings_by_method(
    names: Sequence[str], settings: Mapping[str, object]
) -> dict[str, dict[str, object]]:
    given: dict[str, dict[str, object]] = {name.rpartition(":")[2]: {} for name in names}
    if given.keys() & {*ABLATIONS, STATED}:
        given.setdefault("hxman", {})
    for name in names:
        if ":" in name:  # A class's settings hold for its variants.
            given.setdefault(name.rpartition(":")[2].partition("-")[0], {})
    for key, value in settings.items():
        method, _, setting = key.partition(".")
        if method not in given or setting in ("bits", "seed"):
            raise HxmanError("bench_entrant.unknown_method", key=key)
        given[method][setting] = value
    return given


def _check_names(taken: list[str]) -> None:
    for name in taken:
        if taken.count(name) > 1:
            raise HxmanError("bench_entrant.name_taken", name=name)
        if not _NAME.fullmatch(name):
            raise HxmanError("bench_entrant.bad_name", name=name)
