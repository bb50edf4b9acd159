"""A backbone that comes as two ready ONNX towers, which one small record describes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hxman.encoders.backbone import RECORD, Backbone, files_in
from hxman.encoders.inputs import InputFormat
from hxman.encoders.runtimes import OnnxRuntime, open_session
from hxman.encoders.tokenizer import WHOLE, TokenIds
from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats

_RESAMPLING = {"bilinear": 2, "bicubic": 3}
Colours = Annotated[list[float], Field(min_length=3, max_length=3)]


class _Tower(BaseModel):
    model_config = ConfigDict(extra="forbid")

    file: str = Field(pattern=r"^[^/\\:]+\.onnx$")
    output: str | None = None


class _ImageTower(_Tower):
    side: int = Field(ge=8, le=2048)
    crop: bool = True
    resample: Literal["bilinear", "bicubic"] = "bicubic"
    mean: Colours = [0, 0, 0]
    std: Colours = [1, 1, 1]


class _TextTower(_Tower):
    window: int = Field(ge=2, le=2048)
    pad_token: str


class TowersDescription(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    image: _ImageTower
    text: _TextTower

    @staticmethod
    def of(folder: Path) -> "TowersDescription":
        try:
            return TowersDescription.model_validate_json((folder / RECORD).read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "its text"
            raise HxmanError(f"In {folder / RECORD}, mend {where}: {first['msg']}.") from None


def adopt(backbone: Backbone, source: Path, folder: Path) -> InputFormat:
    """Copy its files, so that a collection's vectors stay true whatever becomes of them."""
    if backbone.fast or backbone.tuned_blocks:
        raise HxmanError("Ready ONNX towers run as they are; leave out --fast and tuned_blocks.")
    record = TowersDescription.of(source)
    for name in WHOLE, record.image.file, record.text.file:
        if not (source / name).is_file():
            raise HxmanError(f"The backbone lacks {source / name}; put it there, or mend {RECORD}.")
    for file in files_in(source):
        shutil.copyfile(file, folder / file.name)
    image, text = record.image, record.text
    colours = _RESAMPLING[image.resample], image.mean, image.std
    return InputFormat(image.side, image.crop, *colours, text.window, text.pad_token)


@contextmanager
def explained(source: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's own share no base.
        cause = " ".join(str(error).split())[:300]
        raise HxmanError(f"The towers do not run as {source / RECORD} says ({cause}).") from error


class ReadyRuntime(OnnxRuntime):
    """An item's one token is its pooled vector."""

    def images(self, pixels: Floats) -> tuple[Floats, Floats]:
        [entry] = self._image_session.get_inputs()
        return _run(self._image_session, self._record.image, {entry.name: pixels})

    def texts(self, tokens: TokenIds) -> tuple[Floats, Floats]:
        mask = np.arange(tokens.ids.shape[1]) < tokens.lengths[:, None]
        others = {"attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
        feed = {
            entry.name: others.get(entry.name, tokens.ids).astype(
                "i4" if "int32" in entry.type else "i8"
            )
            for entry in self._text_session.get_inputs()
        }
        return _run(self._text_session, self._record.text, feed)

    @cached_property
    def _record(self) -> TowersDescription:
        return TowersDescription.of(self._folder)

    @cached_property
    def _image_session(self) -> Any:
        return open_session(self._folder / self._record.image.file, self._threads)

    @cached_property
    def _text_session(self) -> Any:
        return open_session(self._folder / self._record.text.file, self._threads)


def _run(session: Any, tower: _Tower, feed: dict[str, Any]) -> tuple[Floats, Floats]:
    """An item at a time: some graphs take no more, and in others a batch would share its scales."""
    rows = range(len(next(iter(feed.values()))))
    wanted = [tower.output or session.get_outputs()[0].name]
    each = (session.run(wanted, {name: x[[row]] for name, x in feed.items()})[0] for row in rows)
    if (pooled := np.vstack(list(each)).astype(np.float32)).ndim != 2:
        raise ValueError(f"{wanted[0]} is not one vector an item; name another output")
    return pooled, pooled[:, None]
