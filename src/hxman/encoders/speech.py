"""What is said in a file, as short passages with their times."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hxman.core.items import Segment
from hxman.encoders.whisper import converted
from hxman.media.video.sound import stretches
from hxman.util import environment
from hxman.util.progress import pause_point
from hxman.util.text import normal

# A passage ends with its sentence, at a longer pause than this, or when it grows too long.
_SENTENCE_ENDS = tuple(".?!。？！")
_MAX_PAUSE_SECONDS = 0.8
_MAX_PASSAGE_SECONDS = 8.0
# Whisper's own bounds, beyond which it is probably inventing.
_MIN_MEAN_LOG_PROBABILITY = -1.0
_MAX_COMPRESSION_RATIO = 2.4
_MAX_NO_SPEECH_PROBABILITY = 0.6
# The voice detector ignores shorter sounds, and bridges shorter silences.
_MIN_SPEECH_MILLISECONDS = 250
_MIN_SILENCE_MILLISECONDS = 1000


class Transcriber:
    """Recognises speech with the Whisper model that a hub name or a folder stands for."""

    def __init__(self, name: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from faster_whisper import WhisperModel

        self._model: Any = WhisperModel(
            str(converted(name)), "cpu", compute_type="int8", cpu_threads=environment.cores()
        )

    def passages(self, path: Path) -> Iterator[Segment]:
        """Yield what is said in a video or a recording, in order."""
        for offset, sound in stretches(path):
            for words in _passages(self._words(sound)):
                text = normal("".join(word.word for word in words).strip())
                if text:
                    start = round(offset + float(words[0].start), 2)
                    end = round(offset + float(words[-1].end), 2)
                    yield Segment("text", start, end, text)

    def _words(self, sound: Any) -> Iterator[Any]:
        """Whisper hears words in silence and in music, so a detector of voices goes first."""
        from faster_whisper.vad import VadOptions, get_speech_timestamps

        voices = VadOptions(
            min_speech_duration_ms=_MIN_SPEECH_MILLISECONDS,
            min_silence_duration_ms=_MIN_SILENCE_MILLISECONDS,
        )
        if not get_speech_timestamps(sound, voices):
            return
        segments, _ = self._model.transcribe(
            sound,
            beam_size=1,
            temperature=0,
            condition_on_previous_text=False,
            word_timestamps=True,
            vad_filter=True,
            vad_parameters=voices,
        )
        for segment in segments:
            pause_point()
            if _is_credible(segment):
                yield from segment.words


def _is_credible(segment: Any) -> bool:
    return bool(
        segment.avg_logprob >= _MIN_MEAN_LOG_PROBABILITY
        and segment.no_speech_prob < _MAX_NO_SPEECH_PROBABILITY
        and segment.compression_ratio <= _MAX_COMPRESSION_RATIO
    )


def _passages(words: Iterable[Any]) -> Iterator[list[Any]]:
    passage: list[Any] = []
    for word in words:
        if passage and _ends_before(passage, word):
            yield passage
            passage = []
        passage.append(word)
    if passage:
        yield passage


def _ends_before(passage: list[Any], word: Any) -> bool:
    return bool(
        passage[-1].word.endswith(_SENTENCE_ENDS)
        or word.start - passage[-1].end > _MAX_PAUSE_SECONDS
        or word.end - passage[0].start > _MAX_PASSAGE_SECONDS
    )
