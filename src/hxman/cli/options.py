"""Arguments and options that several commands take."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_origin

from typer import Argument, Option

import hxman
from hxman.cli.output import name_in_suggestions
from hxman.core.search_options import SearchOptions, Spelling, spellings

Command = TypeVar("Command", bound=Callable[..., None])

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
    Option(metavar="N", help="A code's length; at first 256. A trained model serves only some."),
]
BackboneOption = Annotated[
    str | None, Option(metavar="NAME", help="The pretrained network: a hub name or a folder.")
]
ModeOption = Annotated[
    str, Option(metavar="best|hamming", help="Re-rank a shortlist, or rank by the codes alone.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
PresetOption = Annotated[
    str, Option(metavar="default|paper", help="SigLIP 2; or the paper's ResNet and word2vec.")
]
ImageSizeOption = Annotated[
    int | None, Option(metavar="N", help="The side of a ResNet's input, in pixels; by default 448.")
]


def with_search_flags(*, before: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of `SearchOptions`, whose values it gets as `**flags`.

    Typer reads a command's options from its signature, so they are added to that, and the help
    lists them ahead of the parameter `before`.
    """

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = []
        for parameter in signature.parameters.values():
            if parameter.name == before:
                parameters += [_flag(*option) for option in spellings(SearchOptions).items()]
            if parameter.kind is not parameter.VAR_KEYWORD:
                parameters.append(parameter)
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return extend


def _flag(keyword: str, spelling: Spelling) -> inspect.Parameter:
    name = spelling.name or keyword
    flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
    if spelling.default is True:
        flag += f"/--no-{name.replace('_', '-')}"
    # The library checks a choice, and its refusal is one sentence, as every other is.
    annotation: Any = str if get_origin(spelling.typed_as) is Literal else spelling.typed_as
    default = None if spelling.typed_as == list[str] else spelling.default
    if default is None:
        annotation = annotation | None
    option = Option(flag, metavar=spelling.metavar, help=spelling.help)
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=default,
        annotation=Annotated[annotation, option],
    )


def seconds_in(lifetime: str) -> float:
    """Read a length of time, such as 90m, 12h or 30d."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", lifetime.strip().lower())
    if found is None:
        raise hxman.HxmanError("command.bad_lifetime", given=lifetime)
    return float(found[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}[found[2]]
