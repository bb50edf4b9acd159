"""What is said in a file, as short passages with their times."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hxman.core.items import Segment
from hxman.encoders.whisper import converted
from hxman.media.video.sound import RATE, count_tracks, stretches
from hxman.util import environment
from hxman.util.arrays import Floats
from hxman.util.progress import pause_point
from hxman.util.text import normal

Span: TypeAlias = dict[str, int]
"""The `start` and `end` of a voice, in samples."""

# A passage ends with its sentence, at a longer pause than this, or when it grows too long.
_SENTENCE_ENDS = tuple(".?!。？！")
_MAX_PAUSE_SECONDS = 0.8
_MAX_PASSAGE_SECONDS = 8.0
# Whisper tries the next of these where its text is repetitive or improbable.
_TEMPERATURES = 0.0, 0.2, 0.4
# Shorter utterances are joined, since their language cannot be told. This is in samples.
_SHORTEST_UTTERANCE = 2 * RATE
_LONGEST_UTTERANCE_SECONDS = 15
# The language is told from the first ten seconds of an utterance.
_FRAMES_FOR_A_LANGUAGE = 1000
# Where Whisper is less sure of a language, the speaker is taken to go on in the last one.
_SURE_OF_A_LANGUAGE = 0.5
# The voice detector ignores shorter sounds, and bridges shorter silences.
_MIN_SPEECH_MILLISECONDS = 250
_MIN_SILENCE_MILLISECONDS = 300


class Transcriber:
    """Recognises speech with the Whisper model that a hub name or a folder stands for."""

    def __init__(self, name: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from faster_whisper import WhisperModel

        self._model: Any = WhisperModel(
            str(converted(name)), "cpu", compute_type="int8", cpu_threads=environment.cores()
        )

    def passages(self, path: Path) -> Iterator[Segment]:
        """Yield what is said in a video or a recording, one sound track after another."""
        on_earlier_tracks: set[str] = set()
        for track in range(count_tracks(path)):
            passages = list(self._passages_of(path, track))
            # A film may have the same sound in stereo and in surround.
            yield from (passage for passage in passages if passage.text not in on_earlier_tracks)
            on_earlier_tracks.update(passage.text for passage in passages)

    def _passages_of(self, path: Path, track: int) -> Iterator[Segment]:
        for offset, sound in stretches(path, track):
            for words in _passages(self._words(sound)):
                text = normal("".join(word.word for word in words).strip())
                if text:
                    start = round(offset + float(words[0].start), 2)
                    end = round(offset + float(words[-1].end), 2)
                    yield Segment("text", start, end, text)

    def _words(self, sound: Floats) -> Iterator[Any]:
        """Told the wrong language, Whisper translates or skips. So each is transcribed apart."""
        from faster_whisper.transcribe import restore_speech_timestamps

        utterances = _utterances(sound)
        languages = self._languages([_joined(sound, spans) for spans in utterances])
        for language, run in groupby(zip(languages, utterances, strict=True), itemgetter(0)):
            spans = [span for _, utterance in run for span in utterance]
            # It drops a text itself if that is improbable and the sound is probably no speech.
            segments, _ = self._model.transcribe(
                _joined(sound, spans),
                language=language,
                beam_size=1,
                best_of=1,
                temperature=_TEMPERATURES,
                condition_on_previous_text=False,
                word_timestamps=True,
            )
            for segment in restore_speech_timestamps(segments, spans, RATE):
                pause_point()
                yield from segment.words

    def _languages(self, utterances: list[Floats]) -> list[str]:
        if not self._model.model.is_multilingual:
            return ["en"] * len(utterances)
        guesses = []
        for utterance in utterances:
            pause_point()
            guesses.append(self._likeliest_language(utterance))
        if not guesses:
            return []
        current = max(guesses, key=itemgetter(1))[0]
        languages = []
        for language, probability in guesses:
            if probability >= _SURE_OF_A_LANGUAGE:
                current = language
            languages.append(current)
        return languages

    def _likeliest_language(self, utterance: Floats) -> tuple[str, float]:
        """The library's own method pads the sound to 30 seconds, which takes five times as long."""
        from faster_whisper.audio import pad_or_trim

        features = pad_or_trim(self._model.feature_extractor(utterance), _FRAMES_FOR_A_LANGUAGE)
        [guesses] = self._model.model.detect_language(self._model.encode(features))
        token, probability = guesses[0]
        return token.strip("<|>"), probability


def _utterances(sound: Floats) -> list[list[Span]]:
    """Find where voices are heard, since Whisper hears words in silence and in music too."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(
        min_speech_duration_ms=_MIN_SPEECH_MILLISECONDS,
        min_silence_duration_ms=_MIN_SILENCE_MILLISECONDS,
        max_speech_duration_s=_LONGEST_UTTERANCE_SECONDS,
    )
    utterances: list[list[Span]] = []
    for span in get_speech_timestamps(sound, options):
        if not utterances or len(_joined(sound, utterances[-1])) >= _SHORTEST_UTTERANCE:
            utterances.append([])
        utterances[-1].append(span)
    return utterances


def _joined(sound: Floats, spans: list[Span]) -> Floats:
    return np.concatenate([sound[span["start"] : span["end"]] for span in spans])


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
