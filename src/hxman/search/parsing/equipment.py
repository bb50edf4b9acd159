"""Reads which kind of item is wanted, and from which camera."""

from collections.abc import Iterator

from hxman.core.items import Kind
from hxman.schema.filters import from_camera
from hxman.schema.terms import of_any_state
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.filler import content_positions, scene_positions
from hxman.search.parsing.grammar import Phrases, found_by, phrases
from hxman.search.parsing.tokens import Tokens

_KINDS = Phrases[Kind](
    {
        "video|videos|vid|vids|clip|clips|video clip|video clips|movie|movies|footage|film of"
        "|home movie|home movies|home video|home videos|video recording|video recordings"
        "|视频|录像|影片|短片|短视频|小视频": "video",
        "recording|recordings|audio|audios|audio recording|audio recordings|audio clip|audio clips"
        "|audio file|audio files|sound recording|sound recordings|voice memo|voice memos|memo|memos"
        "|voice note|voice notes|voice message|voice messages|voice recording|voice recordings"
        "|voicemail|voicemails|录音|语音|音频|语音备忘录|语音消息": "recording",
    }
)
_NO_KINDS = phrases(
    "photos and videos|pictures and videos|videos and photos|photos or videos|照片和视频",
    "录音机|录音棚|录像机|录像带|视频会议|视频通话",
)
_OF_TAKING = phrases(
    "is|are|takes|taking|makes|making|shoots|shooting|records|watch|watches|watching|看|在看|在拍"
)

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
_AFTER_A_CAMERA = phrases("camera|phone|相机|手机")
_MOST_TOKENS_OF_A_MODEL = 6


def kinds_in(tokens: Tokens, contents: Contents) -> Iterator[Constraint]:
    """Yield the spans that ask for videos or for recordings, if there are any."""
    others = [span for _, span in found_by(_NO_KINDS, tokens)]
    for kind, span in found_by(_KINDS, tokens):
        is_plain = len(span) > 1 or tokens[span.start].word.endswith("s")
        scene = [at for at in content_positions(tokens) if at not in span]
        is_followed = span.stop in scene_positions(tokens, [span], [span])
        is_a_modifier = is_followed and tokens[span.stop].is_everyday and not is_plain
        if is_a_modifier or _OF_TAKING.before(tokens, span.start) or _is_in(span, others):
            continue  # A video game, or a man who is recording.
        condition = of_any_state(kind)
        if contents.count(condition):
            # A folder called "Photos and videos" makes no videos of its photos.
            literally = contents.with_words(tokens.joined([*scene, *span])) if scene else None
            yield Constraint("kind", span, f"{kind}s", condition, literally, find=kind)


def cameras_in(tokens: Tokens, contents: Contents) -> Iterator[Constraint]:
    """Yield the spans that name a camera that some item is from."""
    others = [span for _, span in found_by(_NO_CAMERAS, tokens)]
    for make, of_make in found_by(_CAMERAS, tokens):
        if _is_in(of_make, others) or not contents.count(from_camera(make)):
            continue
        name, stop = _with_its_model(tokens, make, of_make.stop, contents)
        span = range(of_make.start, _AFTER_A_CAMERA.after(tokens, stop).stop)
        with_the_next = tokens.typed(range(span.start, span.stop + 1))
        if tokens[span.stop].is_content and contents.any_says(with_the_next):
            continue  # An iPhone case.
        literally = contents.with_words(tokens.typed(range(span.start, stop)))
        yield Constraint("camera", span, name, from_camera(name), literally, names=(name,))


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


def _is_in(span: range, others: list[range]) -> bool:
    return any(span.start in other for other in others)
