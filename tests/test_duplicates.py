import faiss
import numpy as np
import pytest
import skimage
from PIL import Image, ImageOps

from hxman.data.likeness import are_one
from hxman.index import neighbours


def sketch(picture):
    return np.asarray(picture.resize((32, 32)))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    ("shares", "is_a_copy"),
    [
        ((0, 0, 1, 1), True),
        ((0.05, 0.05, 0.95, 0.95), True),
        ((0.1, 0.1, 0.9, 0.9), True),
        ((0.09, 0, 1, 0.94), True),
        ((0.3, 0.3, 1, 1), False),
    ],
)
def test_mirrored_and_cropped_copies(shares, is_a_copy, mirrored):
    photo = Image.fromarray(skimage.data.coffee())
    copy = photo.crop(tuple(np.multiply(shares, photo.size * 2)))
    both = sketch(photo), sketch(ImageOps.mirror(copy) if mirrored else copy)
    assert are_one(*both) == are_one(*both[::-1]) == is_a_copy


def test_neighbours_are_those_of_faiss_and_cells_lose_few_near_ones(monkeypatch):
    chance = np.random.default_rng(0)
    bits = chance.integers(2, size=(3000, 256), dtype=np.uint8)
    codes = np.packbits(np.vstack([bits, bits ^ (chance.random(bits.shape) < 0.1)]), axis=1)
    (exact := faiss.IndexBinaryFlat(256)).add(codes)
    np.testing.assert_array_equal(neighbours.neighbours(codes, 4)[0], exact.search(codes, 4)[0])

    monkeypatch.setattr(neighbours, "_MOST_COMPARED_IN_FULL", 0)
    monkeypatch.setattr(neighbours, "_CODES_A_CELL", 100)
    places = neighbours.neighbours(codes, 2)[1]
    assert (places[:, 0] == np.arange(6000)).all()
    assert np.mean(places[:, 1] == np.roll(np.arange(6000), 3000)) > 0.9
