"""`hxman bench`: every method on one split, at each code length and seed."""

import io
import os
import shutil
import time
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hxman import __version__
from hxman import methods as registry
from hxman.messages.errors import HxmanError, one_of, whole_number
from hxman.messages.notices import log
from hxman.methods.base import MAX_BITS
from hxman.models.presets import Preset
from hxman.research.bench import entrants, scoring, splits
from hxman.research.bench.ablations import STATED
from hxman.research.bench.entrant import Entrant
from hxman.research.bench.report import write_report
from hxman.research.bench.results import Record, ResultsFolder
from hxman.research.bench.task import Task, prepare
from hxman.research.datasets import npz, read_dataset
from hxman.sources.pairs import Pairs
from hxman.util.files import located, replace_file
from hxman.util.text import digest

File = str | os.PathLike[str]


def run_bench(
    dataset: File,
    out: File,
    *,
    methods: Sequence[str] | None = None,
    codes: Mapping[str, File | Sequence[File]] | None = None,
    bits: Sequence[int] = (16, 32, 64),
    seeds: Sequence[int] = (0, 1, 2),
    split: File = "paper",
    split_seed: int = 0,
    database_codes: Sequence[str] = ("single",),
    tune: bool = True,
    preset: str = "default",
    backbone: str | None = None,
    image_size: int | None = None,
    settings: Mapping[str, object] | None = None,
    export_features: bool = False,
    columns: Mapping[str, str] | None = None,
    at: Sequence[int] | None = None,
    strict: bool = False,
) -> list[Record]:
    """Run what `out` does not hold yet, write the reports there, and return the table's rows.

    A method that fails is reported in its row, and the others go on; `strict` then raises.
    """
    chosen = Preset(preset, backbone, image_size)
    kinds = [
        one_of("kind of database code", k, ["single", "fused", "learned"]) for k in database_codes
    ]
    lengths = [whole_number("bits", length, 1, MAX_BITS) for length in bits]
    seeds = [whole_number("A seed", seed, 0) for seed in seeds]
    folder, data = ResultsFolder(located(out)), read_dataset(dataset, columns)
    earlier = folder.setup()
    at = earlier.get("cutoffs", []) if at is None else at
    cutoffs = sorted({whole_number("A cut-off", k, 1) for k in at})
    if methods is None:
        methods = [] if codes else _all_that_suit(isinstance(data, Pairs), chosen)
    files = {
        name: [*map(located, [given] if isinstance(given, str | os.PathLike) else given)]
        for name, given in (codes or {}).items()
    }
    field = entrants.gather(methods, files, settings or {}, chosen, tune)

    split_seed = whole_number("A seed", split_seed, 0)
    untagged, tuned_blocks = earlier.get("untagged", True), entrants.tuned_blocks(field)
    task = prepare(data, os.fspath(split), split_seed, chosen, untagged, tuned_blocks)
    recipes = {entrant.name: digest(entrant.recipe)[:8] for entrant in field}
    setup = {
        "chance": scoring.chance(task),
        "recipes": recipes,
        "database_codes": kinds,
        "cutoffs": cutoffs,
    }
    folder.begin(task.facts | setup, splits.to_json(task.split, task.label_columns))
    if export_features:
        _export(task, folder.path / "features.npz")
    failed = []
    for entrant in field:
        runs = [
            {"method": entrant.name, "bits": length, "seed": seed, "recipe": recipes[entrant.name]}
            for length, seed in entrant.runs(lengths, seeds)
        ]
        if entrant.name in files:
            _make_room(folder, runs, files[entrant.name])
        failed += [entrant.name for run in runs if not _settle(task, entrant, run, cutoffs, folder)]
    rows = write_report(folder)
    if strict and failed:
        names = ", ".join(dict.fromkeys(failed))
        raise HxmanError(f"Runs of {names} failed; see why in {folder.path / 'report.html'}.")
    return rows


def _all_that_suit(has_tokens: bool, preset: Preset) -> list[str]:
    suits = {"hxman": has_tokens, "ablations": has_tokens}
    suits["itq"] = has_tokens and preset.has_one_space
    suits[STATED] = has_tokens and not preset.has_one_space
    return [name for name in [*registry.names(), STATED, "ablations"] if suits.get(name, True)]


def _make_room(folder: ResultsFolder, runs: list[Record], files: list[Path]) -> None:
    """Files of codes replace all that their name had at their length: old and new never mix."""
    replaced = {(run["method"], run["bits"]) for run in runs}
    for run in folder.runs():
        if (run["method"], run["bits"]) in replaced:
            folder.forget(run)
            if (file := run.get("settings", {}).get("file")) and Path(file) not in files:
                log.warning("%s leaves the reports; give all the seeds' files together.", file)


def _settle(
    task: Task, entrant: Entrant, run: Record, cutoffs: list[int], folder: ResultsFolder
) -> bool:
    """Do a run unless it is done, and say whether it has its scores."""
    earlier, title = folder.finished(run), _title(run)
    if earlier:
        if scoring.has_cutoffs(earlier, cutoffs):
            return True
        log.info("%s was not scored at these cut-offs, so it runs again.", title)
    log.info("%s:", title)
    outcome = _run(task, entrant, run, cutoffs, folder.path / f".checkpoints-{digest(repr(run))}")
    if "error" in outcome:
        log.warning("%s failed: %s", title, outcome["error"])
    else:
        ways = outcome["scores"]["single"].values()
        log.info("%s: mAP %.3f / %.3f", title, *(way["map"] for way in ways))
    if not (earlier and "error" in outcome):  # Scores at other cut-offs are still good.
        folder.save(run | outcome | {"hxman": __version__})
    return "error" not in outcome


def _run(
    task: Task, entrant: Entrant, run: Record, cutoffs: list[int], checkpoints: Path
) -> Record:
    started = time.monotonic()
    try:
        fitted = entrant.fit(task, run["bits"], run["seed"], checkpoints)
        outcome = {"settings": fitted.settings, "training_seconds": time.monotonic() - started}
        outcome |= {"changed": fitted.changed} | scoring.measure(task, fitted, cutoffs)
    except HxmanError as error:  # Whatever one method does, the others still run.
        outcome = {"error": str(error)}
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        outcome = {"error": f"{error!r} at {where}", "traceback": traceback.format_exc()}
    shutil.rmtree(checkpoints, ignore_errors=True)
    return outcome


def _title(run: Record) -> str:
    return f"{run['method']}, {run['bits'] or 'no'} bits, seed {run['seed']}"


def _export(task: Task, file: Path) -> None:
    """The pooled features, with the split as positions in them."""
    examples, archive = task.examples, io.BytesIO()
    queries, database, training = (np.searchsorted(task.rows, side) for side in task.split)
    np.savez(
        archive,
        images=examples.images.pooled[examples.image_of],
        texts=examples.texts.pooled,
        labels=examples.label_matrix().astype(np.uint8),
        image_of=examples.image_of,
        rows=task.rows,
        queries=queries,
        database=database,
        training=training,
        format=npz.FORMAT_VERSION,
    )
    replace_file(file, archive.getvalue())
