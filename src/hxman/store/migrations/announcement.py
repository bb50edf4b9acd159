"""What the user is told when a collection has been upgraded."""

from hxman.messages.notices import warn
from hxman.util.arguments import collection_flag


def announce_upgrade(location: str, old_format: int, new_format: int, copy: str) -> None:
    """Say where the way back is. The command that it suggests drops the copy, not the original."""
    warn(
        "store.upgraded",
        location=location,
        old=old_format,
        new=new_format,
        copy=copy,
        copy_flag=collection_flag(copy),
    )
