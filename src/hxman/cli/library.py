"""The commands with which one keeps a library of photos. Their docstrings are their help."""

from datetime import datetime
from typing import Annotated

from typer import Argument, Option

import hxman
from hxman.cli.options import CollectionOption, seconds_in
from hxman.cli.output import print_table


def annotate(
    items: Annotated[list[str], Argument(metavar="ITEM", help="Indexed files, or items' ids.")],
    add_keywords: Annotated[
        list[str] | None, Option("--add-keyword", metavar="NAME", help="An album is a keyword.")
    ] = None,
    remove_keywords: Annotated[
        list[str] | None, Option("--remove-keyword", metavar="NAME", help="Take one away.")
    ] = None,
    favourite: Annotated[bool | None, Option(help="Mark them as favourites, or not.")] = None,
    hidden: Annotated[bool | None, Option(help="Hide them, or show them again.")] = None,
    taken: Annotated[
        str | None, Option(metavar="DATE", help="The right date, such as 1987-08. '' undoes it.")
    ] = None,
    collection: CollectionOption = None,
) -> None:
    """Mark photos as favourites, hide them, or change their keywords or their date.

    Your files are never changed.
    """
    count = hxman.Collection(collection).annotate(
        [int(item) if item.isdecimal() else item for item in items],
        add_keywords=add_keywords or [],
        remove_keywords=remove_keywords or [],
        favourite=favourite,
        hidden=hidden,
        taken=taken,
    )
    print(f"Annotated {count:,} {'item' if count == 1 else 'items'}.")


def sidecars(
    folder: Annotated[
        str | None, Argument(metavar="FOLDER", help="Write them here, and not beside the files.")
    ] = None,
    collection: CollectionOption = None,
) -> None:
    """Export annotations as XMP sidecars, for other photo managers.

    A sidecar that is there already keeps whatever else it says.
    """
    print(f"Wrote {hxman.Collection(collection).export_sidecars(folder):,} sidecars.")


def share(
    name: Annotated[str | None, Argument(metavar="NAME", help="What to call the link.")] = None,
    keywords: Annotated[
        list[str] | None, Option("--keyword", metavar="NAME", help="Share this album.")
    ] = None,
    folder: Annotated[str | None, Option(metavar="DIR", help="Share this folder.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Share what passes this test.")
    ] = None,
    expires_in: Annotated[
        str | None, Option(metavar="TIME", help="How long it lasts, such as 12h or 30d.")
    ] = None,
    withdraw: Annotated[str | None, Option(metavar="ID", help="Withdraw this link.")] = None,
    collection: CollectionOption = None,
) -> None:
    """Make a link that shows some photos and nothing else. Without a filter, list the links.

    Put the address of hxman serve in front of the link.
    """
    target = hxman.Collection(collection)
    if withdraw:
        target.unshare(withdraw)
        print("The link is withdrawn.")
    elif keywords or folder or where:
        lifetime = seconds_in(expires_in) if expires_in else None
        made = target.share(
            name or "",
            expires_in=lifetime,
            keywords=keywords or [],
            folder=folder,
            where=where or [],
        )
        print(made.link)
    elif name:
        raise hxman.HxmanError("command.share_needs_a_filter")
    else:
        rows = [[s.id, s.name, _day(s.expires_at), s.link] for s in target.shares()]
        print_table([["id", "name", "ends", "link"], *rows])


def _day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).date().isoformat()
