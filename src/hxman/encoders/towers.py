"""SigLIP's and CLIP's two towers, written as ONNX graphs from their weights.

Written out, not traced, so that chosen layers can be int8 and the word table can stay outside.
Each function returns the graph, which is not saved yet, and its two outputs.
"""

from pathlib import Path

import numpy as np

from hxman.core.features import region_weights
from hxman.encoders.backbone import Backbone, fewer_patches, kept_positions
from hxman.encoders.checkpoint import Checkpoint
from hxman.encoders.transformer import Calibration, Transformer, linear_of

Written = tuple[Transformer, str, str]


def image_side(checkpoint: Checkpoint, backbone: Backbone) -> int:
    side = checkpoint.tower("vision").image_size
    patch = checkpoint.weights.shape("vision_model.embeddings.patch_embedding.weight")[-1]
    return patch * len(fewer_patches(side // patch)) if backbone.fast else side


def image_tower(
    checkpoint: Checkpoint, backbone: Backbone, calibration: Calibration, path: Path
) -> Written:
    """Normalised `pixels` in; the pooled vector and the 7 x 7 regions out.

    With `tuned_blocks`, the states that enter those take the regions' place.
    """
    own, tower = checkpoint.weights / "vision_model", checkpoint.tower("vision")
    graph, embeddings = Transformer(path, tower, calibration, pixels=np.float32), own / "embeddings"
    embed, positions = embeddings["patch_embedding.weight"], embeddings["position_embedding.weight"]
    side = tower.image_size // embed.shape[-1]
    if backbone.fast:
        positions = positions[kept_positions(len(positions), side)]
        side = len(fewer_patches(side))
    x = graph.op("Conv", "pixels", embed, strides=embed.shape[2:])
    x = graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
    regions = region_weights(side**2)

    if checkpoint.family == "clip":
        positions[0] += embeddings["class_embedding"]
        x = graph.op("Pad", x, np.array([0, 1, 0, 0, 0, 0]))  # Room for the class token.
        x = graph.norm(graph.op("Add", x, positions), linear_of(own / "pre_layrnorm"))
        regions = np.pad(regions, [(0, 0), (1, 0)])
    else:
        x = graph.op("Add", x, positions + embeddings["patch_embedding.bias"])
    x = graph.layers(x, own / "encoder.layers", len(positions))
    states = graph.norm(x, linear_of(own / "post_layernorm"))
    if checkpoint.family == "clip":
        summary = graph.op("Gather", states, np.array(0), axis=1)
        pooled = graph.linear(summary, linear_of(checkpoint.weights / "visual_projection"))
    else:
        pooled = graph.attention_pool(states, own / "head")
    if backbone.tuned_blocks:
        entering = backbone.entering_tuned_blocks(graph.entering)
        return graph, pooled, graph.reshape(entering, -1, len(positions), tower.hidden_size)
    return graph, pooled, graph.op("MatMul", regions, states)


def text_tower(checkpoint: Checkpoint, calibration: Calibration, path: Path) -> Written:
    """Looked-up `words` and the `last` real position in; the pooled vector and all states out."""
    own, tower = checkpoint.weights / "text_model", checkpoint.tower("text")
    graph = Transformer(path, tower, calibration, words=np.float32, last=np.int64)
    positions, causal = own["embeddings.position_embedding.weight"], checkpoint.family == "clip"
    x = graph.layers(
        graph.op("Add", "words", positions), own / "encoder.layers", len(positions), causal
    )
    states = graph.norm(x, linear_of(own / "final_layer_norm"))
    if causal:
        summary = graph.op("GatherND", states, graph.reshape("last", -1, 1), batch_dims=1)
        return (
            graph,
            graph.linear(summary, linear_of(checkpoint.weights / "text_projection")),
            states,
        )
    summary = graph.op(
        "Gather", states, np.array(-1), axis=1
    )  # At the window's end, padding or not.
    return graph, graph.linear(summary, linear_of(own / "head")), states
