"""How the inverted index finds items: the terms that each is given, and the queries for them."""

import hashlib
import json
import os
from base64 import b64encode
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from hxman.features import Modality
from hxman.items import Entry, Filter, Source
from hxman.store.opensearch.client import Json


def term(kind: str, *values: str | Path) -> str:
    """A hash: users' text may be too long for a term, or in no encoding, and makes no new field."""
    spelled = "\0".join([kind, *map(str, values)]).encode(errors="surrogatepass")
    return b64encode(hashlib.blake2b(spelled, digest_size=12).digest(), b"-_").decode()


def place(source: Source, entry: Entry) -> str:
    """What an image shares with its captions."""
    return term("place", source.path, entry.path)


def of_listing(source: Source, entry: Entry) -> Iterator[str]:
    yield term("source", source.path)
    if entry.path:
        yield place(source, entry)
    if entry.modality == "image":
        yield term("name", entry.name)
    yield from (term("label", label) for label in entry.labels)
    for name, value in entry.fields.items():
        if isinstance(value, dict | list):
            value = json.dumps(value, separators=(",", ":"))
        yield term("field", name.casefold(), str(value).casefold())


def folder_term(folder: str) -> str:
    """Quoted, so that no character of a name acts as a wildcard."""
    return quote(f"{folder.rstrip('/')}/", errors="surrogatepass")


def real_folder(source: Source, entry: Entry) -> str:
    return Path(os.path.realpath(source.root / entry.path.rpartition("/")[0])).as_posix()


def any_of(terms: Iterable[str]) -> Json:
    return {"terms": {"terms": list(terms)}}


def all_of(*conditions: Json) -> Json:
    return {"bool": {"filter": list(conditions)}}


def passing(modality: Modality, only: Filter | None = None) -> Json:
    conditions: list[Json] = [{"term": {"modality": modality}}]
    if only is None:
        return conditions[0]
    conditions += [any_of([term("label", label)]) for label in only.labels]
    conditions += [any_of([term("field", *field)]) for field in only.fields]
    if only.first_day or only.last_day:
        days = {"gte": only.first_day or "0", "lt": f"{only.last_day}~"}  # ~ sorts after any date.
        conditions.append({"range": {"taken": days}})
    if only.folder and only.folder.is_absolute():
        conditions.append({"prefix": {"folder": folder_term(only.folder.as_posix())}})
    elif only.folder:
        name = folder_term(only.folder.as_posix().casefold())
        conditions.append({"wildcard": {"folded_folder": f"*/{name}*"}})
    return all_of(*conditions)
