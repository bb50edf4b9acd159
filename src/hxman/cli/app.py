"""The command's list of subcommands."""

from typing import Annotated

from typer import Exit, Option, Typer

from hxman import __version__
from hxman.cli.bench import bench
from hxman.cli.collection import check, copy, drop, index, relocate, remove
from hxman.cli.library import annotate, share, sidecars
from hxman.cli.models import encode, evaluate, train
from hxman.cli.reports import duplicates, export, info, tag
from hxman.cli.search import search, suggest
from hxman.cli.serve import serve
from hxman.cli.shop import delete, settings, token

app = Typer(
    help="Find images by text and texts by image, through compact binary codes.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_FOR_EVERY_DAY = (index, search, serve, info, duplicates, tag, export)
_FOR_LIBRARIES = (annotate, share, sidecars)
_FOR_SHOPS = (suggest, settings, token, delete)
_FOR_UPKEEP = (remove, relocate, copy, check, drop)
_FOR_MODELS = (train, encode, evaluate, bench)
for command in (*_FOR_EVERY_DAY, *_FOR_LIBRARIES, *_FOR_SHOPS, *_FOR_UPKEEP, *_FOR_MODELS):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hxman {__version__}")
        raise Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass
