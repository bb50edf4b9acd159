"""The limit of indexing: the image tower's matrix products, with nothing else around them."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hxman.encoders.graph import Graph
from hxman.encoders.runtimes import OnnxRuntime, open_session
from hxman.util.environment import cores

# The shape of the default backbone's image tower.
LAYERS = 12
PATCHES = 196
WIDTH = 768
HEADS = 12
LINEAR = (WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)


def write(path):
    """Write the graph and return its inputs. All is int8, but for attention and the patches."""
    chance = np.random.default_rng(0)
    scale = np.array(1, np.float32)
    inputs = {f"by{WIDTH}": np.uint8, f"by{4 * WIDTH}": np.uint8, "patches": np.float32}
    heads = {f"heads{layer}": np.float32 for layer in range(LAYERS)}  # Or they would be merged.
    graph = Graph(path, keys=np.float32, **inputs, **heads)
    outputs = [graph.op("MatMul", "patches", chance.random((WIDTH, WIDTH), np.float32))]
    for head_input in heads:
        outputs.append(graph.op("MatMul", graph.op("MatMul", head_input, "keys"), head_input))
        for shape in LINEAR:
            weights = chance.integers(-63, 64, shape, np.int8)
            outputs.append(
                graph.runtime_op("MatMulIntegerToFloat", f"by{shape[0]}", weights, scale, scale)
            )
    graph.save(*(graph.op("Gather", x, np.array(0)) for x in outputs))  # So that memory is reused.

    rows = OnnxRuntime.batch_sizes["image"] * PATCHES
    by_head = WIDTH // HEADS
    feed = {f"by{n}": chance.integers(256, size=(rows, n), dtype=np.uint8) for n, _ in LINEAR}
    values = chance.random((OnnxRuntime.batch_sizes["image"] * HEADS, PATCHES, by_head), np.float32)
    feed |= {"patches": chance.random((rows, WIDTH), np.float32), "keys": values.mT.copy()}
    return feed | dict.fromkeys(heads, values)


def photos_a_second(photos):
    """Return the rate on all cores, with a batch for each, as in indexing."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores()) as threads:
        path = Path(scratch) / "products.onnx"
        feed = write(path)
        session = open_session(path, 1)
        session.run(None, feed)
        batches = range(photos // OnnxRuntime.batch_sizes["image"])
        started = time.perf_counter()
        list(threads.map(lambda _: session.run(None, feed), batches))
        return photos / (time.perf_counter() - started)
