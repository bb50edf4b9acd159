"""What a researcher's class is given, and the check of what it gives back."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hxman.core.features import Features, Modality, Tokens
from hxman.messages.errors import HxmanError
from hxman.methods.examples import Examples, Validation
from hxman.util.arrays import Bools, Codes

_TOKEN_NAMES = {"image": "regions", "text": "words"}


class TokenReader:
    """The regions or the words of some items. They are too large to hold, so they come by rows."""

    def __init__(self, features: Features) -> None:
        self._features = features

    def __len__(self) -> int:
        return len(self._features)

    def __getitem__(self, rows: ArrayLike | slice) -> tuple[Tokens, Bools]:
        """Read these items' tokens, padded to one length, with a mask of the real ones."""
        chosen = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        return self._features.take(chosen).tokens()


class HeldOutPairs:
    """The validation pairs, in the form that `fit` gets its own in."""

    def __init__(self, validation: Validation, bits: int) -> None:
        self._validation = validation
        self._bits = bits
        held_out = validation.held_out()
        self.images, self.texts = _pooled_pairs(held_out)
        self.labels = np.array(held_out.labels)
        self.regions, self.words = _tokens_of_pairs(held_out).values()

    def score(self, method: Any) -> float:
        """Measure the mean mAP of a method's codes, by which every method's epochs are chosen."""
        searched = self._validation.database
        images = encode_side(method, "image", searched, self._bits)
        texts = encode_side(method, "text", searched, self._bits)
        return sum(self._validation.map_of_codes(images, texts)) / 2


def asks_for(function: Callable[..., Any], name: str) -> bool:
    """Tell whether a function has this keyword-only parameter. The others may have any name."""
    try:
        parameter = inspect.signature(function).parameters.get(name)
    except ValueError:  # Compiled functions may have no signature.
        return False
    return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY


def fit_to(method: Any, examples: Examples, validation: HeldOutPairs | None) -> None:
    """Call a method's `fit`."""
    arrays = *_pooled_pairs(examples), np.array(examples.labels)
    _call(method.fit, *arrays, validation=validation, **_tokens_of_pairs(examples))


def encode_side(method: Any, modality: Modality, examples: Examples, bits: int) -> Codes:
    """Call a method's `encode_images` or `encode_texts`, which get one side's tokens only."""
    features = examples.of(modality)
    name = f"encode_{modality}s"
    tokens = {_TOKEN_NAMES[modality]: TokenReader(features)}
    codes = _call(getattr(method, name), features.pooled.copy(), **tokens)
    return checked_codes(name, codes, len(features), bits)


def encode_both_sides(method: Any, examples: Examples, bits: int) -> Codes:
    """Call a method's `encode_pairs`."""
    codes = _call(method.encode_pairs, *_pooled_pairs(examples), **_tokens_of_pairs(examples))
    return checked_codes("encode_pairs", codes, len(examples), bits)


def checked_codes(origin: str, given: object, rows: int, bits: int) -> Codes:
    """Refuse anything but packed codes of this number and length."""
    codes = np.asarray(given)
    shape = (rows, math.ceil(bits / 8))
    if codes.dtype != np.uint8 or codes.shape != shape:
        raise HxmanError("bench_entrant.bad_codes", origin=origin, shape=shape)
    return codes


def _call(function: Callable[..., Any], *arrays: Any, **offered: object) -> Any:
    wanted = {name: value for name, value in offered.items() if asks_for(function, name)}
    return function(*arrays, **wanted)


def _pooled_pairs(examples: Examples) -> tuple[Any, Any]:
    """Copies, so that a method which scales its inputs in place spoils no later candidate."""
    return examples.images.pooled[examples.image_of], examples.texts.pooled.copy()


def _tokens_of_pairs(examples: Examples) -> dict[str, TokenReader]:
    images = examples.images.take(examples.image_of)
    return {"regions": TokenReader(images), "words": TokenReader(examples.texts)}
