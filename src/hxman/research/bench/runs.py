"""Training and scoring one entrant, for each code length and seed that a folder lacks."""

import shutil
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hxman import __version__
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, inform, notice, warn
from hxman.research.bench import scoring
from hxman.research.bench.entrant import Entrant
from hxman.research.bench.kit_files import write_kit_file
from hxman.research.bench.results import JsonObject, ResultsFolder
from hxman.research.bench.task import BenchTask
from hxman.util.text import digest


class EntrantRuns:
    """One entrant's runs. They share a folder of checkpoints, until the last one has ended."""

    def __init__(self, task: BenchTask, entrant: Entrant, folder: ResultsFolder) -> None:
        self._task = task
        self._entrant = entrant
        self._folder = folder
        setup = folder.setup()
        self._cutoffs = setup["cutoffs"]
        self._wants_fused = entrant.has_pair_coder and "fused" in setup["database_codes"]
        self._checkpoints = folder.path / f".checkpoints-{digest(entrant.name + entrant.recipe)}"

    def complete(self, runs: Sequence[JsonObject]) -> bool:
        """Do the runs that are not done, and tell whether all have their scores."""
        have_scores = [self._run_unless_done(run) for run in runs]
        shutil.rmtree(self._checkpoints, ignore_errors=True)
        return all(have_scores)

    def _run_unless_done(self, run: JsonObject) -> bool:
        title = _title(run)
        earlier = self._folder.finished(run)
        if earlier:
            if not scoring.has_cutoffs(earlier, self._cutoffs):
                inform("bench.run_again", run=title)
            elif self._wants_fused and "fused" not in earlier["scores"]:
                inform("bench.run_again_for_fused", run=title)
            else:
                return True
        inform("bench.run_begins", run=title)
        outcome = self._outcome(run)
        has_scores = "error" not in outcome
        if has_scores:
            maps = {name: scores["map"] for name, scores in outcome["scores"]["single"].items()}
            inform("bench.run_scored", run=title, **maps)
        else:
            warn("bench.run_failed", run=title, reason=outcome["error"])
        # A failure does not replace earlier scores, which are still good at their own cut-offs.
        if has_scores or not earlier:
            self._folder.save(run | outcome | {"hxman": __version__})
        return has_scores

    def _outcome(self, run: JsonObject) -> JsonObject:
        """Whatever one method does, the others still run."""
        try:
            return self._measured(run)
        except HxmanError as error:
            return {"error": str(error)}
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}:{place.lineno}"
            return {"error": f"{error!r} at {where}", "traceback": traceback.format_exc()}

    def _measured(self, run: JsonObject) -> JsonObject:
        task = self._task
        scoring.load_kernels()
        self._entrant.load_libraries()
        tuning_seconds = self._entrant.tune(task, run["bits"], run["seed"], self._checkpoints)
        started = time.monotonic()
        fitted = self._entrant.fit(task, run["bits"], run["seed"], self._checkpoints)
        seconds = tuning_seconds + time.monotonic() - started

        codes = scoring.SplitCodes.of(task, fitted)
        if self._wants_fused and fitted.train_pair_coder:
            inform("training.learning_pair_codes")
            fitted.pair_codes["fused"] = fitted.train_pair_coder(codes.images, codes.texts)
        measured = scoring.measure(task, fitted, codes, self._cutoffs)
        if codes.images.dtype == np.uint8:
            write_kit_file(self._folder.codes_file(run), task, codes, run["bits"])
        about = {"settings": fitted.settings, "training_seconds": seconds}
        return about | {"changed": fitted.changed} | measured


def _title(run: JsonObject) -> Notice:
    if run["bits"]:
        return notice("bench.run", method=run["method"], bits=run["bits"], seed=run["seed"])
    return notice("bench.run_of_real_vectors", method=run["method"], seed=run["seed"])
