"""Copies are grouped, and pictures that differ are not, however small the difference."""

import shutil

import faiss
import numpy as np
import pytest
import skimage
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.ExifTags import IFD, Base

from hxman import Collection
from hxman.hamming import neighbours


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    return tmp_path / "pictures"


@pytest.fixture
def groups(tmp_path, folder, backbone, place, monkeypatch):
    """Index the folder, and give its groups by name. Every pair is a candidate."""
    monkeypatch.setattr("hxman.maintenance.duplicates._LEAST_COSINE", -1)

    def find(*removed):
        collection = Collection(place(tmp_path / "c.hx"))
        collection.add(folder, backbone=backbone)
        for name in removed:
            (folder / name).unlink()
        found = collection.duplicates(distance=256)
        return sorted(sorted(path.removeprefix(f"{folder}/") for path in own) for own in found)

    return find


def photo():
    return Image.fromarray(skimage.data.coffee())


def with_an_object(picture, left=300, top=40):
    picture = picture.copy()
    picture.paste(Image.fromarray(skimage.data.chelsea()).resize((10, 10)), (left, top))
    return picture


def invoice(name="Anna Berg", total="1,286.50", paper="white", ink="black"):
    page = Image.new("RGB", (827, 1169), paper)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(14)
    draw.rectangle((0, 0, 827, 130), "#205090")
    draw.text((100, 200), f"Bill to: {name}", ink, font)
    for row in range(8):
        draw.text((100, 300 + 30 * row), f"Item {row}, as ordered: {17.3 * row:.2f}", ink, font)
    draw.text((560, 600), f"Total {total}", ink, font)
    return page


def cropped(picture, *shares):
    return picture.crop(tuple(np.multiply(shares, picture.size * 2)))


def scaled(picture, scale):
    return picture.resize((round(picture.width * scale), round(picture.height * scale)))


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
def test_mirrored_and_cropped_copies(folder, groups, shares, is_a_copy, mirrored):
    copy = cropped(photo(), *shares)
    (ImageOps.mirror(copy) if mirrored else copy).save(folder / "copy.jpg")
    photo().save(folder / "whole.png")
    assert groups() == ([["copy.jpg", "whole.png"]] if is_a_copy else [])


@pytest.mark.each_store
@pytest.mark.parametrize("make", [photo, invoice])
def test_copies_of_all_kinds_are_one_group(folder, groups, make):
    picture, exif = make(), Image.Exif()
    exif[Base.Orientation] = 6
    picture.save(folder / "original.png")
    shutil.copy(folder / "original.png", folder / "same.png")
    picture.save(folder / "rough.jpg", quality=50)
    picture.save(folder / "other format.webp")
    picture.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=exif)
    ImageOps.mirror(picture).save(folder / "mirrored.jpg")
    scaled(picture, 0.5).save(folder / "half.jpg")
    picture.resize((96, 96)).save(folder / "tiny.jpg")
    cropped(picture, 0.08, 0, 1, 0.95).save(folder / "crop.jpg")
    cropped(picture, 0, 0.05, 0.93, 1).save(folder / "other crop.jpg")
    assert groups() == [sorted(file.name for file in folder.iterdir())]


@pytest.mark.each_store
@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("colours", [{}, {"paper": "#202124", "ink": "#b0b0b0"}])
def test_invoices_on_one_template_keep_their_own_copies(folder, groups, suffix, colours):
    changes = {"a": {}, "b": {"name": "Anna Borg"}, "c": {"total": "1,236.50"}}
    for name, change in changes.items():
        invoice(**change, **colours).save(folder / f"{name}.{suffix}")
        scaled(invoice(**change, **colours), 0.9).save(folder / f"{name}2.{suffix}")
    assert groups() == [[f"{name}.{suffix}", f"{name}2.{suffix}"] for name in changes]


def test_a_comma_for_a_point_sets_screenshots_apart(folder, groups):
    invoice(total="1,286").save(folder / "comma.png")
    invoice(total="1.286").save(folder / "point.png")
    assert groups() == []


@pytest.mark.parametrize("scale", [1, 0.7])
def test_a_small_object_makes_another_photo(folder, groups, scale):
    photo().save(folder / "photo.jpg")
    scaled(with_an_object(photo()), scale).save(folder / "with an object.jpg")
    assert groups() == []


def test_a_thumbnail_that_fits_two_invoices_joins_neither(folder, groups):
    invoice().save(folder / "a.png")
    scaled(invoice(), 0.08).save(folder / "thumbnail.jpg")
    assert groups() == [["a.png", "thumbnail.jpg"]]
    invoice(total="1,236.50").save(folder / "b.png")
    assert groups() == []


def test_a_large_crop_does_not_join_photos_that_differ_outside_it(folder, groups):
    cropped(photo(), 0.08, 0, 1, 1).save(folder / "crop.png")
    scaled(photo(), 0.8).save(folder / "a.png")
    scaled(with_an_object(photo(), 15, 200), 0.7).save(folder / "b.png")
    assert groups() == [["a.png", "crop.png"]]


def test_shots_of_a_still_scene_are_told_apart_by_their_times(folder, groups):
    def shoot(name, seed, second, fraction):
        noise = np.random.default_rng(seed).normal(0, 2, (400, 600, 3))
        exif = Image.Exif()
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"2024:06:30 12:00:{second}"
        exif.get_ifd(IFD.Exif)[Base.SubsecTimeOriginal] = fraction
        pixels = (np.asarray(photo()) + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / name, exif=exif, quality=90)

    shoot("first.jpg", 1, "10", "00")
    shoot("second.jpg", 2, "10", "50")
    shoot("third.jpg", 3, "11", "50")
    shoot("third, redated.jpg", 3, "40", "50")
    assert groups() == [["third, redated.jpg", "third.jpg"]]


def test_a_file_that_has_gone_is_no_copy_to_rely_on(folder, groups, caplog):
    photo().save(folder / "a.png")
    shutil.copy(folder / "a.png", folder / "b.png")
    photo().save(folder / "c.jpg")
    photo().save(folder / "d.webp")
    assert groups("a.png", "d.webp") == [["b.png", "c.jpg"]]
    assert "2 photos have changed or gone" in caplog.text


def test_one_file_is_never_its_own_copy(collection, photos):
    (photos / "link.png").symlink_to(photos / "1.png")
    collection.add()
    collection.upsert({"key": key, "image": photos / "0.png"} for key in "AB")
    assert collection.duplicates() == []
    copy = shutil.copy(photos / "0.png", photos / "copy.png")
    collection.add()
    assert collection.duplicates() == [[str(photos / "0.png"), str(copy)]]
    shutil.copy(photos / "2.png", copy)
    assert collection.duplicates() == []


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
