"""The commands that make and measure a model. Their docstrings are their help."""

import shlex
from collections.abc import Iterator
from typing import Annotated, Any, cast

from typer import Argument, Option

import hxman
from hxman.cli.options import (
    BackboneOption,
    BitsOption,
    CollectionOption,
    ColumnOption,
    ImageSizeOption,
    JsonOption,
    ModelOption,
    ModeOption,
    PairsArgument,
    PresetOption,
)
from hxman.cli.output import print_json, print_table, sentence
from hxman.cli.shop import print_click_report
from hxman.messages.notices import notice
from hxman.util.arguments import key_values
from hxman.util.files import located

_MEASURES = {"recall@1": "own partner first", "map": "mAP by label"}
# With fewer held-out images than this, the report says that its figures are rough.
_FEW_IMAGES = 100


def train(
    pairs: Annotated[
        str | None,
        Argument(metavar="PAIRS", help="A pairs file or clicks; by default, the collection's own."),
    ] = None,
    out: Annotated[str | None, Option(metavar="MODEL", help="The model file to write.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="hxman, itq or a baseline.")] = "hxman",
    preset: PresetOption = "default",
    relevance: Annotated[
        str | None,
        Option(metavar="labels|pairs", help="Learn from this alone; by default from both."),
    ] = None,
    bits: Annotated[int, Option(metavar="N", help="The length of a code.")] = 64,
    seed: Annotated[int, Option(metavar="N", help="The seed of all that is random.")] = 0,
    backbone: BackboneOption = None,
    image_size: ImageSizeOption = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting, such as epochs=20.")
    ] = None,
    columns: ColumnOption = None,
    forget_clicks: Annotated[
        bool, Option("--forget-clicks", help="Undo what was learned from clicks.")
    ] = False,
    collection: CollectionOption = None,
) -> None:
    """Learn codes, and a better search, from your own pairs or clicks.

    Without PAIRS, the collection learns from its images' captions, titles and keywords, and
    moves to the new model. If it is stopped, the same command resumes it.

    A table with a query, a key and perhaps a count holds clicks. The collection learns from those
    at once, and no model file is written.
    """
    if forget_clicks:
        hxman.Collection(collection).forget_clicks()
        print("The clicks are forgotten.")
        return
    if pairs and not out and not located(pairs).exists():
        raise hxman.HxmanError("listing.missing", path=located(pairs))
    if pairs and hxman.holds_clicks(pairs, key_values(columns)):
        if out:
            raise hxman.HxmanError("command.clicks_need_no_out")
        print_click_report(hxman.Collection(collection).learn(pairs, columns=key_values(columns)))
        print()
        print(sentence(notice("command.undo_clicks")))
        return
    options: dict[str, Any] = {
        "method": method,
        "preset": preset,
        "relevance": relevance,
        "bits": bits,
        "seed": seed,
        "backbone": backbone,
        "image_size": image_size,
        "settings": key_values(settings),
        "columns": key_values(columns),
    }
    collection_flags = ["--collection", collection] if collection else []
    if pairs is None:
        _print_report(hxman.Collection(collection).train(out, **options), bits)
        undo = shlex.join(["--model", "untrained", *collection_flags])
        print(f"\nThe collection now uses this model. To undo that: hxman index {undo}")
        return
    if out is None:
        raise hxman.HxmanError("command.needs_out")
    report = hxman.train(pairs, out, **options)
    _print_report(report, bits)
    flags = [*(f"--column={column}" for column in columns or []), *collection_flags]
    print(f"\nTo search with it: hxman index {shlex.join([pairs, *flags, '--model', out])}")
    if shorter := report.lengths[:-1]:
        print(f"For shorter codes, add --bits {' or '.join(map(str, shorter))}.")


def _print_report(report: "hxman.TrainingReport", bits: int) -> None:
    directions = ["image to text", "text to image"]
    print(
        f"Trained on {report.training_pairs:,} pairs, "
        f"and held out {report.validation_images:,} images. "
        f"The model's id is {report.model_id}."
    )
    if report.search:
        print("Default search with them, before and after:\n")
        rows = [
            [
                _MEASURES[name],
                *map("{:.3f} to {:.3f}".format, gain.before, gain.after),
                _verdict(gain),
            ]
            for name, gain in report.search.items()
        ]
        print_table([["", *directions, "verdict"], *rows])
        print()
    right = "shares a label" if report.relevance == "labels" else "is the query's own partner"
    print(f"Their mAP at {bits} bits, where a right result {right}:\n")
    rows = []
    for mode, trained in report.trained.items():
        if report.untrained:
            rows.append([mode, "untrained", *(f"{score:.3f}" for score in report.untrained[mode])])
        rows.append([mode, "trained", *(f"{score:.3f}" for score in trained)])
    rows.append(["", "chance", *(f"{score:.3f}" for score in report.chance)])
    print_table([["mode", "codes", *directions], *rows])
    if report.pair_codes:
        _print_pair_trials(report.pair_codes)
    for note in _notes(report):
        print(f"\n{note}")


def _print_pair_trials(trials: dict[int, "hxman.PairCodeTrial"]) -> None:
    print("\nThe codes' mAP among pictures, without and with each picture's text in its code:\n")
    rows = [
        [
            str(bits),
            *map("{:.3f} to {:.3f}".format, trial.picture, trial.pair),
            "used" if trial.is_used else "not used",
        ]
        for bits, trial in trials.items()
    ]
    print_table([["bits", "image queries", "text queries", "pair codes"], *rows])


def _verdict(gain: "hxman.Gain") -> str:
    if abs(gain.mean) <= gain.noise:
        return "within noise"
    return "better" if gain.mean > 0 else "worse"


def _notes(report: "hxman.TrainingReport") -> Iterator[str]:
    if report.validation_images < _FEW_IMAGES:
        yield "With so few held-out images, these figures are rough."
    if sum(report.trained["hamming"]) <= sum(report.untrained.get("hamming", report.chance)):
        yield "Training did not improve the codes; give it more pairs or more epochs."
    if lower := [_MEASURES[name] for name, gain in report.search.items() if gain.mean < 0]:
        yield f"This model scored below none in: {', '.join(lower)}. More pairs may mend that."
    elif report.search and "better" not in map(_verdict, report.search.values()):
        yield "These pairs do not show that the model improves default search; more pairs may."


def encode(
    pairs: PairsArgument,
    out: Annotated[str, Option(metavar="CODES.npz", help="The file to write.")],
    model: ModelOption = None,
    bits: BitsOption = None,
    columns: ColumnOption = None,
) -> None:
    """Write the image and text codes of each row of a pairs file.

    No collection is used. Without --model, the codes are the untrained model's.
    """
    rows = hxman.encode(pairs, out, model=model, bits=bits, columns=key_values(columns))
    print(f"Wrote the codes of {rows:,} rows to {out}.")


def evaluate(
    pairs: PairsArgument,
    database: Annotated[
        str | None, Option(metavar="PAIRS", help="What to search; by default the queries' file.")
    ] = None,
    model: ModelOption = None,
    bits: BitsOption = None,
    mode: ModeOption = "best",
    as_json: JsonOption = False,
    columns: ColumnOption = None,
) -> None:
    """Measure a model on a pairs file: Recall@k and, given labels, mAP.

    Each image and each text of PAIRS is a query, and the scores are given for both directions.
    """
    # The library checks the choice that was typed.
    results = hxman.evaluate(
        pairs,
        database=database,
        model=model,
        bits=bits,
        mode=cast(Any, mode),
        columns=key_values(columns),
    )
    if as_json:
        print_json(results)
        return
    names = list(results["image_to_text"])
    rows = []
    for direction, scores in results.items():
        cells = [f"{scores[name]:.3f}" if name in scores else "" for name in names]
        rows.append([direction.replace("_", " "), *cells])
    print_table([["", *names], *rows])
