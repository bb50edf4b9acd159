"""Reads whether videos or recordings are wanted."""

from collections.abc import Iterator

from hxman.core.items import Kind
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
_VERBS_OF_A_SCENE = phrases(
    "is|are|takes|taking|makes|making|shoots|shooting|records|watch|watches|watching|看|在看|在拍"
)
"""After these, the word is a part of what the picture shows, as in "a man is recording"."""


def kinds_in(tokens: Tokens, contents: Contents) -> Iterator[Constraint]:
    """Yield the spans that ask for videos or for recordings, if there are any."""
    for kind, span in found_by(_KINDS, tokens):
        if _NO_KINDS.covers(tokens, span.start) or _VERBS_OF_A_SCENE.before(tokens, span.start):
            continue
        condition = of_any_state(kind)
        if _modifies_the_next_word(tokens, span) or not contents.count(condition):
            continue
        # An item must have the scene's words too, or all in a folder called Videos would pass.
        scene = [at for at in content_positions(tokens) if at not in span]
        by_words = contents.with_every_word(tokens.joined([*scene, *span])) if scene else None
        yield Constraint("kind", span, f"{kind}s", condition, by_words, kinds=(kind,))


def _modifies_the_next_word(tokens: Tokens, span: range) -> bool:
    """Tell whether a span is like the first word of "video game"."""
    is_one_singular = len(span) == 1 and not tokens[span.start].word.endswith("s")
    is_followed = span.stop in scene_positions(tokens, [span], [span])
    return is_one_singular and is_followed and tokens[span.stop].is_everyday
