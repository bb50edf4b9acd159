"""The pairs that a collection holds already: its images, with their captions and keywords."""

from collections import Counter
from pathlib import Path

from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError
from hxman.schema.terms import of_any_state
from hxman.sources.pairs import Pair, Pairs

_FEWEST_IMAGES_A_KEYWORD = 3


def pairs_in(view: IndexView, location: str) -> Pairs:
    """A keyword that recurs is a label. An image without a caption has its keywords for one."""
    images, rows = [image for image in view.find(of_any_state("image")) if image.file], []
    keywords = [{word.casefold() for word in image.metadata.keywords} for image in images]
    counts = Counter(word for own in keywords for word in own)
    for image, own in zip(images, keywords, strict=True):
        labels = image.labels - {*image.tags} | {
            word for word in own if counts[word] >= _FEWEST_IMAGES_A_KEYWORD
        }
        captions = dict.fromkeys([*image.captions, *image.metadata.captions])
        texts = captions or filter(None, [", ".join(sorted(own | labels))])
        rows += [Pair(str(image.file), text, tuple(sorted(labels)), {}) for text in texts]
    if not rows:
        raise HxmanError(
            f"No image in {location} has a caption, a title or a keyword; name a pairs file."
        )
    return Pairs(Path(location), rows)
