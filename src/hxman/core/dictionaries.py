"""The shapes of the dictionaries that `Collection` takes and returns."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Required, TypedDict

from PIL.Image import Image

from hxman.core.items import Kind
from hxman.core.settings import Owner


class ItemChange(TypedDict, total=False):
    """One item for `Collection.upsert`. What is left out stays as it is.

    Attributes:
        key: Your own name for the item, such as a product's number.
        image: A path, a file's bytes or a Pillow image. The last two are kept as a copy.
        text: The image's caption; or with no image, the text that the item is.
        fields: Any JSON values. They join those that it has, and None takes one away.
        labels: These take the place of those that it has.
    """

    key: Required[str | int]
    image: str | os.PathLike[str] | bytes | Image | None
    text: str | None
    fields: Mapping[str, object] | None
    labels: Sequence[str] | set[str] | None


class KeyedItem(TypedDict):
    """The dictionary that `Collection.get` returns. It can be changed and given back to `upsert`.

    Attributes:
        key: Your own name for the item.
        id: The collection's own number for it, as in a hit.
        kind: "image", "video", "recording" or "text".
        image: Its picture's path. None if it has no picture, or if the collection keeps a copy.
        text: Its caption, or the text that it is.
        fields: Its other values.
        labels: Its labels.
    """

    key: str
    id: int
    kind: Kind
    image: str | None
    text: str | None
    fields: dict[str, Any]
    labels: list[str]


class SettingChanges(TypedDict, total=False):
    """The keywords of `Collection.configure`. `Settings` says what each one means.

    Attributes:
        searched: Names of fields.
        returned: Names of fields.
        public: Names of fields.
        synonyms: Texts such as "sofa, couch", or lists such as ["sofa", "couch"].
        boosts: For example `{"stock=0": -100, "label=new": 1}`.
        owners: For example `{"price": "live", "brand": "feed"}`.
    """

    searched: Iterable[str] | None
    returned: Iterable[str] | None
    public: Iterable[str] | None
    synonyms: Iterable[str | Sequence[str]] | None
    boosts: Mapping[str, float] | None
    owners: Mapping[str, Owner] | None


# A keyword of Python's can name a member only in this form.
_Features = TypedDict("_Features", {"with": list[str]})


class _CountsAndModel(_Features):
    images: int
    texts: int
    videos: int
    recordings: int
    bits: int
    model: str
    trained: bool
    waiting: int
    unfinished: int
    seconds_left: int | None


class CollectionSummary(_CountsAndModel):
    """The dictionary of `Collection.summary`: the first keys of `CollectionInfo`, and one more.

    Attributes:
        skipped_count: How many files could not be indexed.
    """

    skipped_count: int


class CollectionInfo(_CountsAndModel):
    """The dictionary of `Collection.info`. Its key `with` lists what `add(with_=...)` turned on.

    Attributes:
        images: How many images are encoded.
        texts: How many texts are encoded.
        videos: How many videos are encoded.
        recordings: How many sound recordings are encoded.
        bits: The length of a code.
        model: The name of the method that makes the codes.
        trained: Whether that model was trained on your pairs.
        waiting: How many more items are known by their words, and have yet to be encoded.
        unfinished: How many sources are being indexed, or were stopped before their end.
        seconds_left: How long the waiting items will take, if a run is at work on them.
        collection: Its folder, or its URL.
        model_id: Codes can be compared only where this is the same.
        pair_codes: Whether a picture with a title or a caption has one code from both.
        backbone: The network that reads pictures and texts.
        fast: Whether the backbone runs in its quicker, less accurate form.
        sources: The folders and files that were added.
        offline: The sources whose drive is away.
        unexamined: How many items wait for OCR ("writing"), for transcription ("speech") and for
            the sentence model ("meaning").
        missing_parts: The parts of a run in parts, such as "2/4", that have not finished.
        unfinished_copy_of: The collection that this is being copied from, if any.
        excluded: Each source's patterns of files to leave out.
        skipped: Why each file could not be indexed, by its path.
        passed_over: How many files of each other kind its folders hold.
        earlier_copies: The copies that upgrades have set aside.
    """

    collection: str
    model_id: str
    pair_codes: bool
    backbone: str
    fast: bool
    sources: list[str]
    offline: list[str]
    unexamined: dict[str, int]
    missing_parts: list[str]
    unfinished_copy_of: str | None
    excluded: dict[str, list[str]]
    skipped: dict[str, str]
    passed_over: dict[str, int]
    earlier_copies: list[str]
