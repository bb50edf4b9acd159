"""Arguments and options that several commands take."""

from typing import Annotated

from typer import Argument, Option

from hxman.cli.output import name_in_suggestions

CollectionOption = Annotated[
    str | None,
    Option(
        metavar="DIR|URL",
        help="The collection; by default $HXMAN_COLLECTION, or your own.",
        callback=name_in_suggestions,
    ),
]
PairsArgument = Annotated[
    str, Argument(metavar="PAIRS", help="A table of image, text, labels; or a data set.")
]
ColumnOption = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="Your name for image, text, labels or key."),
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
