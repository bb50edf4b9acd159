"""Reads which camera an item is from."""

from collections.abc import Iterator

from hxman.schema.built_in_tests import from_camera
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.grammar import Phrases, found_by, phrases
from hxman.search.parsing.tokens import Tokens

# What people call a camera, and what its name then holds. "Apple" is left out: it is a fruit.
_MAKES = """iphone ipad pixel samsung huawei xiaomi redmi oneplus oppo vivo motorola nokia canon
nikon sony olympus panasonic pentax ricoh leica hasselblad kodak casio minolta gopro dji"""
_CAMERAS = Phrases(
    {make: make for make in _MAKES.split()}
    | {
        "iphones|apple iphone|苹果手机": "iphone",
        "google pixel": "pixel",
        "fuji|fujifilm|富士": "fujifilm",
        "lumix|松下": "panasonic",
        "go pro": "gopro",
        "大疆": "dji",
        "佳能": "canon",
        "尼康": "nikon",
        "索尼": "sony",
        "华为": "huawei",
        "小米手机": "xiaomi",
        "三星": "samsung",
        "徕卡": "leica",
    }
)
_NO_CAMERAS = phrases("mount fuji|mt fuji|mt. fuji|富士山|三星堆|pixel art")
_WITH_A_SERIES = phrases("samsung galaxy|sony xperia|sony alpha|panasonic lumix|三星 galaxy")
"""Their files seldom name the series: a Galaxy S21 calls itself SM-G991B."""
_AFTER_A_CAMERA = phrases("camera|phone|相机|手机")
_MOST_TOKENS_OF_A_MODEL = 6


def cameras_in(tokens: Tokens, contents: Contents) -> Iterator[Constraint]:
    """Yield the spans that name a camera that some item is from."""
    for make, of_make in found_by(_CAMERAS, tokens):
        if _NO_CAMERAS.covers(tokens, of_make.start) or not contents.count(from_camera(make)):
            continue
        name, stop = _with_its_model(tokens, make, of_make.stop, contents)
        stop = max(stop, _WITH_A_SERIES.after(tokens, of_make.start).stop)
        span = range(of_make.start, _AFTER_A_CAMERA.after(tokens, stop).stop)
        with_the_next = tokens.typed(range(span.start, span.stop + 1))
        if tokens[span.stop].is_content and contents.any_says(with_the_next):
            continue  # The make begins the name of a thing, as in "iphone case".
        by_words = contents.with_words_as_typed(tokens.typed(range(span.start, stop)))
        yield Constraint("camera", span, name, from_camera(name), by_words, names=(name,))


def _with_its_model(tokens: Tokens, make: str, start: int, contents: Contents) -> tuple[str, int]:
    """Return the longest name that a camera has, such as "iphone 7 plus", and where it ends."""
    for stop in range(min(start + _MOST_TOKENS_OF_A_MODEL, len(tokens)), start, -1):
        model = tokens.typed(range(start, stop)).lower()
        is_plain = model.replace(" ", "").replace("-", "").isalnum()
        if is_plain and tokens.is_free(range(start - 1, stop)):
            name = f"{make} {model}"
            if contents.count(from_camera(name), contents.with_name(model)):
                return name, stop
    return make, start
