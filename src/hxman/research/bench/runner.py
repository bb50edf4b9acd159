"""`hxman bench`: every method on one split, at each code length and seed."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from hxman import methods as registry
from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import notice, warn
from hxman.methods.base import MAX_BITS
from hxman.models.presets import Preset, PresetName
from hxman.research.bench import entrants, scoring, splits
from hxman.research.bench.ablations import PLAIN, STATED
from hxman.research.bench.report import write_data_sets_table, write_report
from hxman.research.bench.results import JsonObject, ResultsFolder
from hxman.research.bench.runs import EntrantRuns
from hxman.research.bench.task import BenchTask, prepare
from hxman.research.datasets import npz, read_dataset
from hxman.sources.pairs import Pairs
from hxman.util.files import located, replace_file
from hxman.util.text import digest

File = str | os.PathLike[str]
DatabaseCode = Literal["single", "fused", "learned"]

# Enough to tell a method's recipes apart in the names of their files.
_RECIPE_HEX_DIGITS = 8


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
    database_codes: Sequence[DatabaseCode] = ("single",),
    tune: bool = True,
    preset: PresetName = "default",
    backbone: str | None = None,
    image_size: int | None = None,
    settings: Mapping[str, object] | None = None,
    export_features: bool = False,
    columns: Mapping[str, str] | None = None,
    at: Sequence[int] | None = None,
    strict: bool = False,
    beside: File | Sequence[File] = (),
) -> list[dict[str, Any]]:
    """Compare hashing methods on one data set, as `hxman bench` does.

    Every method gets the same split and the same features, and is run at each code length and
    seed. Runs that `out` already holds are not repeated. The reports in `out` (report.html,
    results.md, results.tex, results.csv and results.json) are then written anew.

    Args:
        dataset: A data set with labels: a folder in a known layout, a pairs file, or features in
            a .mat or an .npz file.
        out: The folder for the results. It must be new, empty, or one that a bench of the same
            data, split and backbone wrote.
        methods: Names of hxman's methods, "ablations" for those of HX_MAN, or "my.py:Class" for
            your own. With preset "paper", "hxman-stated" and "hxman-plain" are the paper's own
            network, untuned and tuned. The default is all that suit the data, or none if `codes`
            is given.
        codes: Codes that were made elsewhere, by the name to show: a file, or several. Those of
            one length count as its seeds.
        bits: The code lengths.
        seeds: The seeds of training. Scores are means over them.
        split: "paper" or "dcmh" for that paper's protocol, "5000" for that many queries, or the
            path of a split.json file.
        split_seed: The seed with which a protocol's split is drawn.
        database_codes: Which codes stand for the database in the tables: "single" ones from one
            modality, "fused" ones from both, or the "learned" ones that training fitted.
        tune: Whether each method chooses among its candidate settings on held-out training pairs.
        preset: "default", or "paper" for the backbone and the settings of HX_MAN's paper.
        backbone: Another backbone than the preset's.
        image_size: Another side, in pixels, at which the backbone sees the images.
        settings: Fixed settings, by "method.setting", such as `{"scm.ridge": 0.1}`.
        export_features: Whether to write the features and the split to features.npz in `out`.
        columns: The name of the column or variable for "image", "text" or "labels".
        at: Cut-offs k at which mAP@k, precision@k and nDCG@k are reported. The default is
            those that `out` was last given.
        strict: Whether to raise an error, after the reports are written, if any run failed.
            Otherwise a failure is only noted in its row.
        beside: The results folders of benches on other data sets. One table of their mAP and this
            bench's is written to data-sets.md and data-sets.tex in `out`.

    Returns:
        A dictionary for each method, code length and kind of database code. It has `method`,
        `database_codes`, `bits` (None for real vectors), `seeds` and `failed` (how many runs gave
        scores, and how many did not), and `notes`. The mAP is under `image_to_text` and
        `text_to_image`, and a cut-off adds keys such as `image_to_text_map@10`,
        `image_to_text_precision@10` and `image_to_text_ndcg@10`. A score is None if no run gave it.
        Its key with `_spread` added holds the standard deviation over the seeds, or None for a
        single seed. Where the database has both training pairs and others, keys such as
        `image_to_text_map_seen` and `image_to_text_map_unseen` give the mAP among each part.

    Raises:
        HxmanError: The data or an argument cannot be used, or `out` holds other results.
    """
    chosen_preset = Preset(preset, backbone, image_size)
    kinds = _checked_kinds(database_codes)
    # Lengths may share a stage of training. The shortest pays for it, as the times are of that.
    lengths = sorted(whole_number("bits", length, 1, MAX_BITS) for length in bits)
    seeds = [whole_number(notice("bench.seed"), seed, 0) for seed in seeds]
    split_seed = whole_number(notice("bench.seed"), split_seed, 0)
    folder = ResultsFolder(located(out))
    others = [_finished_bench(path) for path in _located_files(beside)]
    data = read_dataset(dataset, columns)
    earlier_setup = folder.setup()
    if at is None:
        at = earlier_setup.get("cutoffs", [])
    cutoffs = sorted({whole_number(notice("bench.cutoff"), k, 1) for k in at})
    if methods is None:
        methods = [] if codes else _all_that_suit(isinstance(data, Pairs), chosen_preset)
    code_files = {name: _located_files(given) for name, given in (codes or {}).items()}
    taking_part = entrants.gather(methods, code_files, settings or {}, chosen_preset, tune)

    untagged = earlier_setup.get("untagged", True)
    tuned_blocks = entrants.tuned_blocks(taking_part)
    task = prepare(data, os.fspath(split), split_seed, chosen_preset, untagged, tuned_blocks)
    recipes = {entrant.name: digest(entrant.recipe)[:_RECIPE_HEX_DIGITS] for entrant in taking_part}
    setup = {
        "chance": scoring.chance(task),
        "recipes": recipes,
        "database_codes": kinds,
        "cutoffs": cutoffs,
    }
    folder.begin(task.setup | setup, splits.to_json(task.split, task.label_columns))
    if export_features:
        _export(task, folder.path / "features.npz")

    failed = []
    for entrant in taking_part:
        runs = [
            {"method": entrant.name, "bits": length, "seed": seed, "recipe": recipes[entrant.name]}
            for length, seed in entrant.runs(lengths, seeds)
        ]
        if entrant.name in code_files:
            _forget_replaced_runs(folder, runs, code_files[entrant.name])
        if not EntrantRuns(task, entrant, folder).complete(runs):
            failed.append(entrant.name)
    rows = write_report(folder)
    if others:
        write_data_sets_table(folder, others)
    if strict and failed:
        names = ", ".join(failed)
        raise HxmanError("bench.runs_failed", methods=names, report=folder.path / "report.html")
    return rows


def _checked_kinds(kinds: Iterable[DatabaseCode]) -> list[DatabaseCode]:
    listed = list(kinds)
    for kind in listed:
        if kind not in get_args(DatabaseCode):
            raise HxmanError("bench.unknown_database_code", kind=kind)
    return listed


def _located_files(given: File | Sequence[File]) -> list[Path]:
    if isinstance(given, str | os.PathLike):
        return [located(given)]
    return [located(file) for file in given]


def _finished_bench(path: Path) -> ResultsFolder:
    if not (path / "setup.json").is_file():
        raise HxmanError("bench_folder.no_results", path=path)
    folder = ResultsFolder(path)
    folder.runs()  # A damaged or newer file is refused now, and not after hours of training.
    return folder


def _all_that_suit(has_tokens: bool, preset: Preset) -> list[str]:
    suits = {
        "ablations": has_tokens,
        "itq": has_tokens and preset.has_one_space,
        STATED: not preset.has_one_space,
        PLAIN: not preset.has_one_space,
    }
    names = [*registry.names(), STATED, PLAIN, "ablations"]
    return [name for name in names if suits.get(name, True)]


def _forget_replaced_runs(folder: ResultsFolder, runs: list[JsonObject], files: list[Path]) -> None:
    """Files of codes replace all that their name had at their length: old and new never mix."""
    replaced = {(run["method"], run["bits"]) for run in runs}
    for run in folder.runs():
        if (run["method"], run["bits"]) not in replaced:
            continue
        folder.forget(run)
        file = run.get("settings", {}).get("file")
        if file and Path(file) not in files:
            warn("bench.codes_replaced", path=file)


def _export(task: BenchTask, file: Path) -> None:
    """Write the pooled features, with the split as positions in them."""
    examples = task.examples
    archive = io.BytesIO()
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
