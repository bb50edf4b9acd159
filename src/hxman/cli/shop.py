"""The commands that set a collection up for a storefront. Their docstrings are their help."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

import hxman
from hxman.cli.options import CollectionOption, JsonOption, seconds_in
from hxman.cli.output import print_json, print_table
from hxman.util.arguments import key_values

_IF_UNSET = {
    "searched": "the public fields, or else all",
    "returned": "all",
    "public": "not chosen",
}


def _field_list(help: str) -> Any:
    return Option(metavar="A,B", help=help)


def settings(
    searched: Annotated[list[str] | None, _field_list("Look for words in these fields.")] = None,
    returned: Annotated[list[str] | None, _field_list("Show only these fields in a hit.")] = None,
    public: Annotated[list[str] | None, _field_list("The fields that visitors may see.")] = None,
    synonyms: Annotated[
        list[str] | None,
        Option(metavar="RULE", help="Such as 'sofa, couch' or 'footwear => shoes, sandals'."),
    ] = None,
    boosts: Annotated[
        list[str] | None,
        Option("--boost", metavar="TEST:WEIGHT", help="Raise or sink, as in 'stock=0:-100'."),
    ] = None,
    owners: Annotated[
        list[str] | None,
        Option("--owner", metavar="FIELD=live|feed", help="Who has the last word on a field."),
    ] = None,
    reset: Annotated[
        list[str] | None, Option(metavar="NAME", help="Restore a setting's default.")
    ] = None,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """Show a collection's settings, or change some.

    A flag replaces its whole setting, so repeat it to give several rules. The others stay as they
    are.
    """
    given = {
        "searched": searched and _names_in(searched),
        "returned": returned and _names_in(returned),
        "public": public and _names_in(public),
        "synonyms": synonyms,
        "boosts": boosts and dict(map(_test_and_weight, boosts)),
        "owners": owners and key_values(owners),
    }
    changes: Any = dict.fromkeys(_names_in(reset or []))
    changes |= {name: value for name, value in given.items() if value is not None}
    target = hxman.Collection(collection)
    current = target.settings()  # A slip in the collection's name must not make a new one.
    if changes:
        current = target.configure(**changes)
    if as_json:
        print_json(asdict(current))
        return
    rows = [[name, _shown_fields(name, getattr(current, name))] for name in _IF_UNSET]
    rows += [["synonyms", rule] for rule in current.synonyms]
    rows += [["boost", f"{test}:{weight:g}"] for test, weight in current.boosts.items()]
    rows += [["owner", f"{name}={owner}"] for name, owner in current.owners.items()]
    print_table(rows)


def _names_in(lists: list[str]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]


def _shown_fields(setting: str, names: list[str] | None) -> str:
    if names is None:
        return f"({_IF_UNSET[setting]})"
    return ", ".join(names) if names else "(none)"


def _test_and_weight(boost: str) -> tuple[str, float]:
    test, _, weight = boost.rpartition(":")
    try:
        return test, float(weight)
    except ValueError:
        raise hxman.HxmanError("command.bad_boost", boost=boost) from None


def token(
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Show only the items that pass this test.")
    ] = None,
    expires_in: Annotated[
        str, Option(metavar="TIME", help="How long it lasts, such as 90m, 12h or 30d.")
    ] = "1d",
    revoke_all: Annotated[
        bool, Option("--revoke-all", help="Withdraw every token so far, and make none.")
    ] = False,
    collection: CollectionOption = None,
) -> None:
    """Make a token that a visitor's browser may hold.

    It can only search this collection, and shows no paths and only the public fields.
    """
    target = hxman.Collection(collection)
    if revoke_all:
        target.revoke_tokens()
        print("All tokens are withdrawn.")
        return
    print(target.token(where=where or [], expires_in=seconds_in(expires_in)))


def delete(
    keys: Annotated[list[str] | None, Argument(metavar="KEY", help="The items' keys.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Delete what passes this test instead.")
    ] = None,
    collection: CollectionOption = None,
) -> None:
    """Delete items by their keys, or by a filter.

    Only items that have a key are deleted, and your files stay. To see first what a filter would
    delete, give it to hxman search.
    """
    target = hxman.Collection(collection)
    target.summary()  # A slip in the collection's name is an error, and not "Deleted 0".
    print(f"Deleted {target.delete(keys or None, where=where or []):,} items.")


def print_click_report(report: "hxman.ClickReport") -> None:
    """Say what was learned from clicks, and what it gains."""
    print(f"Learned the clicks of {report.queries:,} queries.")
    if report.unknown_keys:
        print(f"Left out {report.unknown_keys:,} keys that no item has.")
    print("\nnDCG@10, where the clicked items count as right:\n")
    rows = [["queries", "scored", "before", "after", "noise"], _gain_row("clicked", report.clicked)]
    if report.held_out:
        rows.append(_gain_row("held out", report.held_out))
    print_table(rows)
    print("\nThe first row is scored by the clicks that were learned, so it is no forecast.")
    if not report.held_out:
        print("There are too few queries to hold some out.")
    if not report.reach:
        print("Queries without clicks of their own are ranked as before.")


def _gain_row(name: str, gain: "hxman.QueryGain") -> list[str]:
    return [name, str(gain.queries), *map("{:.3f}".format, [gain.before, gain.after, gain.noise])]
