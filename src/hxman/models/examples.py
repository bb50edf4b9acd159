"""A pairs file to the features that methods learn from and are scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.methods.examples import Examples
from hxman.sources.pairs import Pair, Pairs, is_web_address, label_matrix


@dataclass(frozen=True)
class EncodedPairs:
    """The rows whose image could be read. Copies of one image count as that image."""

    rows: list[Pair]
    examples: Examples
    image_digests: list[str]

    def labelled(self, names: Sequence[str]) -> Examples:
        return replace(self.examples, labels=label_matrix([row.labels for row in self.rows], names))


def complete_rows(pairs: Pairs) -> Pairs:
    """The rows that have both an image file and a text."""
    rows = [row for row in pairs.rows if row.image and row.text]
    if pairs.rows and not any(row.text for row in pairs.rows):
        raise HxmanError(
            f"{pairs.path} has no texts, and this needs some for its images; "
            "add a 'text' column, or name yours with --column text=NAME."
        )
    if not rows:
        raise HxmanError(f"{pairs.path} has no row with both an image and a text; add some.")
    local = [row for row in rows if not is_web_address(row.image)]
    if not local:
        raise HxmanError(
            f"The images in {pairs.path} are web addresses, such as {rows[0].image}, which hxman "
            "does not fetch; download them, and list their paths."
        )
    if left_out := len(pairs.rows) - len(rows):
        log.warning("Left out %d rows of %s that lack an image or a text.", left_out, pairs.path)
    if left_out := len(rows) - len(local):
        log.warning("Left out %d rows of %s whose image is a web address.", left_out, pairs.path)
    return replace(pairs, rows=local)


def label_names(*pairs: Pairs) -> list[str]:
    return sorted({label for file in pairs for row in file.rows for label in row.labels})


def no_readable_image(pairs: Pairs) -> HxmanError:
    return HxmanError(
        f"No image named in {pairs.path} could be read; paths must be absolute or relative to it."
    )


def encode_pairs(pairs: Pairs, backbone: Backbone, vocabulary: Vocabulary | None) -> EncodedPairs:
    """Encode complete rows through the feature cache, so that a second run encodes nothing."""
    encoder = BatchEncoder(backbone, vocabulary, keep=True)
    paths = pairs.image_paths()
    images, digests = encoder.image_features(list(paths.values()))
    readable = {name: digest for name, digest in zip(paths, digests, strict=True) if digest}
    rows = [row for row in pairs.rows if row.image in readable]
    if not rows:
        raise no_readable_image(pairs)
    texts = encoder.text_features([row.text for row in rows])

    distinct, first = np.unique(list(readable.values()), return_index=True)
    image_of = np.searchsorted(distinct, [readable[row.image] for row in rows])
    return EncodedPairs(rows, Examples(images.take(first), texts, image_of), distinct.tolist())
