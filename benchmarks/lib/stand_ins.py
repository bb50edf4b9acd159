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
from hxman.ingest.changes import Put
from hxman.ingest.sync.bookkeeping import put_fingerprints
from hxman.ingest.sync.plan import file_signature
from hxman.ingest.writer import IndexWriter
from hxman.models.file import read_model
from hxman.models.model import Model
from hxman.models.queries import QueryClause
from hxman.schema.filters import Filter
from hxman.search.request import SearchRequest
from hxman.search.service import SearchService
from hxman.sources.listing import list_source
from hxman.sources.pairs import Pairs
from hxman.store.protocol import MAIN, Rows
from hxman.util.arrays import pack_signs, quantise, spans, unit
from hxman.util.text import digest

# The data sets that have embeddings in DATA/embeddings, and their pairs files.
PAIRS_FILES = {
    "mirflickr": "mirflickr/pairs.csv",
    "flickr8k-train": "flickr8k/train.csv",
    "flickr8k-test": "flickr8k/test.csv",
}
# How many photos they have together.
REAL = 23_015
CAPTIONS_A_PHOTO = 5
COLOURS = "black", "white", "grey", "blue", "red", "green", "brown", "pink", "purple", "yellow"

# The share of the difference of two embeddings by which a third is moved.
_PERTURBATION = 0.5
_ROWS_A_BATCH = 20_000
_PHOTOS_A_FOLDER = 1000


def embeddings(data, name, side):
    """Return a data set's embeddings of "images" or of "texts"."""
    stored = np.load(data / "embeddings" / f"{name}.npz")
    return unit((stored[side] * stored[f"{side}_scale"] + stored[f"{side}_mean"]).astype("f4"))


def real_photos(data):
    """Return the embeddings of all the real photos. Flickr8k's test photos come last."""
    return np.vstack([embeddings(data, name, "images") for name in PAIRS_FILES])


def captions(data, count):
    """Return the embedding of one caption for each of Flickr8k's first test photos."""
    return embeddings(data, "flickr8k-test", "texts")[::CAPTIONS_A_PHOTO][:count]


def texts_of(data, name):
    """Return each text of a data set with its embedding, in order."""
    texts = [row.text for row in Pairs.read(data / PAIRS_FILES[name]).rows]
    return list(zip(texts, embeddings(data, name, "texts"), strict=True))


@contextmanager
def known_texts(known):
    """Meanwhile these texts get the embeddings beside them, and take no time to encode."""
    known = dict(known)
    really_encode = Encoder.encode_texts
    no_tokens = np.zeros((0, 0), np.float16)

    def encode_texts(encoder, texts):
        return [
            Encoded(known[text], no_tokens) if text in known else really_encode(encoder, [text])[0]
            for text in texts
        ]

    with mock.patch.object(Encoder, "encode_texts", encode_texts):
        yield


def search(service, embedding, k, **options):
    """Do all of a vector search, from a text's embedding on."""
    name = digest(embedding.tobytes())
    with known_texts([(name, embedding)]):
        return service.search(
            SearchRequest.of([QueryClause(name)], Filter(), k=k, words=False, **options)
        )


def perturbed(real, count):
    """Yield batches of rows, the same at every call. Any linear map of embeddings will do."""
    picks = np.random.default_rng(0).integers(len(real), size=(count, 3))
    for span in spans(count, _ROWS_A_BATCH):
        base, plus, minus = (real[rows] for rows in picks[span].T)
        yield unit(base + _PERTURBATION * (plus - minus))


def collection(data, work, count, model_file=None):
    """Return a real collection of perturbed embeddings, whose photos are empty files.

    It is made once. With a count of `REAL`, the embeddings are the real ones.
    """
    model_name = model_file.stem if model_file else "untrained"
    folder = work / f"{model_name}-{count}"
    if not folder.exists():
        make(folder, data, _empty_photos(work, count), count, model_file)
    return folder


def catalogue(data, work, count):
    """Return the same from a table, which gives each photo a real caption and made-up fields."""
    folder = work / f"catalogue-{count}"
    if folder.exists():
        return folder
    photos = _empty_photos(work, count)
    random = np.random.default_rng(0)
    prices = random.integers(100, 50_000, count) / 100
    colours = random.choice(COLOURS, count)
    texts = cycle(text for text, _ in texts_of(data, "flickr8k-train"))
    table = work / f"catalogue-{count}.csv"
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "text", "sku", "price", "colour"])
        for number in range(count):
            image = f"{photos.name}/{_photo_name(number)}"
            price = f"{prices[number]:.2f}"
            writer.writerow([image, next(texts), f"HX-{number:07}", price, colours[number]])
    make(folder, data, table, count)
    return folder


def make(folder, data, source, count, model_file=None):
    """Write a collection that mirrors `source`, without reading or encoding any photo."""
    real = real_photos(data)
    found = list_source(source, Rules())
    text_count = sum(entry.kind == "text" for entry in found.entries)
    model = read_model(model_file) if model_file else _fitted(data, real, count, text_count)
    batches = [real] if count == REAL else perturbed(real, count)
    image_rows = chain.from_iterable(rows_of(model, "image", vectors) for vectors in batches)
    texts, vectors = zip(*texts_of(data, "flickr8k-train"), strict=True)
    text_rows = dict(zip(texts, rows_of(model, "text", np.array(vectors)), strict=True))

    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    with SearchService(partial).store.write() as transaction:
        transaction.add_space(MAIN, stored_form(model))
        writer = IndexWriter(transaction)
        space = transaction.spaces[MAIN]
        enrolled = writer.enrol(found.source)

        def change_for(entry):
            content = digest(entry.text or entry.path)
            listings = (Listing(enrolled, entry),)
            item = Item(entry.kind, content, listings, file_signature(found, entry))
            rows = text_rows[entry.text] if entry.text else next(image_rows)
            return Put(item, {(space, entry.kind): rows})

        writer.apply(map(change_for, found.entries))
        put_fingerprints(writer, enrolled, found.fingerprints, {})
    assert hxman.Collection(partial).info()["images"] == count
    partial.rename(folder)


def _fitted(data, real, count, text_count):
    samples = {
        "image": real[:16_384] if count == REAL else np.vstack([*perturbed(real, 32_768)]),
        "text": embeddings(data, "flickr8k-train", "texts")[:text_count],
    }
    return Model.untrained().refitted(count, text_count, lambda kind, _: samples[kind])


def rows_of(model, kind, vectors):
    """Return what a store keeps for each of these embeddings: a code and an int8 vector."""
    if model.is_untrained:
        coded = model.code(kind, Features(vectors))
    else:  # HX_MAN would need regions. These codes mean nothing, and cost the same to search.
        values = vectors[:, : model.bits] - vectors[:, : model.bits].mean(axis=0)
        coded = Coded(pack_signs(values), model.rerank_vectors(kind, vectors, values), values, 0)
    return map(Rows, coded.codes[:, None], quantise(coded.vectors)[:, None])


def _photo_name(number):
    return f"{number // _PHOTOS_A_FOLDER:03}/{number:06}.jpg"


def _empty_photos(work, count):
    photos = (work / f"photos-{count}").resolve()
    if not (photos / _photo_name(count - 1)).exists():
        for number in range(count):
            if number % _PHOTOS_A_FOLDER == 0:
                (photos / _photo_name(number)).parent.mkdir(parents=True, exist_ok=True)
            open(f"{photos}/{_photo_name(number)}", "w").close()
    return photos
