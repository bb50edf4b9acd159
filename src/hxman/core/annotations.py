"""What a user has said of a photo in hxman itself. Unlike metadata, no file can give it back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hxman.util.text import caseless, distinct


@dataclass(frozen=True, slots=True)
class Annotations:
    """They lie over a file's metadata. None and an empty value stand for nothing said."""

    favourite: bool | None = None
    hidden: bool | None = None
    added_keywords: tuple[str, ...] = ()
    removed_keywords: tuple[str, ...] = ()
    taken: str | None = None

    digest: str = ""
    """That of the content which they were made for. They follow it when the file moves."""
    copies: tuple[int, ...] = ()
    """The ids of the other items that had this content then. They never pass to those."""

    def keywords_with(self, of_the_file: Iterable[str]) -> tuple[str, ...]:
        """Return a file's keywords with the added ones, and without the removed ones."""
        return self.not_removed([*of_the_file, *self.added_keywords])

    def not_removed(self, keywords: Iterable[str]) -> tuple[str, ...]:
        """Return those of some keywords that the user has not removed."""
        return distinct(_without(keywords, self.removed_keywords))

    def followed_by(self, later: "Annotations") -> "Annotations":
        """Return them with later changes. A later date of "" takes the correction away."""
        added = _without(self.added_keywords, later.removed_keywords)
        removed = _without(self.removed_keywords, later.added_keywords)
        return replace(
            self,
            favourite=self.favourite if later.favourite is None else later.favourite,
            hidden=self.hidden if later.hidden is None else later.hidden,
            added_keywords=distinct([*added, *later.added_keywords]),
            removed_keywords=distinct([*removed, *later.removed_keywords]),
            taken=self.taken if later.taken is None else later.taken,
        )


def _without(keywords: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    folded = set(map(caseless, unwanted))
    return [keyword for keyword in keywords if caseless(keyword) not in folded]
