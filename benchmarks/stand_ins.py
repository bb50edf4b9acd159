"""A million items from 23,015: real embeddings, each moved by a difference of two others."""

import os
import shutil

import numpy as np

import hxman
from hxman.arrays import pack_signs, spans, unit
from hxman.collection import generations
from hxman.collection.reader import Reader
from hxman.features import Coded, Features
from hxman.items import Content, Entry, Source
from hxman.model.file import read_model
from hxman.model.model import Model, blended
from hxman.store.protocol import Change

REAL = 23_015
_PHOTOS = "mirflickr", "flickr8k-train", "flickr8k-test"
_PERTURBATION = 0.5


def embeddings(data, name, side):
    stored = np.load(data / "embeddings" / f"{name}.npz")
    return unit((stored[side] * stored[f"{side}_scale"] + stored[f"{side}_mean"]).astype("f4"))


def real_photos(data):
    return np.vstack([embeddings(data, name, "images") for name in _PHOTOS])


def captions(data, count):
    return embeddings(data, "flickr8k-test", "texts")[::5][:count]


def perturbed(real, count):
    """Batches of rows, the same at every call. It also works on any linear map of embeddings."""
    picks = np.random.default_rng(0).integers(len(real), size=(count, 3))
    for span in spans(count, 20_000):
        own, plus, minus = (real[rows] for rows in picks[span].T)
        yield unit(own + _PERTURBATION * (plus - minus))


def collection(data, work, count, model_file=None):
    """A real collection of perturbed embeddings, whose photos are empty files. It is made once.

    With a count of `REAL`, the embeddings are the real ones.
    """
    folder = work / f"{model_file.stem if model_file else 'untrained'}-{count}"
    if folder.exists():
        return folder
    real, photos = real_photos(data), _empty_photos(work, count)
    model = read_model(model_file) if model_file else _fitted(real, count)
    shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
    with Reader(partial).store.write() as writer:
        writer.start(generations.stored_form(model))
        writer.begin(source := Source(photos, photos), [])
        for vectors in [real] if count == REAL else perturbed(real, count):
            first, coded = writer.count("image"), _coded(model, vectors)
            changes = [_change(photos, first + row, coded, row) for row in range(len(vectors))]
            writer.save(source, changes)
    assert hxman.Collection(partial).info()["images"] == count
    return partial.rename(folder)


def _fitted(real, count):
    sample = real[:16_384] if count == REAL else np.vstack([*perturbed(real, 32_768)])
    return Model.untrained().refitted(
        count, 0, lambda kind, _: sample[: None if kind == "image" else 0]
    )


def _coded(model, vectors):
    if model.is_untrained:
        return model.code("image", Features(vectors))
    # HX_MAN would need regions. These codes mean nothing, and cost the same to search.
    values = vectors[:, : model.bits] - vectors[:, : model.bits].mean(axis=0)
    finer = blended(vectors, values, model.blend)
    if model.scorer:
        finer = model.scorer.evidence("image", vectors, values).vectors()
    return Coded(pack_signs(values), finer, values, 0)


def _name(number):
    return f"{number // 1000}/{number}.jpg"


def _empty_photos(work, count):
    photos = (work / f"photos-{count}").resolve()
    if not (photos / _name(count - 1)).exists():
        for number in range(count):
            if number % 1000 == 0:
                (photos / _name(number)).parent.mkdir(parents=True, exist_ok=True)
            open(f"{photos}/{_name(number)}", "w").close()
    return photos


def _change(photos, number, coded, row):
    stamp = f"0:{os.stat(f'{photos}/{_name(number)}').st_mtime_ns}"
    content = Content(f"{number:032x}", stamp)
    return Change(Entry("image", _name(number)), content, coded=coded.take(slice(row, row + 1)))
