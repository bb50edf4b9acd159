"""Shared links. The collection keeps each one's filters, so its token tells nothing of them."""

import time
from dataclasses import dataclass
from typing import Any

from hxman.core.records import sealed
from hxman.index.notes import SHARES, Notes


@dataclass(frozen=True)
class Share:
    """A link that shows some of a collection to whoever has it.

    Attributes:
        id: What `Collection.unshare` takes.
        name: What its page is called.
        filters: What it shows, as the keywords of a search.
        expires_at: When it ends, in seconds since 1970.
        token: A visitor's token.
    """

    id: str
    name: str
    filters: dict[str, Any]
    expires_at: float
    token: str

    @property
    def link(self) -> str:
        """Its address, relative to a server's."""
        return f"shared.html#{self.token}"

    @property
    def note(self) -> dict[str, str]:
        """The note in which a collection keeps it."""
        return {SHARES + self.id: sealed(vars(self))}


def shares_in(notes: Notes) -> list[Share]:
    """Return the links that have neither expired nor been withdrawn."""
    shares = [Share(**members) for members in notes.values(SHARES).values()]
    return sorted((s for s in shares if s.expires_at > time.time()), key=lambda share: share.name)


def share_called(notes: Notes, share_id: str) -> Share | None:
    """Return a link, unless it has been withdrawn."""
    members = notes.value(SHARES + share_id)
    return Share(**members) if members else None
