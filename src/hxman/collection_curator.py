"""`CollectionCurator`: the part of a collection that decides how its items are shown, and to whom.

Its methods check their arguments and hand the work on. The reference is made from their docstrings.
"""

import math
import os
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Unpack

from hxman.collection_reader import CollectionReader
from hxman.core.dictionaries import (
    SettingChanges,
)
from hxman.core.search_options import FilterOptions, with_defaults
from hxman.core.settings import Grant, Settings
from hxman.index.notes import SHARES, TOKEN_SECRET
from hxman.index.shares import Share, shares_in
from hxman.index.tokens import signed
from hxman.index.view import IndexView
from hxman.ingest.annotating import annotate, checked_annotations, items_named
from hxman.ingest.configuration import checked_changes, configure, token_secret
from hxman.ingest.jobs import IndexJob, editing
from hxman.ingest.writer import IndexWriter
from hxman.maintenance.learning import ClickReport, keep, learned
from hxman.maintenance.sidecars import write_sidecars
from hxman.messages.errors import (
    AbsentError,
    HxmanError,
    several,
)
from hxman.messages.notices import warn
from hxman.models.coding import Coders
from hxman.schema.filters import Filter
from hxman.search.service import SearchService
from hxman.sources.clicks import given_clicks, read_clicks
from hxman.util.files import located

_LONGEST_LIFETIME = timedelta(days=3653)
_SHARE_ID_BYTES = 8
_LONGEST_SHARE_NAME = 200


