"""The limit of indexing: the image tower's matrix products, with nothing else around them."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hxman.encoders.graph import Graph
from hxman.encoders.runtimes import OnnxRuntime, open_session
from hxman.util.environment import cores

LAYERS, PATCHES, WIDTH, HEADS = 12, 196, 768, 12
LINEAR = (WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)


def write(path):
    """Each is in the type that it has in the tower: int8, but for attention and the patches."""
    chance, one = np.random.default_rng(0), np.array(1, np.float32)
    inputs = {f"by{WIDTH}": np.uint8, f"by{4 * WIDTH}": np.uint8, "patches": np.float32}
    heads = {f"heads{layer}": np.float32 for layer in range(LAYERS)}  # Or they would be merged.
    graph = Graph(path, keys=np.float32, **inputs, **heads)
    outputs = [graph.op("MatMul", "patches", chance.random((WIDTH, WIDTH), np.float32))]
    for own in heads:
        outputs.append(graph.op("MatMul", graph.op("MatMul", own, "keys"), own))
        for shape in LINEAR:
            weights = chance.integers(-63, 64, shape, np.int8)
            outputs.append(
                graph.runtime_op("MatMulIntegerToFloat", f"by{shape[0]}", weights, one, one)
            )
    graph.save(*(graph.op("Gather", x, np.array(0)) for x in outputs))  # So that memory is reused.

    rows, by_head = OnnxRuntime.batch_sizes["image"] * PATCHES, WIDTH // HEADS
    feed = {f"by{n}": chance.integers(256, size=(rows, n), dtype=np.uint8) for n, _ in LINEAR}
    values = chance.random((OnnxRuntime.batch_sizes["image"] * HEADS, PATCHES, by_head), np.float32)
    feed |= {"patches": chance.random((rows, WIDTH), np.float32), "keys": values.mT.copy()}
    return feed | dict.fromkeys(heads, values)


def photos_a_second(photos):
    """On all cores, a batch each, as in indexing."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores()) as threads:
        feed = write(path := Path(scratch) / "products.onnx")
        (session := open_session(path, 1)).run(None, feed)
        started, batches = time.perf_counter(), range(photos // OnnxRuntime.batch_sizes["image"])
        list(threads.map(lambda _: session.run(None, feed), batches))
        return photos / (time.perf_counter() - started)
