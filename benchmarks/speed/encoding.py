"""The image encoder, beside the same model in int8 under other runtimes.

It needs `pip install openvino nncf`.
All get the same resized pixels of Flickr8k's first test photos, and may use all cores.
"""

import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image

from benchmarks.lib import matrix_products, stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.race import Figure, record
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.encoders.runtimes import open_session
from hxman.sources.pairs import Pairs
from hxman.util.arrays import unit
from hxman.util.environment import cores

PHOTOS = 200
CALIBRATION_PHOTOS = 32
PHOTOS_TO_WARM_UP = 4


class ImageTower(torch.nn.Module):
    """What the other runtimes convert."""

    def __init__(self):
        super().__init__()
        self.tower = Backbone.named().load().vision_model

    def forward(self, pixels):
        return self.tower(pixel_values=pixels).pooler_output


def exported(work, example):
    """Return the tower in float, as PyTorch exports it."""
    file = work / "tower.onnx"
    if not file.exists():
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(ImageTower(), torch.from_numpy(example), file, dynamo=False)
    return file


def onnx_runtime(tower):
    """Quantise as ONNX Runtime's manual advises for transformers: dynamically."""
    from onnxruntime.quantization import quantize_dynamic

    file = tower.with_name("tower-dynamic.onnx")
    if not file.exists():
        # Without VNNI, weights of all 8 bits would overflow.
        options = {"per_channel": True, "reduce_range": True, "op_types_to_quantize": ["MatMul"]}
        quantize_dynamic(tower, file, **options)
    session = open_session(file, 1)
    [pixels] = session.get_inputs()

    def encode(photos):
        with ThreadPoolExecutor(cores()) as threads:
            return list(
                threads.map(lambda photo: session.run(None, {pixels.name: photo})[0], photos)
            )

    return encode


def openvino(tower, samples):
    """Quantise with NNCF's settings for transformers, and run with the hint for throughput."""
    os.environ["CI"] = os.environ["NNCF_CI"] = "true"  # These turn their telemetry off.
    import nncf
    import openvino

    file = tower.with_name("tower-nncf.xml")
    if not file.exists():
        model = openvino.Core().read_model(tower)
        kind = nncf.ModelType.TRANSFORMER
        options = {"model_type": kind, "subset_size": len(samples)}
        openvino.save_model(nncf.quantize(model, nncf.Dataset(samples), **options), file)
    compiled = openvino.Core().compile_model(file, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})

    def encode(photos):
        vectors = {}
        queue = openvino.AsyncInferQueue(compiled)
        queue.set_callback(
            lambda done, n: vectors.update({n: done.get_output_tensor().data.copy()})
        )
        for number, photo in enumerate(photos):
            queue.start_async([photo], number)
        queue.wait_all()
        return [vectors[number] for number in range(len(photos))]

    return encode


def measured(encode, photos, data):
    """Return the photos a second, and what the vectors are worth."""
    encode(photos[:PHOTOS_TO_WARM_UP])
    started = time.perf_counter()
    vectors = unit(np.vstack(encode(photos)))
    rate = len(photos) / (time.perf_counter() - started)
    exact = stand_ins.embeddings(data, "flickr8k-test", "images")[:PHOTOS]
    texts = stand_ins.embeddings(data, "flickr8k-test", "texts")[
        : PHOTOS * stand_ins.CAPTIONS_A_PHOTO
    ]
    photo_of = np.arange(len(texts)) // stand_ins.CAPTIONS_A_PHOTO
    recall = np.mean((texts @ vectors.T).argmax(axis=1) == photo_of)
    return rate, f"{100 * recall:.1f}", f"{(vectors * exact).sum(axis=1).mean():.3f}"


def main():
    data, work = folders(__doc__)
    os.environ["HXMAN_DEVICE"] = "cpu"
    encoder = Encoder(Backbone.named(), bulk=True)

    def resized(split, count):
        paths = list(Pairs.read(data / f"flickr8k/{split}.csv").image_paths().values())[:count]
        return [encoder.inputs.resize(Image.open(path).convert("RGB")) for path in paths]

    def normalised(photos):
        return [encoder.inputs.normalise(photo[None]) for photo in photos]

    photos = resized("test", PHOTOS)
    samples = normalised(resized("train", CALIBRATION_PHOTOS))
    tower = exported(work, samples[0])
    peers = {
        "ONNX Runtime's int8": onnx_runtime(tower),
        "OpenVINO's int8": openvino(tower, samples),
    }

    ours, our_recall, our_cosine = measured(
        lambda some: [encoded.pooled for encoded in encoder.encode_images(some)], photos, data
    )
    figure = Figure("Encoding photos", "photos a second", ours, "", 0, 1)
    limit = matrix_products.photos_a_second(PHOTOS // 2)
    record(work, figure._replace(peer="the matrix products alone", theirs=limit, goal=1 / 1.25))
    for peer, encode in peers.items():
        theirs, recall, cosine = measured(encode, normalised(photos), data)
        remark = f"Recall@1 {our_recall} and {recall}; cosine to float {our_cosine} and {cosine}"
        record(work, figure._replace(peer=peer, theirs=theirs, remark=remark))


if __name__ == "__main__":
    main()
