"""hxman's own methods as entrants: tuned on held-out pairs, and then trained on all."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman import __version__, methods
from hxman.core.features import Modality
from hxman.messages.errors import one_of
from hxman.methods.base import Method, Session
from hxman.methods.baselines.heads import HeadMethod
from hxman.methods.examples import Examples
from hxman.methods.hxman.settings import PaperSettings
from hxman.methods.pairs.coder import SingleSide
from hxman.methods.pairs.examples import ProjectedPairs
from hxman.methods.tuning import tuned
from hxman.research.bench.ablations import LABEL_HEAD_CANDIDATES
from hxman.research.bench.entrant import FittedEntrant, tuning_seed
from hxman.research.bench.task import BenchTask
from hxman.util.arrays import Codes, Floats, Ints, pack_signs
from hxman.util.text import digest

Settings = Mapping[str, object]

# The deep baselines are offered HX_MAN's loss too, beside their own candidates.
_RANKING_CANDIDATES = tuple({"loss": "ranking", "learning_rate": rate} for rate in (1e-3, 3e-4))


class Choice(NamedTuple):
    """What tuning chose, and how long that took."""

    settings: Settings
    kept_epochs: Mapping[str, int]
    seconds: float
    trial: Method | None = None
    """The method that was chosen. It has not seen the held-out pairs."""


class BuiltInEntrant:
    """One of hxman's own methods."""

    def __init__(
        self, name: str, settings: Settings, tunes: bool, candidates: Sequence[Settings] = ()
    ) -> None:
        """`candidates` take the place of the method's own."""
        self.name = name
        self._method = one_of("method", name, methods.names())
        self.settings = settings
        self.tunes = tunes
        self._example = methods.create(self._method, **settings)  # type: ignore[arg-type]
        self._candidates = candidates or _candidates_of(self._example)
        self._tried = self._candidates if tunes else ()
        self.recipe = repr((__version__, self._example.settings, sorted(settings), self._tried))
        if self._example.needs_validation:
            self.recipe += "tuned once, and trained again on all pairs"
        self.has_pair_coder = self._example.needs_validation
        self.tuned_blocks = self._example.tuned_blocks if self._example.needs_tokens else None
        self._choices: dict[tuple[int, int], Choice] = {}
        self._blurs: dict[int, float] = {}

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return each length with each seed. A method of real vectors has only the length 0."""
        return [*product(bits if self._example.is_binary else [0], seeds)]

    def load_libraries(self) -> None:
        """Import what the method would import as it learns."""
        self._example.load_libraries()

    def tune(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> float:
        """Choose among the candidates and, for a neural method, when to stop."""
        return self.choice(task, bits, seed, checkpoints).seconds

    def choice(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> Choice:
        """Return what tuning chose for a run. The method is tuned now, if it has not been."""
        key = bits, tuning_seed(seed, self._example.needs_validation)
        if key not in self._choices:
            self._choices[key] = self._choose(task.part(task.split.training), *key, checkpoints)
        return self._choices[key]

    def fit(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> FittedEntrant:
        """Train the method on all of the task's training pairs."""
        training = task.part(task.split.training)
        choice = self.choice(task, bits, seed, checkpoints)
        method = methods.create(self._method, bits or 1, seed, **choice.settings)
        session = Session()
        if method.needs_validation:
            # It is unused, as the epochs are fixed. Without one, `learn` would hold pairs out.
            _, validation = training.split(seed)
            checkpoint = checkpoints / f"seed-{seed}-{digest(repr(method.settings))}"
            session = Session(validation, checkpoint, choice.kept_epochs)
        method.learn(training, session)

        def encode(modality: Modality, rows: Ints) -> Codes | Floats:
            values = method.project(modality, task.part(rows).of(modality))
            return pack_signs(values) if method.is_binary else values

        fitted = FittedEntrant(encode, dict(method.settings), changed=self._changes(method))
        database = task.part(task.split.database)
        fused = method.fused_codes(database.images.take(database.image_of), database.texts)
        if fused is not None:
            fitted.pair_codes["fused"] = fused
        if self.has_pair_coder:
            fitted.train_pair_coder = partial(self._pair_codes, method, choice, training, database)
        is_database = np.array_equal(task.split.training, task.split.database)
        if method.learned_codes is not None and is_database:
            fitted.pair_codes["learned"] = method.learned_codes
        return fitted

    def _pair_codes(
        self,
        method: Method,
        choice: Choice,
        training: Examples,
        database: Examples,
        images: Codes,
        texts: Codes,
    ) -> Codes:
        """Every neural method gets the same pair coder, and chooses its blur like any setting."""
        from hxman.methods.pairs import training as pair_training

        if method.bits not in self._blurs:
            trial = choice.trial
            assert trial
            rest, validation = training.split(trial.seed)
            best = pair_training.best_trial(
                ProjectedPairs.of(trial, rest),
                ProjectedPairs.of(trial, validation.database),
                validation.query_texts,
                trial.seed,
            )
            self._blurs[method.bits] = best.blur
        pairs = ProjectedPairs.of(method, training)
        trained = pair_training.train(pairs, self._blurs[method.bits], method.seed)
        image_of = database.image_of
        return trained.coder().codes(
            SingleSide(images[image_of], database.images.pooled[image_of]),
            SingleSide(texts, database.texts.pooled),
        )

    def _choose(self, training: Examples, bits: int, seed: int, checkpoints: Path) -> Choice:
        if len(self._tried) <= 1 and not self._example.needs_validation:
            return Choice(self.settings, {}, 0)
        started = time.monotonic()
        start = methods.create(self._method, bits or 1, seed, **self.settings)
        rest, validation = training.split(seed)
        best = tuned(start, self.settings, rest, validation, checkpoints, self._tried or [{}])
        return Choice(dict(best.settings), best.kept_epochs, time.monotonic() - started, best)

    def _changes(self, method: Method) -> list[str]:
        changes = [f"{key}={value}" for key, value in self.settings.items() if key != "preset"]
        if not self.tunes and len(self._candidates) > 1:
            changes.append("not tuned")
        is_baseline_with_choice = isinstance(method, HeadMethod) and "loss" not in self.settings
        if is_baseline_with_choice and method.settings.loss == "ranking":
            changes.append("chose the ranking loss in some or all runs")
        return changes


class HxmanVariant(BuiltInEntrant):
    """HX_MAN under another name. It has no fused codes."""

    def __init__(
        self, name: str, settings: Settings, tunes: bool, candidates: Sequence[Settings] = ()
    ) -> None:
        super().__init__(name="hxman", settings=settings, tunes=tunes, candidates=candidates)
        self.name = name
        self.has_pair_coder = False


class AblatedHxman(HxmanVariant):
    """HX_MAN with one change, at the shortest length only. The rest is as the whole chose it."""

    def __init__(self, name: str, whole: BuiltInEntrant, change: Settings) -> None:
        super().__init__(name, {**whole.settings, **change}, whole.tunes)
        self._whole = whole
        self._change = change
        self.recipe += whole.recipe

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return the shortest length with each seed."""
        return [*product([min(bits)], seeds)]

    def choice(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> Choice:
        """Return the whole network's settings and epochs, with the one change."""
        whole = self._whole.choice(task, bits, seed, checkpoints)
        return whole._replace(settings={**whole.settings, **self._change})


def _candidates_of(method: Method) -> Sequence[Settings]:
    if isinstance(method.settings, PaperSettings):
        return LABEL_HEAD_CANDIDATES
    if isinstance(method, HeadMethod):
        return (*method.candidates, *_RANKING_CANDIDATES)
    return method.candidates
