"""SigLIP's and CLIP's two towers, written as ONNX graphs from their weights.

They are written out, not traced, so that chosen layers can be int8 and the word table can stay
outside the graph.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.core.features import region_weights
from hxman.encoders.backbone import Backbone, fewer_patches, kept_positions
from hxman.encoders.checkpoint import Checkpoint
from hxman.encoders.transformer import Calibration, TransformerGraph, linear_of


class WrittenTower(NamedTuple):
    """A graph that is not saved yet, and the names of its two outputs."""

    graph: TransformerGraph
    pooled: str
    tokens: str


def image_side(checkpoint: Checkpoint, backbone: Backbone) -> int:
    """Give the side of the image tower's input, in pixels."""
    side = checkpoint.tower("vision").image_size
    patch = checkpoint.weights.shape("vision_model.embeddings.patch_embedding.weight")[-1]
    return patch * len(fewer_patches(side // patch)) if backbone.fast else side


def image_tower(
    checkpoint: Checkpoint, backbone: Backbone, calibration: Calibration, path: Path
) -> WrittenTower:
    """Write the graph from normalised `pixels` to the pooled vector and the 7 x 7 regions.

    With `tuned_blocks`, the states that enter those blocks take the regions' place.
    """
    weights = checkpoint.weights / "vision_model"
    config = checkpoint.tower("vision")
    graph = TransformerGraph(path, config, calibration, pixels=np.float32)
    embeddings = weights / "embeddings"
    patch_kernel = embeddings["patch_embedding.weight"]
    positions = embeddings["position_embedding.weight"]
    grid_side = config.image_size // patch_kernel.shape[-1]
    if backbone.fast:
        positions = positions[kept_positions(len(positions), grid_side)]
        grid_side = len(fewer_patches(grid_side))
    x = graph.op("Conv", "pixels", patch_kernel, strides=patch_kernel.shape[2:])
    x = graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
    regions = region_weights(grid_side**2)

    if checkpoint.family == "clip":
        positions[0] += embeddings["class_embedding"]
        x = graph.op("Pad", x, np.array([0, 1, 0, 0, 0, 0]))  # Room for the class token.
        x = graph.norm(graph.op("Add", x, positions), linear_of(weights / "pre_layrnorm"))
        regions = np.pad(regions, [(0, 0), (1, 0)])
    else:
        x = graph.op("Add", x, positions + embeddings["patch_embedding.bias"])
    x = graph.layers(x, weights / "encoder.layers", len(positions))
    states = graph.norm(x, linear_of(weights / "post_layernorm"))

    if checkpoint.family == "clip":
        class_state = graph.op("Gather", states, np.array(0), axis=1)
        pooled = graph.linear(class_state, linear_of(checkpoint.weights / "visual_projection"))
    else:
        pooled = graph.attention_pool(states, weights / "head")
    if backbone.tuned_blocks:
        entering = backbone.entering_tuned_blocks(graph.layer_inputs)
        tokens = graph.reshape(entering, -1, len(positions), config.hidden_size)
    else:
        tokens = graph.op("MatMul", regions, states)
    return WrittenTower(graph, pooled, tokens)


def text_tower(checkpoint: Checkpoint, calibration: Calibration, path: Path) -> WrittenTower:
    """Write the graph to a text's pooled vector and to the states of all its tokens.

    Its inputs are `words`, the tokens' rows of the word table, and `last`, the last real position.
    """
    weights = checkpoint.weights / "text_model"
    config = checkpoint.tower("text")
    graph = TransformerGraph(path, config, calibration, words=np.float32, last=np.int64)
    positions = weights["embeddings.position_embedding.weight"]
    is_clip = checkpoint.family == "clip"
    x = graph.op("Add", "words", positions)
    x = graph.layers(x, weights / "encoder.layers", len(positions), causal=is_clip)
    states = graph.norm(x, linear_of(weights / "final_layer_norm"))
    if is_clip:
        summary = graph.op("GatherND", states, graph.reshape("last", -1, 1), batch_dims=1)
        projection = checkpoint.weights / "text_projection"
    else:
        # SigLIP reads the end of the window, whether that is padding or not.
        summary = graph.op("Gather", states, np.array(-1), axis=1)
        projection = weights / "head"
    return WrittenTower(graph, graph.linear(summary, linear_of(projection)), states)
