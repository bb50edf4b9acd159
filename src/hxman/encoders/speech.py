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

_PAUSE, _LONGEST_PASSAGE = 0.8, 8.0
_ENDS = tuple(".?!。？！")
_LEAST_CONFIDENCE, _MOST_REPETITION, _LIKELY_SILENCE = -1.0, 2.4, 0.6
"""Whisper's own bounds, beyond which it is probably inventing."""


class Transcriber:
    def __init__(self, name: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from faster_whisper import WhisperModel

        self._model: Any = WhisperModel(
            str(converted(name)), "cpu", compute_type="int8", cpu_threads=environment.cores()
        )

    def passages(self, path: Path) -> Iterator[Segment]:
        for start, sound in stretches(path):
            for words in _sentences(self._words(sound)):
                if text := normal("".join(word.word for word in words).strip()):
                    first, last = (
                        round(start + float(t), 2) for t in (words[0].start, words[-1].end)
                    )
                    yield Segment("text", first, last, text)

    def _words(self, sound: Any) -> Iterator[Any]:
        """Whisper hears words in silence and in music, so a detector of voices goes first."""
        from faster_whisper.vad import VadOptions, get_speech_timestamps

        voices = VadOptions(min_speech_duration_ms=250, min_silence_duration_ms=1000)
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
        for one in segments:
            pause_point()
            is_sure = one.avg_logprob >= _LEAST_CONFIDENCE and one.no_speech_prob < _LIKELY_SILENCE
            if is_sure and one.compression_ratio <= _MOST_REPETITION:
                yield from one.words


def _sentences(words: Iterable[Any]) -> Iterator[list[Any]]:
    held: list[Any] = []
    for word in words:
        if held and (
            held[-1].word.endswith(_ENDS)
            or word.start - held[-1].end > _PAUSE
            or word.end - held[0].start > _LONGEST_PASSAGE
        ):
            yield held
            held = []
        held.append(word)
    if held:
        yield held
