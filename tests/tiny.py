"""Tiny random backbones, and pictures simple enough for them to tell apart."""

import csv
import json

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 40), "blue": (30, 40, 220)}
WORDS = [*COLOURS, "a", "square", "photo", "of", *map(str, range(100))]


def write_backbone(folder, family="siglip", seed=0):
    """Write a random SigLIP or CLIP checkpoint that knows only `WORDS`, and return its path."""
    import tokenizers
    import torch
    import transformers

    vocabulary = {word: index for index, word in enumerate(["<pad>", "<unk>", *WORDS, "<eos>"])}
    end = vocabulary["<eos>"]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    sizes["num_hidden_layers"] = 3
    text = sizes | {"vocab_size": len(vocabulary), "max_position_embeddings": 12}
    text |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": end}
    vision = sizes | {"image_size": 32, "patch_size": 4}
    config = transformers.AutoConfig.for_model(family, text_config=text, vision_config=vision)
    torch.manual_seed(seed)
    model = transformers.AutoModel.from_config(config)
    with torch.no_grad():  # Fresh biases are zero, which would hide a forgotten one.
        for weights in model.parameters():
            weights += 0.05 * torch.randn_like(weights)
    model.save_pretrained(folder)

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "$A <eos>", special_tokens=[("<eos>", end)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<pad>"}))
    _write_colours(folder)
    return str(folder)


def write_resnet(folder, layer_type="bottleneck"):
    """Write a random ResNet checkpoint, and return its path."""
    import torch
    import transformers

    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1, 2, 1, 1]}
    torch.manual_seed(0)
    model = transformers.ResNetModel(transformers.ResNetConfig(**sizes, layer_type=layer_type))
    model.train()(torch.randn(8, 3, 64, 64))  # So that the batch norms have statistics to fold in.
    model.save_pretrained(folder)
    _write_colours(folder)
    return str(folder)


def write_sentence_model(folder):
    """Write a random BERT of one layer. Texts come out alike as far as they share `WORDS`."""
    import tokenizers
    from safetensors.numpy import save_file

    vocabulary = {word: index for index, word in enumerate(["<unk>", *WORDS])}
    width = 384
    random = np.random.default_rng(0)
    weights = {
        "embeddings.word_embeddings.weight": random.normal(size=(len(vocabulary), width)),
        "embeddings.position_embeddings.weight": np.zeros((128, width)),
        "embeddings.token_type_embeddings.weight": np.zeros((1, width)),
    }
    layer = "encoder.layer.0"
    attention = "self.query", "self.key", "self.value", "output.dense"
    for name in *(f"attention.{part}" for part in attention), "intermediate.dense", "output.dense":
        weights[f"{layer}.{name}.weight"] = random.normal(0, 0.005, (width, width))
        weights[f"{layer}.{name}.bias"] = np.zeros(width)
    for name in "embeddings", f"{layer}.attention.output", f"{layer}.output":
        weights[f"{name}.LayerNorm.weight"] = np.ones(width)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(width)
    save_file({name: x.astype("f4") for name, x in weights.items()}, folder / "model.safetensors")

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.enable_truncation(128)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _write_colours(folder):
    images = {"resample": 2, "image_mean": [0.5, 0.4, 0.3], "image_std": [0.5, 0.4, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(images))


def write_picture(path, number):
    """Write a noisy patchwork in the colour `colour_of(number)`."""
    noise = np.random.default_rng(number).normal(0, 45, (4, 4, 3))
    pixels = np.clip(noise + COLOURS[colour_of(number)], 0, 255).astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).resize((40, 32), Image.Resampling.NEAREST).save(path)
    return path


def colour_of(number):
    """Return the name of a picture's main colour."""
    return list(COLOURS)[number % len(COLOURS)]


def write_rows(path, rows):
    """Write a CSV file, and return its path."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def write_pairs(folder, numbers, name="pairs.csv"):
    """Write a table with two captions, a label and a SKU for each picture."""
    rows = [("image", "text", "labels", "sku")]
    for n in numbers:
        write_picture(folder / "images" / f"{n}.png", n)
        for text in f"a {colour_of(n)} square {n}", f"photo {n} of {colour_of(n)}":
            rows.append((f"images/{n}.png", text, colour_of(n), f"S{n}"))
    return write_rows(folder / name, rows)
