"""`hxman bench`: every method on one split, at each code length and seed."""

import io
import os
import shutil
import time
import traceback
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hxman import methods as registry
from hxman.bench import entrants, scoring, splits
from hxman.bench.report import write_report
from hxman.bench.results import FORMAT_VERSION, Record, ResultsFolder
from hxman.bench.task import Task, prepare
from hxman.data.content import digest
from hxman.data.layouts import read_dataset
from hxman.data.pairs import Pairs
from hxman.errors import HxmanError, one_of, whole_number
from hxman.files import located, replace_file
from hxman.methods.base import MAX_BITS
from hxman.model.presets import Preset
from hxman.progress import log


def run_bench(
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    methods: Sequence[str] | None = None,
    codes: Mapping[str, str | os.PathLike[str]] | None = None,
    bits: Sequence[int] = (16, 32, 64),
    seeds: Sequence[int] = (0, 1, 2),
    split: str | os.PathLike[str] = "paper",
    split_seed: int = 0,
    database_codes: Sequence[str] = ("single",),
    tune: bool = True,
    preset: str = "default",
    backbone: str | None = None,
    image_size: int | None = None,
    settings: Mapping[str, object] | None = None,
    export_features: bool = False,
    columns: Mapping[str, str] | None = None,
) -> list[Record]:
    """Run what `out` does not hold yet, write the reports there, and return the table's rows.

    A method that fails is reported in its row, and the others go on.
    """
    chosen = Preset(preset, backbone, image_size)
    kinds = [
        one_of("kind of database code", k, ["single", "fused", "learned"]) for k in database_codes
    ]
    lengths = [whole_number("bits", length, 1, MAX_BITS) for length in bits]
    seeds = [whole_number("A seed", seed, 0) for seed in seeds]
    folder, data = ResultsFolder(located(out)), read_dataset(dataset, columns)
    if methods is None:
        methods = [] if codes else _all_that_suit(isinstance(data, Pairs), chosen)
    files = {name: located(file) for name, file in (codes or {}).items()}
    field = entrants.gather(methods, files, settings or {}, chosen, tune)

    task = prepare(data, os.fspath(split), whole_number("A seed", split_seed, 0), chosen)
    recipes = {entrant.name: digest(entrant.recipe)[:8] for entrant in field}
    setup = {"chance": scoring.chance(task), "recipes": recipes, "database_codes": kinds}
    folder.begin(task.facts | setup, splits.to_json(task.split, task.label_columns))
    if export_features:
        _export(task, folder.path / "features.npz")
    for entrant in field:
        for length, seed in entrant.runs(lengths, seeds):
            run = {
                "method": entrant.name,
                "bits": length,
                "seed": seed,
                "recipe": recipes[entrant.name],
            }
            if not (entrant.is_reusable and folder.is_finished(run)):
                _run(task, entrant, run, folder)
    return write_report(folder)


def _all_that_suit(has_tokens: bool, preset: Preset) -> list[str]:
    suits = {"hxman": has_tokens, "ablations": has_tokens}
    suits["itq"] = has_tokens and preset.has_one_space
    return [name for name in [*registry.names(), "ablations"] if suits.get(name, True)]


def _run(task: Task, entrant: entrants.Entrant, run: Record, folder: ResultsFolder) -> None:
    title = f"{entrant.name}, {run['bits'] or 'no'} bits, seed {run['seed']}"
    log.info("%s:", title)
    checkpoints, started = folder.path / f".checkpoints-{digest(repr(run))}", time.monotonic()
    try:
        fitted = entrant.fit(task, run["bits"], run["seed"], checkpoints)
        run |= {"settings": fitted.settings, "training_seconds": time.monotonic() - started}
        run |= {"changed": fitted.changed} | scoring.measure(task, fitted)
    except HxmanError as error:  # Whatever one method does, the others still run.
        run["error"] = str(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        run["error"] = f"{error!r} at {Path(place.filename).name}:{place.lineno}"
        run["traceback"] = traceback.format_exc()
    folder.save(run | {"hxman": version("hxman")})
    shutil.rmtree(checkpoints, ignore_errors=True)

    if "error" in run:
        log.warning("%s failed: %s", title, run["error"])
    else:
        log.info(
            "%s: mAP %.3f / %.3f", title, *(way["map"] for way in run["scores"]["single"].values())
        )


def _export(task: Task, file: Path) -> None:
    """The pooled features, with the split as positions in them."""
    examples, archive = task.examples, io.BytesIO()
    queries, database, training = (np.searchsorted(task.rows, side) for side in task.split)
    np.savez(
        archive,
        images=examples.images.pooled[examples.image_of],
        texts=examples.texts.pooled,
        labels=examples.label_matrix().astype(np.uint8),
        rows=task.rows,
        queries=queries,
        database=database,
        training=training,
        format=FORMAT_VERSION,
    )
    replace_file(file, archive.getvalue())
