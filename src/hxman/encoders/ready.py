"""A backbone that comes as two ready ONNX towers, which one small record describes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hxman.encoders.backbone import TOWERS_FILE, Backbone, files_in
from hxman.encoders.inputs import InputFormat
from hxman.encoders.runtimes import OnnxRuntime, open_session
from hxman.encoders.tokenizer import TOKENIZER_FILE, TokenIds
from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats

# Pillow's numbers for its filters.
_RESAMPLING = {"bilinear": 2, "bicubic": 3}
# ONNX Runtime's errors can quote a whole graph.
_MAX_CAUSE_CHARACTERS = 300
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
    """The contents of towers.json."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    image: _ImageTower
    text: _TextTower

    @staticmethod
    def of(folder: Path) -> "TowersDescription":
        """Read and check the description in a folder."""
        path = folder / TOWERS_FILE
        try:
            return TowersDescription.model_validate_json(path.read_bytes())
        except ValidationError as error:
            fault = error.errors()[0]
        member = ".".join(map(str, fault["loc"]))
        if not member:
            raise HxmanError("towers.bad_text", path=path, cause=fault["msg"])
        raise HxmanError("towers.bad_member", path=path, member=member, cause=fault["msg"])


def adopt(backbone: Backbone, source: Path, folder: Path) -> InputFormat:
    """Copy the towers' files, so that a collection's vectors stay true whatever becomes of them."""
    if backbone.fast or backbone.tuned_blocks:
        raise HxmanError("towers.cannot_be_changed")
    description = TowersDescription.of(source)
    for name in TOKENIZER_FILE, description.image.file, description.text.file:
        if not (source / name).is_file():
            raise HxmanError("towers.lacks_file", path=source / name, description=TOWERS_FILE)
    for file in files_in(source):
        shutil.copyfile(file, folder / file.name)
    return InputFormat(
        side=description.image.side,
        crop=description.image.crop,
        resample=_RESAMPLING[description.image.resample],
        mean=description.image.mean,
        std=description.image.std,
        window=description.text.window,
        pad_token=description.text.pad_token,
    )


@contextmanager
def explained(source: Path) -> Iterator[None]:
    """Blame any fault in running the towers on their description, which the user can mend."""
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no base class.
        cause = " ".join(str(error).split())[:_MAX_CAUSE_CHARACTERS]
        raise HxmanError("towers.do_not_run", path=source / TOWERS_FILE, cause=cause) from error


class ReadyRuntime(OnnxRuntime):
    """Runs ready towers. They give no token states, so an item's one token is its pooled vector."""

    def images(self, pixels: Floats) -> tuple[Floats, Floats]:
        [graph_input] = self._image_session.get_inputs()
        return _run(self._image_session, self._description.image, {graph_input.name: pixels})

    def texts(self, tokens: TokenIds) -> tuple[Floats, Floats]:
        mask = np.arange(tokens.ids.shape[1]) < tokens.lengths[:, None]
        by_name = {"attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
        feed = {}
        for graph_input in self._text_session.get_inputs():
            dtype = np.int32 if "int32" in graph_input.type else np.int64
            feed[graph_input.name] = by_name.get(graph_input.name, tokens.ids).astype(dtype)
        return _run(self._text_session, self._description.text, feed)

    @cached_property
    def _description(self) -> TowersDescription:
        return TowersDescription.of(self._folder)

    @cached_property
    def _image_session(self) -> Any:
        return open_session(self._folder / self._description.image.file, self._threads)

    @cached_property
    def _text_session(self) -> Any:
        return open_session(self._folder / self._description.text.file, self._threads)


def _run(session: Any, tower: _Tower, feed: dict[str, Any]) -> tuple[Floats, Floats]:
    """Run an item at a time: some graphs take no more, and in others a batch shares its scales."""
    count = len(next(iter(feed.values())))
    output = tower.output or session.get_outputs()[0].name
    rows = []
    for row in range(count):
        item_feed = {name: batch[[row]] for name, batch in feed.items()}
        rows += session.run([output], item_feed)
    pooled = np.vstack(rows).astype(np.float32)
    if pooled.ndim != 2:
        raise ValueError(f"{output} is not one vector an item; name another output")
    return pooled, pooled[:, None]
