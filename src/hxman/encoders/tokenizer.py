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

WHOLE, _OUTLINE, _TOKENS = "tokenizer.json", "tokenizer-outline.json", "tokens.sqlite"
_LONGEST_QUERY = 2000


class TokenIds(NamedTuple):
    """A batch of texts, padded to the window."""

    ids: Ints
    lengths: Ints
    cut: list[str]
    """The texts that did not fit."""


class Tokenizer:
    """Lower-cases and pads to the full window, as the backbones were trained."""

    def __init__(self, folder: Path, inputs: InputFormat, *, bulk: bool) -> None:
        self._folder, self._inputs = folder, inputs
        self._is_whole = bulk or not (folder / _OUTLINE).exists()
        self._lock = threading.Lock()

    def close(self) -> None:
        """Windows cannot rename a folder in which a file is open."""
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
        """The stretch of the text that each token stands for; nothing, for a mark."""
        encoding, pieces, done = self._encode(text), [], 0
        for _, end in encoding.offsets[: sum(encoding.attention_mask)]:
            pieces.append(text.lower()[done:end])
            done = max(done, end)
        return pieces

    def _encode(self, text: str) -> Any:
        text = text.lower()
        is_whole = self._is_whole or len(text) > _LONGEST_QUERY
        return (self._whole if is_whole else self._made_for(text)).encode(text)

    @cached_property
    def _whole(self) -> Any:
        return self._build((self._folder / WHOLE).read_text("utf-8"))

    @cached_property
    def _outline(self) -> tuple[dict[str, Any], Any, int]:
        outline = json.loads((self._folder / _OUTLINE).read_bytes())
        longest = outline.pop("longest_token")
        return outline, self._build(json.dumps(outline)).normalizer, longest

    def _made_for(self, text: str) -> Any:
        outline, normaliser, longest = self._outline
        text = normaliser.normalize_str(text)
        parts = {text[at : at + n + 1] for at in range(len(text)) for n in range(longest)}
        rows = self._look_up(parts)
        merges = sorted(
            (rank, token[:cut], token[cut:])
            for token, _, ways in rows
            for rank, cut in json.loads(ways)
        )
        vocabulary = outline["model"]["vocab"] | {token: number for token, number, _ in rows}
        model = outline["model"] | {"vocab": vocabulary, "merges": [pair for _, *pair in merges]}
        return self._build(json.dumps(outline | {"model": model}))

    def _look_up(self, parts: set[str]) -> list[tuple[str, int, str]]:
        query = "SELECT * FROM tokens WHERE token IN (SELECT value FROM json_each(?))"
        try:
            with self._lock:
                return self._tokens.execute(query, (json.dumps(list(parts)),)).fetchall()
        except sqlite3.Error as error:
            raise HxmanError(
                f"{self._folder} is damaged; delete it, and it is made again."
            ) from error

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
    """Copy it; and if it is of SigLIP 2's kind, also write it in parts."""
    (folder / WHOLE).write_bytes(content := (checkpoint / WHOLE).read_bytes())
    outline = json.loads(content)
    model, normaliser = outline["model"], outline["normalizer"] or {}
    if not (
        model.get("byte_fallback") and model.get("merges") and normaliser.get("content") == "▁"
    ):
        return
    ways = defaultdict(list)
    for rank, merge in enumerate(model["merges"]):
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        ways[left + right].append((rank, len(left)))
    with closing(sqlite3.connect(folder / _TOKENS)) as db, db:
        db.execute("CREATE TABLE tokens (token TEXT PRIMARY KEY, id INT, ways TEXT) WITHOUT ROWID")
        rows = ((token, n, json.dumps(ways[token])) for token, n in sorted(model["vocab"].items()))
        db.executemany("INSERT INTO tokens VALUES (?, ?, ?)", rows)
    always = {added["content"] for added in outline["added_tokens"]} | {model["unk_token"]}
    always |= {f"<0x{byte:02X}>" for byte in range(256)}
    outline["longest_token"] = max(map(len, model["vocab"]))
    model |= {"vocab": {t: n for t, n in model["vocab"].items() if t in always}, "merges": []}
    (folder / _OUTLINE).write_text(json.dumps(outline))
