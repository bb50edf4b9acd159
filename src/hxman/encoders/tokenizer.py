"""Texts to token ids.

Loading SigLIP 2's 256,000 tokens takes seconds and hundreds of megabytes. But only tokens that
are part of a text can come out of it, so a query gets a tokenizer made of just those.
"""

import json
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hxman.encoders.inputs import InputFormat
from hxman.messages.errors import HxmanError
from hxman.util.arrays import Ints

TOKENIZER_FILE = "tokenizer.json"
# The same tokenizer with hardly any tokens, and a table of the tokens with their merges.
_OUTLINE = "tokenizer-outline.json"
_TOKENS = "tokens.sqlite"
# A longer text has so many substrings that it gets the whole tokenizer.
_MAX_LOOKED_UP_CHARACTERS = 2000


class TokenIds(NamedTuple):
    """A batch of texts, padded to the window."""

    ids: Ints
    lengths: Ints
    cut: list[str]
    """The texts that did not fit."""


class Tokenizer:
    """Lower-cases and pads to the full window, as the backbones were trained."""

    def __init__(self, folder: Path, inputs: InputFormat, *, bulk: bool) -> None:
        self._folder = folder
        self._inputs = inputs
        self._is_whole = bulk or not (folder / _OUTLINE).exists()
        self._lock = threading.Lock()

    def close(self) -> None:
        """Close the table of tokens: Windows cannot rename a folder in which a file is open."""
        if tokens := vars(self).pop("_tokens", None):
            tokens.close()

    def __call__(self, texts: Sequence[str]) -> TokenIds:
        encodings = [self._encode(text) for text in texts]
        return TokenIds(
            np.array([encoding.ids for encoding in encodings], np.int64),
            np.array([sum(encoding.attention_mask) for encoding in encodings], np.int64),
            [text for text, found in zip(texts, encodings, strict=True) if found.overflowing],
        )

    def pieces(self, text: str) -> list[str]:
        """Give the piece of the text that each token stands for. A special token's is empty."""
        encoding = self._encode(text)
        pieces = []
        done = 0
        for _, end in encoding.offsets[: sum(encoding.attention_mask)]:
            pieces.append(text.lower()[done:end])
            done = max(done, end)
        return pieces

    def _encode(self, text: str) -> Any:
        text = text.lower()
        if self._is_whole or len(text) > _MAX_LOOKED_UP_CHARACTERS:
            return self._whole.encode(text)
        return self._made_for(text).encode(text)

    @cached_property
    def _whole(self) -> Any:
        return self._build((self._folder / TOKENIZER_FILE).read_text("utf-8"))

    @cached_property
    def _outline(self) -> tuple[dict[str, Any], Any, int]:
        outline = json.loads((self._folder / _OUTLINE).read_bytes())
        longest = outline.pop("longest_token")
        return outline, self._build(json.dumps(outline)).normalizer, longest

    def _made_for(self, text: str) -> Any:
        """Build a tokenizer of just the tokens that occur in this text."""
        outline, normaliser, longest = self._outline
        text = normaliser.normalize_str(text)
        substrings = {
            text[start : start + length]
            for start in range(len(text))
            for length in range(1, longest + 1)
        }
        rows = self._look_up(substrings)
        merges = sorted(
            (rank, token[:cut], token[cut:])
            for token, _, token_merges in rows
            for rank, cut in json.loads(token_merges)
        )
        vocabulary = outline["model"]["vocab"] | {token: number for token, number, _ in rows}
        model = outline["model"] | {"vocab": vocabulary, "merges": [pair for _, *pair in merges]}
        return self._build(json.dumps(outline | {"model": model}))

    def _look_up(self, substrings: set[str]) -> list[tuple[str, int, str]]:
        query = "SELECT * FROM tokens WHERE token IN (SELECT value FROM json_each(?))"
        try:
            with self._lock:
                return self._tokens.execute(query, (json.dumps(list(substrings)),)).fetchall()
        except sqlite3.Error as error:
            raise HxmanError("backbone.conversion_damaged", folder=self._folder) from error

    @cached_property
    def _tokens(self) -> sqlite3.Connection:
        """It stays open, so that a running server outlives the deletion of the cache."""
        uri = f"{(self._folder / _TOKENS).absolute().as_uri()}?immutable=1"
        return sqlite3.connect(uri, check_same_thread=False, uri=True)

    def _build(self, description: str) -> Any:
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_str(description)
        tokenizer.enable_truncation(self._inputs.window)
        pad_id = tokenizer.token_to_id(self._inputs.pad_token)
        tokenizer.enable_padding(length=self._inputs.window, pad_id=pad_id)
        return tokenizer


def write_tokenizer(checkpoint: Path, folder: Path) -> None:
    """Copy a checkpoint's tokenizer. If it is of SigLIP 2's kind, also write it in two parts."""
    content = (checkpoint / TOKENIZER_FILE).read_bytes()
    (folder / TOKENIZER_FILE).write_bytes(content)
    description = json.loads(content)
    if _is_sentencepiece_bpe(description):
        _write_token_table(description["model"], folder / _TOKENS)
        (folder / _OUTLINE).write_text(json.dumps(_outline_of(description)))


def _is_sentencepiece_bpe(description: dict[str, Any]) -> bool:
    model = description["model"]
    normaliser = description["normalizer"] or {}
    marks_spaces = normaliser.get("content") == "▁"
    return bool(model.get("byte_fallback") and model.get("merges") and marks_spaces)


def _write_token_table(model: dict[str, Any], path: Path) -> None:
    """Store each token with the merges that make it: their ranks, and where they join it."""
    merges_of = defaultdict(list)
    for rank, merge in enumerate(model["merges"]):
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        merges_of[left + right].append((rank, len(left)))
    rows = (
        (token, number, json.dumps(merges_of[token]))
        for token, number in sorted(model["vocab"].items())
    )
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE tokens (token TEXT PRIMARY KEY, id INT, ways TEXT) WITHOUT ROWID")
        db.executemany("INSERT INTO tokens VALUES (?, ?, ?)", rows)


def _outline_of(description: dict[str, Any]) -> dict[str, Any]:
    """Keep only the tokens that any text may need: the special ones, and the single bytes."""
    model = description["model"]
    kept = {added["content"] for added in description["added_tokens"]}
    kept.add(model["unk_token"])
    kept.update(f"<0x{byte:02X}>" for byte in range(256))
    vocabulary = {token: number for token, number in model["vocab"].items() if token in kept}
    return description | {
        "model": model | {"vocab": vocabulary, "merges": []},
        "longest_token": max(map(len, model["vocab"])),
    }
