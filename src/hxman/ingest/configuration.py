"""Changing a collection's settings, and the secret that signs its visitors' tokens."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from numbers import Real
from typing import Any, get_args

from hxman.core import records
from hxman.core.settings import Owner, Settings, named_fields, searched_fields
from hxman.index.notes import STALE_WORDS, TOKEN_SECRET
from hxman.ingest.changes import Update
from hxman.ingest.sync.bookkeeping import drop_fingerprints
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError, one_of, several
from hxman.messages.notices import warn
from hxman.schema.columns import OF_ANY_TYPE
from hxman.schema.conditions import beginning
from hxman.schema.filters import Filter
from hxman.search.synonyms import table_of
from hxman.store.protocol import Store, Writer
from hxman.util.arrays import batches
from hxman.util.progress import track
from hxman.util.text import caseless, distinct, normal

_MOST_FIELDS = 1000
_MOST_SYNONYMS = 10_000
_MOST_BOOSTS = 5
"""Each may double the number of rankings that a search merges."""
_LARGEST_BOOST = 1000
_LONGEST_TEXT = 2000
_SECRET_BYTES = 32


def checked_changes(changes: Mapping[str, object]) -> dict[str, Any]:
    """Return new values for some settings, in their stored form. None stands for the default."""
    defaults = asdict(Settings())
    checked = {}
    for name, value in changes.items():
        one_of("name of a setting", name, defaults)
        checked[name] = defaults[name] if value is None else _CHECKS[name](name, value)
    return checked


def configure(index: IndexWriter, changes: Mapping[str, Any]) -> Settings:
    """Apply checked changes within a job, and return all the settings."""
    earlier = index.settings
    settings = replace(earlier, **changes)
    columns = index.columns()
    fields = replace(index.known_fields(), declared=named_fields(settings))
    Filter.of(where=changes.get("boosts", ())).compiled(fields, is_strict=True)
    for name in sorted(named_fields(settings) - named_fields(earlier) - columns):
        warn("settings.unused_field", name=name, fields=index.known_fields().listed(()))

    for name in changes.get("owners", ()):
        outer = caseless(name).partition(".")[0]
        if outer != caseless(name) and outer in columns:
            raise HxmanError("settings.nested_owner", name=name, outer=outer)
    if settings.owners != earlier.owners:  # The next job then weighs every row again.
        drop_fingerprints(index, index.sources)

    notes = {records.SETTINGS: records.sealed(asdict(settings))}
    if searched_fields(settings) != searched_fields(earlier):
        notes = {STALE_WORDS: records.sealed(True), **notes}
    with index.store.transaction():  # No write by key is then under way with the earlier ones.
        index.store.note(notes)
    index_stale_words(index.store)
    return settings


def index_stale_words(store: Writer) -> None:
    """Index the words of the fields that are searched now, unless that has been done."""
    index = IndexWriter(store)
    if not index.setting(STALE_WORDS):
        return
    ids = store.ids(beginning(OF_ANY_TYPE))
    with track("store_progress.indexing_words", len(ids)) as advance:
        for batch in batches(ids):
            index.apply(Update(item_id, lambda item: item) for item_id in batch)
            advance(len(batch))
    store.note({STALE_WORDS: None})


def token_secret(store: Store, *, renew: bool = False) -> str:
    """Return the secret that signs tokens. One is made if there is none, or to `renew` it."""
    with store.transaction() as writer:
        secret = None if renew else IndexWriter(writer).setting(TOKEN_SECRET)
        if secret is None:
            secret = secrets.token_hex(_SECRET_BYTES)
            writer.note({TOKEN_SECRET: records.sealed(secret)})
    return str(secret)


def _texts(setting: str, given: Iterable[object], most: int) -> list[str]:
    texts = list(several(given))
    if len(texts) > most:
        raise HxmanError("settings.too_many", setting=setting, most=most)
    checked = []
    for text in texts:
        if not (isinstance(text, str) and 0 < len(text.strip()) <= _LONGEST_TEXT):
            raise HxmanError("settings.not_a_text", setting=setting, value=text, most=_LONGEST_TEXT)
        checked.append(normal(text.strip()))
    return checked


def _field_names(setting: str, given: Any) -> list[str]:
    return list(distinct(_texts(setting, given, _MOST_FIELDS)))


def _synonyms(setting: str, given: Any) -> list[str]:
    """A rule may also be a list of phrases, and a dictionary gives rules for one direction."""
    if isinstance(given, Mapping):
        given = [f"{phrase} => {_joined(others)}" for phrase, others in given.items()]
    rules = _texts(setting, map(_joined, several(given)), _MOST_SYNONYMS)
    table_of(tuple(rules))
    return rules


def _joined(phrases: object) -> object:
    return ", ".join(map(str, phrases)) if isinstance(phrases, list | tuple) else phrases


def _boosts(setting: str, given: Any) -> dict[str, float]:
    boosts = _by_text(setting, given, _MOST_BOOSTS)
    for test, weight in boosts.items():
        is_a_number = isinstance(weight, Real) and not isinstance(weight, bool)
        if not (is_a_number and abs(weight) <= _LARGEST_BOOST):
            raise HxmanError("settings.bad_boost", test=test, value=weight, limit=_LARGEST_BOOST)
    return {test: float(weight) for test, weight in boosts.items()}


def _owners(setting: str, given: Any) -> dict[str, Owner]:
    owners = _by_text(setting, given, _MOST_FIELDS)
    return {name: one_of("owner", caseless(str(owners[name])), get_args(Owner)) for name in owners}


def _by_text(setting: str, given: object, most: int) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise HxmanError("settings.not_a_dictionary", setting=setting)
    return dict(zip(_texts(setting, given, most), given.values(), strict=True))


_CHECKS: dict[str, Callable[[str, Any], object]] = {
    "searched": _field_names,
    "returned": _field_names,
    "public": _field_names,
    "synonyms": _synonyms,
    "boosts": _boosts,
    "owners": _owners,
}
