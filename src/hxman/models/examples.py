"""Turning a pairs file into the features that methods learn from and are scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.methods.examples import Examples
from hxman.sources.pairs import Pair, Pairs, is_web_address, label_matrix


@dataclass(frozen=True)
class EncodedPairs:
    """The rows whose image could be read, and their features. Copies of an image count as one."""

    rows: list[Pair]
    examples: Examples
    image_digests: list[str]

    def labelled(self, names: Sequence[str]) -> Examples:
        """Give the examples, with a column of labels for each of these names."""
        return replace(self.examples, labels=label_matrix([row.labels for row in self.rows], names))


def complete_rows(pairs: Pairs) -> Pairs:
    """Keep the rows that have both an image file and a text, and warn of the others."""
    if pairs.rows and not any(row.text for row in pairs.rows):
        raise HxmanError("training.no_texts", path=pairs.path)
    complete = [row for row in pairs.rows if row.image and row.text]
    if not complete:
        raise HxmanError("training.no_complete_row", path=pairs.path)
    local = [row for row in complete if not is_web_address(row.image)]
    if not local:
        raise HxmanError("training.only_web_images", path=pairs.path, example=complete[0].image)
    if len(complete) < len(pairs.rows):
        warn("training.incomplete_rows", count=len(pairs.rows) - len(complete), path=pairs.path)
    if len(local) < len(complete):
        warn("training.web_image_rows", count=len(complete) - len(local), path=pairs.path)
    return replace(pairs, rows=local)


def label_names(*tables: Pairs) -> list[str]:
    """List, in order, every label that occurs in these pairs files."""
    return sorted({label for table in tables for row in table.rows for label in row.labels})


def encode_pairs(pairs: Pairs, backbone: Backbone, vocabulary: Vocabulary | None) -> EncodedPairs:
    """Encode complete rows through the feature cache, so that a second run encodes nothing."""
    encoder = BatchEncoder(backbone, vocabulary, keep=True)
    paths = pairs.image_paths()
    images, digests = encoder.image_features(list(paths.values()))
    digest_of = {name: digest for name, digest in zip(paths, digests, strict=True) if digest}
    rows = [row for row in pairs.rows if row.image in digest_of]
    if not rows:
        raise HxmanError("training.no_readable_image", path=pairs.path)
    texts = encoder.text_features([row.text for row in rows])

    distinct_digests, first_copies = np.unique(list(digest_of.values()), return_index=True)
    image_of = np.searchsorted(distinct_digests, [digest_of[row.image] for row in rows])
    examples = Examples(images.take(first_copies), texts, image_of)
    return EncodedPairs(rows, examples, distinct_digests.tolist())
