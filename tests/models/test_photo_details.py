"""A photo's thumbnail and its codes come from one decoding."""

import pytest
from tiny import write_picture

from hxman.media.image.files import ImageFile
from hxman.models.coding import BulkCoder
from hxman.models.model import Model


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that are decoded, once for each time."""
    names = []
    decode = ImageFile.decode

    def counting(file, *arguments):
        names.append(file.path.name)
        return decode(file, *arguments)

    monkeypatch.setattr(ImageFile, "decode", counting)
    return names


def test_a_photo_is_decoded_once_even_if_it_is_broken(tmp_path, backbone, decoded):
    good = write_picture(tmp_path / "good.png", 91)
    broken = tmp_path / "broken.png"
    broken.write_bytes(b"no picture")
    coder = BulkCoder(Model.untrained(backbone))

    [[read, skipped]] = coder.images([good, broken], sidecars={}, thumbnails=True)

    assert sorted(decoded) == ["broken.png", "good.png"]
    assert read.coded is not None
    assert read.thumbnail.startswith(b"\xff\xd8")
    assert (skipped.coded, skipped.thumbnail) == (None, b"")
    assert skipped.failure == "not an image in a known format"


@pytest.mark.parametrize("thumbnails", [False, True])
def test_a_known_photo_is_decoded_only_for_its_thumbnail(tmp_path, backbone, decoded, thumbnails):
    photo = write_picture(tmp_path / "known.png", 92)
    coder = BulkCoder(Model.untrained(backbone))

    [[result]] = coder.images([photo], known=lambda digest: True, thumbnails=thumbnails)

    assert result.coded is None
    assert bool(result.thumbnail) == thumbnails
    assert decoded == (["known.png"] if thumbnails else [])
