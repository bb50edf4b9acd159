"""Arguments and options that several commands take."""

from typing import Annotated

from typer import Argument, Option

CollectionOption = Annotated[
    str | None,
    Option(metavar="DIR", help="The collection; by default $HXMAN_COLLECTION, or your own."),
]
PairsArgument = Annotated[
    str, Argument(metavar="PAIRS", help="A table of image, text, labels; or a data set.")
]
ModelOption = Annotated[str | None, Option(metavar="FILE", help="A model that train wrote.")]
BitsOption = Annotated[
    int | None, Option(metavar="N", help="The length of untrained codes; 256 at first.")
]
BackboneOption = Annotated[
    str | None, Option(metavar="NAME", help="A SigLIP or CLIP checkpoint: hub name or folder.")
]
ModeOption = Annotated[
    str, Option(metavar="best|hamming", help="Re-score a shortlist, or rank by the codes alone.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
PresetOption = Annotated[str, Option(metavar="NAME", help="The recipe; there is only 'default'.")]


def key_values(given: list[str] | None) -> dict[str, str]:
    """The values of a repeated KEY=VALUE option."""
    return dict(option.partition("=")[::2] for option in given or [])
