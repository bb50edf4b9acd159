"""A million items from 23,015: real embeddings, each moved by a difference of two others."""

import csv
import shutil
from contextlib import contextmanager
from itertools import chain, cycle
from unittest import mock

import numpy as np

import hxman
from hxman.core.features import Coded, Encoded, Features
from hxman.core.items import Item, Listing, Rules
from hxman.encoders.encoder import Encoder
from hxman.index.stored_models import stored_form
from hxman.ingest.sync.plan import Planner
from hxman.ingest.writer import IndexWriter
from hxman.models.file import read_model
from hxman.models.model import Model, blended
from hxman.models.queries import QueryClause
from hxman.schema.filters import Filter
from hxman.search.request import SearchRequest
from hxman.search.service import SearchService
from hxman.sources.listing import list_source
from hxman.sources.pairs import Pairs
from hxman.store.protocol import MAIN, Rows
from hxman.util.arrays import pack_signs, quantise, spans, unit
from hxman.util.text import digest

REAL = 23_015
_PHOTOS = "mirflickr", "flickr8k-train", "flickr8k-test"
_PERTURBATION = 0.5
COLOURS = "black", "white", "grey", "blue", "red", "green", "brown", "pink", "purple", "yellow"


def embeddings(data, name, side):
    stored = np.load(data / "embeddings" / f"{name}.npz")
    return unit((stored[side] * stored[f"{side}_scale"] + stored[f"{side}_mean"]).astype("f4"))


def real_photos(data):
    return np.vstack([embeddings(data, name, "images") for name in _PHOTOS])


def captions(data, count):
    return embeddings(data, "flickr8k-test", "texts")[::5][:count]


def texts_of(data, name):
    """Each text of a pairs file with its embedding, in order."""
    file = data / (
        "mirflickr/pairs.csv" if name == "mirflickr" else f"{name.replace('-', '/')}.csv"
    )
    texts = [row.text for row in Pairs.read(file).rows]
    return list(zip(texts, embeddings(data, name, "texts"), strict=True))


@contextmanager
def known_texts(known):
    """Meanwhile these texts get the embeddings beside them, and take no time to encode."""
    known, real, no_tokens = dict(known), Encoder.encode_texts, np.zeros((0, 0), np.float16)

    def encode_texts(encoder, texts):
        return [
            Encoded(known[t], no_tokens) if t in known else real(encoder, [t])[0] for t in texts
        ]

    with mock.patch.object(Encoder, "encode_texts", encode_texts):
        yield


def search(reader, embedding, k, **options):
    """All of a search by scene, from a text's embedding on."""
    name = digest(embedding.tobytes())
    with known_texts([(name, embedding)]):
        return reader.search(
            SearchRequest.of([QueryClause(name)], Filter(), k=k, words=False, **options)
        )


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
    name = f"{model_file.stem if model_file else 'untrained'}-{count}"
    if not (work / name).exists():
        make(work / name, data, _empty_photos(work, count), count, model_file)
    return work / name


def catalogue(data, work, count):
    """The same from a table, which gives each photo a real caption and three made-up fields."""
    if not (folder := work / f"catalogue-{count}").exists():
        photos, chance = _empty_photos(work, count), np.random.default_rng(0)
        made_up = chance.integers(100, 50_000, count) / 100, chance.choice(COLOURS, count)
        each = zip(range(count), cycle(texts_of(data, "flickr8k-train")), *made_up, strict=False)
        with (table := work / f"catalogue-{count}.csv").open("w", newline="") as file:
            csv.writer(file).writerow(["image", "text", "sku", "price", "colour"])
            csv.writer(file).writerows(
                (f"{photos.name}/{_name(n)}", text, f"HX-{n:07}", f"{price:.2f}", colour)
                for n, (text, _), price, colour in each
            )
        make(folder, data, table, count)
    return folder


def make(folder, data, source, count, model_file=None):
    real, found = real_photos(data), list_source(source, Rules())
    texts = sum(entry.kind == "text" for entry in found.entries)
    model = read_model(model_file) if model_file else _fitted(data, real, count, texts)
    batches = [real] if count == REAL else perturbed(real, count)
    rows = chain.from_iterable(rows_of(model, "image", vectors) for vectors in batches)
    captions, vectors = zip(*texts_of(data, "flickr8k-train"), strict=True)
    of_text = dict(zip(captions, rows_of(model, "text", np.array(vectors)), strict=True))
    shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
    with SearchService(partial).store.write() as writer:
        writer.add_space(MAIN, stored_form(model))
        editor, space = IndexWriter(writer), writer.spaces[MAIN]
        source, signature = editor.enrol(found.source), Planner(editor, found, None).signature
        editor.save(
            (
                Item(e.kind, digest(e.text or e.path), (Listing(source, e),), signature(e)),
                {(space, e.kind): of_text[e.text] if e.text else next(rows)},
            )
            for e in found.entries
        )
        editor.put_fingerprints(source, found.fingerprints, {})
    assert hxman.Collection(partial).info()["images"] == count
    partial.rename(folder)


def _fitted(data, real, count, texts):
    samples = {
        "image": real[:16_384] if count == REAL else np.vstack([*perturbed(real, 32_768)]),
        "text": embeddings(data, "flickr8k-train", "texts")[:texts],
    }
    return Model.untrained().refitted(count, texts, lambda kind, _: samples[kind])


def rows_of(model, kind, vectors):
    if model.is_untrained:
        coded = model.code(kind, Features(vectors))
    else:  # HX_MAN would need regions. These codes mean nothing, and cost the same to search.
        values = vectors[:, : model.bits] - vectors[:, : model.bits].mean(axis=0)
        finer = blended(vectors, values, model.blend)
        if model.scorer:
            finer = model.scorer.evidence(kind, vectors, values).vectors()
        coded = Coded(pack_signs(values), finer, values, 0)
    return map(Rows, coded.codes[:, None], quantise(coded.vectors)[:, None])


def _name(number):
    return f"{number // 1000:03}/{number:06}.jpg"


def _empty_photos(work, count):
    photos = (work / f"photos-{count}").resolve()
    if not (photos / _name(count - 1)).exists():
        for number in range(count):
            if number % 1000 == 0:
                (photos / _name(number)).parent.mkdir(parents=True, exist_ok=True)
            open(f"{photos}/{_name(number)}", "w").close()
    return photos
