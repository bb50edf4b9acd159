"""Arguments and options that several commands take."""

from typing import Annotated

from typer import Argument, Option

from hxman.errors import HxmanError

CollectionOption = Annotated[
    str | None,
    Option(metavar="DIR", help="The collection; by default $HXMAN_COLLECTION, or your own."),
]
PairsArgument = Annotated[
    str, Argument(metavar="PAIRS", help="A table of image, text, labels; or a data set.")
]
ModelOption = Annotated[str | None, Option(metavar="FILE", help="A model that train wrote.")]
BitsOption = Annotated[
    int | None,
    Option(metavar="N", help="Untrained: any, 256 at first. Trained: one that it serves."),
]
BackboneOption = Annotated[
    str | None, Option(metavar="NAME", help="A checkpoint: hub name or folder.")
]
ModeOption = Annotated[
    str, Option(metavar="best|hamming", help="Re-score a shortlist, or rank by the codes alone.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
PresetOption = Annotated[
    str, Option(metavar="default|paper", help="SigLIP 2; or the paper's ResNet and word2vec.")
]
ImageSizeOption = Annotated[
    int | None, Option(metavar="N", help="The side of a ResNet's input, in pixels; by default 448.")
]


def key_values(given: list[str] | None) -> dict[str, str]:
    """The values of a repeated KEY=VALUE option."""
    for option in given or []:
        if "=" not in option:
            raise HxmanError(f"{option!r} has no = in it; write it as NAME=VALUE.")
    return dict(option.partition("=")[::2] for option in given or [])