class CollectionCurator(CollectionReader):
    """Annotates and shares items, and keeps a collection's settings. Every `Collection` is one."""

    def __init__(self, service: SearchService) -> None:
        super().__init__(service)
        self._store = service.store

    def exists(self) -> bool:
        """Say whether anything has been indexed or written here, and is still there."""
        try:
            self._check_exists()
        except AbsentError:
            return False
        return True

    # Annotations and shared links

    def annotate(
        self,
        ids: Iterable[int | str | os.PathLike[str]] | int,
        *,
        add_keywords: Iterable[str] = (),
        remove_keywords: Iterable[str] = (),
        favourite: bool | None = None,
        hidden: bool | None = None,
        taken: str | date | None = None,
    ) -> int:
        """Say something of items, and return how many they are. No file of yours is changed.

        It counts in the next search, and stays with a photo whose file is moved or edited. What is
        left out stays as it is.

        Args:
            ids: The items' ids, or the paths of their files. If one is unknown, nothing changes.
            add_keywords: An album is a keyword.
            remove_keywords: These may also be keywords of the file itself.
            favourite: Whether they are favourites.
            hidden: Whether they show only when hidden items are asked for.
            taken: The right date, from "1987" to "1987-08-30 14:05". "" goes back to the file's.
        """
        changes = checked_annotations(add_keywords, remove_keywords, favourite, hidden, taken)
        named = [ids] if isinstance(ids, int | os.PathLike) else list(several(ids))
        found = self._service.ask(lambda view: items_named(view, named))
        annotate(self._store, found, changes)
        return len(found)

    def export_sidecars(self, to: str | os.PathLike[str] | None = None) -> int:
        """Write each file's annotations as an XMP sidecar, and return how many were written.

        Args:
            to: A folder to write them into. By default each goes beside its file, and one that is
                there already keeps whatever else it says.
        """
        folder = None if to is None else located(to)
        return self._service.ask(lambda view: write_sidecars(view, folder))

    def share(
        self,
        name: str = "",
        *,
        expires_in: float | timedelta | None = None,
        **filters: Unpack[FilterOptions],
    ) -> Share:
        """Make a link that shows whatever passes some filters, now or later, but nothing hidden.

        Args:
            name: What its page is called.
            expires_in: How long it lasts, in seconds. By default it is ten years.
            filters: As for `search`. An album is `keywords=["Its name"]`.
        """
        expires_at = _end_of(_LONGEST_LIFETIME if expires_in is None else expires_in)
        kept = _as_stored(with_defaults(FilterOptions, filters))
        if "hidden" in kept:
            raise HxmanError("visitor.hidden_is_never_shared")
        with self._service.view() as view:
            view.check_has_public_fields()
            Filter.of_options(kept).compiled(view.fields, is_strict=True)
        share_id = secrets.token_hex(_SHARE_ID_BYTES)
        token = signed(Grant([], expires_at, share_id), token_secret(self._store))
        share = Share(share_id, str(name)[:_LONGEST_SHARE_NAME], kept, expires_at, token)
        with self._store.transaction() as writer:
            writer.note(share.note)
        if not self.count(**filters):
            warn("visitor.empty_share")
        return share

    def shares(self) -> list[Share]:
        """List the shared links that have neither expired nor been withdrawn."""
        return self._service.ask(lambda view: shares_in(view.notes))

    def unshare(self, id: str) -> None:
        """Withdraw a shared link."""
        with self._store.transaction() as writer:
            if f"{SHARES}{id}" not in writer.notes(SHARES):
                raise HxmanError("visitor.no_such_share", id=id)
            writer.note({SHARES + id: None})

    # Settings, visitors and clicks

    def settings(self) -> Settings:
        """Return the collection's settings."""
        return self._service.ask(lambda view: view.settings)

    def configure(self, **changes: Unpack[SettingChanges]) -> Settings:
        """Change some settings, and return all of them. None restores a setting's default.

        It waits for any job that is at work. A change of the searched fields indexes the items'
        words again, and encodes nothing.
        """
        checked = checked_changes(changes)
        if not self.exists():
            IndexJob().on(self._store, Coders())
        with self._editing() as writer:
            return configure(writer, checked)

    def token(self, *, where: Iterable[str] = (), expires_in: float | timedelta = 86_400) -> str:
        """Make a token that a visitor's browser may hold. It can only search this collection.

        It shows no paths, and only the fields that the setting `public` names.

        Args:
            where: Filter expressions that every request must pass. Its holder can read them.
            expires_in: How long it lasts, in seconds.
        """
        expires_at = _end_of(expires_in)
        forced = Filter.of(where=where)
        with self._service.view() as view:
            view.check_has_public_fields()
            forced.compiled(view.fields, is_strict=True)
            secret = view.setting(TOKEN_SECRET)
        grant = Grant(list(forced.expressions), expires_at)
        return signed(grant, secret or token_secret(self._store))

    def revoke_tokens(self) -> None:
        """Withdraw every token that `token` has made so far, and every shared link."""
        token_secret(self._store, renew=True)
        with self._store.transaction() as writer:
            writer.note(dict.fromkeys(writer.notes(SHARES)))

    def for_visitor(self, token: str) -> CollectionReader:
        """Return the collection as the holder of a token sees it. A bad token raises an error."""
        service = self._service.for_visitor(token)
        service.ask(IndexView.check_has_public_fields)
        return CollectionReader(service)

    def learn(
        self,
        clicks: str | os.PathLike[str] | Iterable[object],
        *,
        columns: Mapping[str, str] | None = None,
    ) -> ClickReport:
        """Learn which items people choose for their queries, in place of any earlier clicks.

        Args:
            clicks: A table with the columns `query`, `key` and perhaps `count`; or such rows, as
                tuples or as dictionaries.
            columns: What your table calls those columns.
        """
        if isinstance(clicks, str | os.PathLike):
            rows = list(read_clicks(Path(clicks), columns or {}))
        else:
            rows = list(given_clicks(several(clicks)))
        model, report = self._service.ask(lambda view: learned(self._service, view, rows))
        with self._editing() as writer:
            keep(writer.store, model)
        return report

    def forget_clicks(self) -> None:
        """Undo `learn`."""
        self._check_exists()
        with self._editing() as writer:
            keep(writer.store, None)

    def _editing(self) -> AbstractContextManager[IndexWriter]:
        return editing(self._store)

    def _check_exists(self) -> None:
        with self._store.read():
            pass


def _end_of(lifetime: float | timedelta) -> int:
    """Return when a token that is made now expires, in seconds since 1970."""
    seconds = lifetime.total_seconds() if isinstance(lifetime, timedelta) else lifetime
    if not (isinstance(seconds, int | float) and 0 < seconds <= _LONGEST_LIFETIME.total_seconds()):
        raise HxmanError("visitor.bad_lifetime", value=lifetime)
    return math.ceil(time.time() + seconds)


def _as_stored(filters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the filters that are set, as JSON holds them, and as any process would read them."""
    stored: dict[str, Any] = {}
    for name, value in filters.items():
        if not value:
            continue
        if name == "folder":
            typed = os.fspath(value)
            stored[name] = str(located(typed)) if typed.startswith((".", "~")) else typed
        elif name == "fields":
            stored[name] = {field: str(wanted) for field, wanted in value.items()}
        elif isinstance(value, date):
            stored[name] = value.isoformat()[: len("2024-06-30")]
        else:
            stored[name] = value if isinstance(value, str | int) else list(value)
    return stored
