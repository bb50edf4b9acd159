"""Writing and speech: the real recognisers, and what search makes of their words."""

import csv
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from films import tune, write_sound, write_video
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from programs import program

from hxman import Collection
from hxman.core.items import Segment
from hxman.encoders.ocr import WritingReader
from hxman.encoders.speech import Transcriber
from hxman.media.video.sound import stretches
from hxman.schema.numbers import numbers_written

WHISPER = "openai/whisper-tiny"


def first(collection, query, **options):
    return Path(collection.search(query, **options)[0].path).name


@pytest.mark.each_store
def test_a_number_is_found_split_or_misread_but_exact_comes_first(collection, photos, monkeypatch):
    lines = ["Invoice 482 1377", "Invoice 4821378", "No.INV-O09152", "发票号码 55501234", "", ""]
    written = {Image.open(photos / f"{n}.png").tobytes(): line for n, line in enumerate(lines)}
    monkeypatch.setattr(WritingReader, "__init__", lambda _: None)
    monkeypatch.setattr(WritingReader, "lines", lambda _, one: (written.pop(one.tobytes()),))
    collection.add(with_=["writing"])
    (photos / "3.png").rename(photos / "moved.png")
    collection.add()  # To read one again would fail.
    expected = {
        "4821377": "0",
        "invoice 4821378": "1",
        "INV-009152": "2",
        "5550 1234": "moved",
        "发票": "moved",
        "5550123": "moved",
        "5501234": "moved",
    }
    assert {query: first(collection, query)[:-4] for query in expected} == expected
    assert [hit.matched for hit in collection.search("4821377", k=2)] == [
        {"writing": [line]} for line in lines[:2]
    ]
    collection.add(without=["writing"])
    assert not any(hit.matched for hit in collection.search("4821377"))


@pytest.mark.each_store
def test_passages_are_found_at_their_time_and_kept_through_changes(
    collection, photos, monkeypatch, model, tmp_path
):
    said = {
        "talk.flac": [
            Segment("text", 0, 2, "the red kettle"),
            Segment("text", 90, 92, "the kettle sang"),
            Segment("text", 92, 94, "until dawn"),
        ],
        "film.mp4": [Segment("text", 1, 2, "blue harbour")],
        "music.flac": [],
    }
    monkeypatch.setattr("hxman.models.recognition.converted", lambda name: None)
    monkeypatch.setattr(Transcriber, "__init__", lambda *_: None)
    monkeypatch.setattr(Transcriber, "passages", lambda _, path: said.pop(path.name))
    for seconds, name in enumerate(["talk", "music"], 1):
        write_sound(photos / f"{name}.flac", tune(seconds))
    write_video(photos / "film.mp4", [(30, 3)])
    collection.add(with_="videos,speech")
    expected = {
        "kettle sang until dawn": ("talk.flac", 90),
        "red kettle": ("talk.flac", 0),
        "kettle sang untill dawn": ("talk.flac", 90),
        "harbour": ("film.mp4", 1),
        "music": ("music.flac", None),
    }
    for change in {}, {"model": model}, {"model": "untrained"}:
        collection.add(**change)
        hits = {query: collection.search(query)[0] for query in expected}
        assert {query: (Path(hit.path).name, hit.start) for query, hit in hits.items()} == expected
    assert collection.export(tmp_path / "all.parquet") == 8
    assert collection.copy(tmp_path / "copy") == 9
    assert first(Collection(tmp_path / "copy"), "red kettle", find="recordings") == "talk.flac"
    collection.add(without=["speech"])
    assert [collection.info()[kind] for kind in ("videos", "recordings")] == [1, 0]
    assert (
        collection.search("harbour", find="videos")[0].matched,
        collection.check().repaired,
    ) == ({}, 0)


def test_prices_in_neighbouring_columns_make_no_number():
    assert numbers_written(["1 8.70 0 8.70", "17.04.2018"]) == {
        "1704",
        "2018",
        "042018",
        "17042018",
    }


def test_what_has_yet_to_be_transcribed_is_told(collection, photos, monkeypatch, caplog):
    monkeypatch.setattr("hxman.models.recognition.converted", lambda name: None)
    monkeypatch.setattr("hxman.ingest.stages.transcribe.TranscribeStage.run", lambda *_: None)
    write_sound(photos / "talk.flac", tune(1))
    collection.add(with_="speech")
    assert collection.search("red", find="recordings") == []
    assert caplog.messages[-1:] == ["Files that have yet to be gone through for speech: 1."]
    assert ("has no" in caplog.text, collection.info()["unexamined"]) == (False, {"speech": 1})


