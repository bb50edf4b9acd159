"""The pairs that a collection holds already: its images, with their captions and keywords."""

from collections import Counter
from pathlib import Path

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError
from hxman.schema.terms import of_any_state
from hxman.sources.pairs import Pair, Pairs, as_classes

_FEWEST_IMAGES_A_LABEL = 3
"""A keyword that this many images have is a label to learn."""


def pairs_in(view: IndexView, location: str) -> Pairs:
    """An image without a caption has its keywords for one."""
    images = [image for image in view.find(of_any_state("image")) if _is_an_example(image)]
    keywords = [{word.casefold() for word in image.keywords} for image in images]
    counts = Counter(word for words in keywords for word in words)
    rows = []
    for image, words in zip(images, keywords, strict=True):
        # Saved tags were chosen by a model, so there is nothing to learn from them.
        labels = set(as_classes(image.labels)) - set(as_classes(image.tags))
        labels |= {word for word in words if counts[word] >= _FEWEST_IMAGES_A_LABEL}
        texts = list(dict.fromkeys([*image.captions, *image.metadata.captions]))
        if not texts and words | labels:
            texts = [", ".join(sorted(words | labels))]
        rows += [Pair(str(image.file), text, tuple(sorted(labels)), {}) for text in texts]
    if not rows:
        raise HxmanError("training_pairs.none", collection=location)
    return Pairs(Path(location), rows)


def _is_an_example(image: Item) -> bool:
    return bool(image.file) and not (image.is_hidden or image.is_album_copy)