def test_a_long_sound_is_cut_where_it_is_quiet(tmp_path):
    sound = np.full(16_000 * 310, 0.25)
    sound[16_000 * 292 : 16_000 * 293] = 0
    (_, head), (start, tail) = stretches(write_sound(tmp_path / "a.flac", sound))
    assert (int(start), len(head) + len(tail)) == (292, len(sound))


@pytest.mark.real
def test_the_real_recognisers(tmp_path, data, monkeypatch):
    (folder := tmp_path / "phone").mkdir()
    shutil.copy(data / "receipts/test/569.jpg", folder)
    for photo in sorted((data / "archive/photos").rglob("*.jpg"))[:3]:
        shutil.copy(photo, folder)
    screen = Image.new("RGB", (600, 900), "white")
    lines = "Your orders\n\nInvoice 7730915\nDelivered on Monday\nTotal 19.90\n\nReturn items"
    ImageDraw.Draw(screen).text((40, 60), lines, "black", ImageFont.load_default(36))
    screen.save(folder / "screen.png")
    with (data / "speech/test.csv").open(encoding="utf-8") as table:
        files = [data / "speech" / row["audio"] for row in csv.DictReader(table)][:3]
    voices = [np.concatenate([sound for _, sound in stretches(file)]) for file in files]
    silence = np.zeros(16_000 * 8)
    write_sound(
        folder / "a.flac", np.concatenate([voices[0], silence, voices[1], silence, voices[2]])
    )
    write_sound(folder / "b.flac", np.concatenate([silence, tune(10)]))
    read, lines_of = [], WritingReader.lines
    monkeypatch.setattr(WritingReader, "lines", lambda *given: read.append(1) or lines_of(*given))

    (collection := Collection(tmp_path / "c")).add(
        folder, with_="writing,speech", speech_model=WHISPER
    )
    assert [len(read), first(collection, "1187070"), first(collection, "7730915")] == [
        2,
        "569.jpg",
        "screen.png",
    ]
    by_words = collection.search("genuine sympathy in her face")[0]
    assert by_words.start == pytest.approx(len(voices[0]) / 16_000 + 8, abs=1.5)
    [by_meaning] = collection.search(
        "a woman spoke with real compassion", find="recordings", words=False
    )
    assert (Path(by_meaning.path).name, by_meaning.start) == ("a.flac", by_words.start)


@pytest.mark.real
def test_speech_is_not_dropped_in_silence(data):
    transcriber = Transcriber(WHISPER)
    for file in (data / "cases/speech").iterdir():
        assert "for the concert" in " ".join(p.text for p in transcriber.passages(file)), file


@pytest.mark.real
def test_a_second_language_is_written_in_that_language(tmp_path, data):
    spanish = "Buenos días, mañana vamos a la playa con toda la familia y los niños."
    speak = [program("espeak-ng"), "-v", "es", "-s", "140", "-w", tmp_path / "es.wav", spanish]
    subprocess.run(speak, check=True)
    files = [data / "cases/speech/out-of-phase.flac", tmp_path / "es.wav"]
    english, other = (np.concatenate([sound for _, sound in stretches(file)]) for file in files)
    both = write_sound(tmp_path / "both.flac", np.concatenate([english, np.zeros(16_000), other]))
    heard = " ".join(passage.text for passage in Transcriber(WHISPER).passages(both))
    assert "concert" in heard
    assert "playa" in heard


@pytest.mark.real
def test_a_meme_and_vietnamese_are_read(tmp_path, data):
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans:bold"), 36)
    (folder := tmp_path / "photos").mkdir()
    meme = Image.open(min((data / "archive/photos").rglob("*.jpg"))).resize((600, 450))
    ImageDraw.Draw(meme).text(
        (30, 20), "WHEN MONDAY COMES", "white", font, stroke_width=3, stroke_fill="black"
    )
    meme.save(folder / "meme.jpg")
    sign = Image.new("RGB", (700, 200), "white")
    ImageDraw.Draw(sign).text((30, 70), "Cộng hòa Xã hội Việt Nam", "black", font)
    sign.save(folder / "sign.png")
    (collection := Collection(tmp_path / "c")).add(folder, with_="writing")
    for query, name in ('"when monday comes"', "meme.jpg"), ('"xã hội Việt Nam"', "sign.png"):
        assert first(collection, query) == name
