"""Videos, OCR and speech: what is found, how quickly, and what it costs the photos.

clips     How often a caption finds its clip, and its moment in one long video.
speed     How quickly long videos are indexed. The variable REPEATS sets the longest.
gate      Which pictures are sent to OCR.
together  Receipts, speech and clips among the photos.
"""

import csv
import itertools
import os
import random
import shutil
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

import hxman
from benchmarks.lib import screenshots, stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import run_hxman
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.media.video.sound import RATE, stretches
from hxman.models.model import Model
from hxman.models.recognition import WritingGate
from hxman.sources.pairs import Pairs


def rows_of(file):
    """Read a table's rows as dictionaries."""
    with file.open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def fresh(folder):
    """Return an empty collection in that folder."""
    shutil.rmtree(folder, ignore_errors=True)
    return hxman.Collection(folder)


def share(outcomes):
    """Say how many of the outcomes are true."""
    return f"{100 * np.mean(outcomes):.1f}% of {len(outcomes)}"


def join_videos(clips, out, size, rate, preset="veryfast"):
    """Write the clips as one video. Return the second at which each starts, and the end."""
    starts = [0]
    count = 0
    with av.open(out, "w") as container:
        stream = container.add_stream(
            "libx264", rate, {"preset": preset}, width=size[0], height=size[1]
        )
        for clip in clips:
            first = count
            with av.open(clip) as source:
                for number, frame in enumerate(source.decode(video=0)):
                    scaled = frame.reformat(*size, "yuv420p")
                    while count - first <= number * rate / source.streams.video[0].guessed_rate:
                        scaled.pts = count
                        scaled.time_base = Fraction(1, rate)
                        scaled.pict_type = 0
                        container.mux(stream.encode(scaled))
                        count += 1
            starts.append(count / rate)
        container.mux(stream.encode())
    return starts


def clips(data, work):
    """Search by caption among the clips, and in one video that joins them all."""
    rows = rows_of(data / "clips/test.csv")
    files = sorted((data / "clips/test").iterdir())
    apart = fresh(work / "clips")
    apart.add(data / "clips/test", with_=["videos"])
    starts = join_videos(files, work / "joined.mp4", (480, 270), 25)
    joined = fresh(work / "joined")
    joined.add(work / "joined.mp4", with_=["videos"])
    outcomes = []
    for row in rows:
        file = data / "clips" / row["video"]
        number = files.index(file)
        moment = joined.search(row["text"])[0].start
        is_within = starts[number] <= moment + 0.01 < starts[number + 1]
        is_first = apart.search(row["text"])[0].path == str(file)
        outcomes.append((is_first, is_within))
    print_header("captions", "their clip first", "the best moment in their clip")
    for name, part in ("all", ""), ("msvd", "msvd"), ("msrvtt", "msrvtt"):
        chosen = [pair for pair, row in zip(outcomes, rows, strict=True) if part in row["video"]]
        print_row(name, *map(share, zip(*chosen, strict=True)))


def repeat_video(video, out, times):
    """Write a video several times over, without encoding it again."""
    with av.open(out, "w") as container:
        with av.open(video) as source:
            stream = container.add_stream_from_template(source.streams.video[0])
        for repetition in range(times):
            with av.open(video) as source:
                original = source.streams.video[0]
                for packet in source.demux(original):
                    if packet.size:
                        packet.pts += repetition * original.duration
                        packet.dts += repetition * original.duration
                        packet.stream = stream
                        container.mux(packet)


def speed(data, work):
    """Index the clips enlarged to 1080p at 30 frames a second, and then the same repeated."""
    minute = work / "1080p.mp4"
    video = work / "long.mp4"
    if not minute.exists():
        join_videos(sorted((data / "clips/test").glob("msvd-*"))[:7], minute, (1920, 1080), 30)
    print_header("minutes of 1080p", "Mbit/s", "times real time", "peak MB")
    for times in 1, int(os.environ.get("REPEATS", 56)):
        repeat_video(minute, video, times)
        with av.open(video) as container:
            seconds = container.duration / 1e6
            rate = container.bit_rate / 1e6
        fresh(work / "long")
        run = run_hxman("index", video, "--with", "videos", "--collection", work / "long")
        print_row(seconds / 60, rate, seconds / run.seconds, run.megabytes)


def gate(data, work):
    """Count the pictures of each kind that seem to hold text, and so would be sent to OCR."""
    encoder = BatchEncoder(Backbone.named(), keep=True)
    ocr_gate = WritingGate(Model.untrained())
    pictures = {
        "receipts": sorted((data / "receipts/test").iterdir()),
        "screenshots": screenshots.made(work),
    }
    embeddings = {name: encoder.image_features(files)[0].pooled for name, files in pictures.items()}
    for name in "flickr8k-train", "flickr8k-test", "mirflickr":
        embeddings[name] = stand_ins.embeddings(data, name, "images")
    print_header("pictures", "sent to the recogniser", "lead: least", "95th percentile")
    for name, vectors in embeddings.items():
        leads = ocr_gate.lead(vectors)
        sent = share(ocr_gate.passes(vectors))
        print_row(name, sent, float(leads.min()), float(np.percentile(leads, 95)))


def photos(data, work, folder):
    """Return a collection of Flickr8k's test photos, from their given embeddings."""
    paths = [*map(str, Pairs.read(data / "flickr8k/test.csv").image_paths().values())]
    np.savez(
        work / "test.npz",
        paths=paths,
        embeddings=stand_ins.embeddings(data, "flickr8k-test", "images"),
    )
    (work / "test.csv").write_text("\n".join(["image,text", *(f'"{path}",' for path in paths)]))
    collection = fresh(folder)
    collection.add(work / "test.csv", embeddings=work / "test.npz")
    return collection


def photo_recall(data, collection):
    """Say how often one of Flickr8k's test captions finds its photo first."""
    rows = Pairs.read(data / "flickr8k/test.csv").rows
    known = stand_ins.texts_of(data, "flickr8k-test")
    with stand_ins.known_texts(known):
        found = [collection.search(row.text, k=1)[0].path for row in rows]
    return share(
        [path == str(data / "flickr8k" / row.image) for path, row in zip(found, rows, strict=True)]
    )


def join_sounds(files, out):
    """Write the sounds as one, a second apart. Return the second at which each starts."""
    silence = np.zeros(RATE, "f4")
    sounds = [
        np.concatenate([*(samples for _, samples in stretches(file)), silence]) for file in files
    ]
    frame = av.AudioFrame.from_ndarray(np.concatenate(sounds)[None], "flt", "mono")
    frame.rate = RATE
    with av.open(out, "w") as container:
        stream = container.add_stream("flac", RATE, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode()])
    return [0, *itertools.accumulate(len(sound) / RATE for sound in sounds)]


def together(data, work):
    """Add to the photos first the receipts, then the speech, then the clips with their sound."""
    collection = photos(data, work, work / "together")
    print_header("what", "found")
    print_row("Flickr8k's Recall@1, alone", photo_recall(data, collection))
    add_receipts(data, collection)
    print_row("Flickr8k's Recall@1, with writing", photo_recall(data, collection))
    add_speech(data, collection, work / "talk.flac")
    collection.add(data / "clips/test", with_=["videos"])
    print_row("Flickr8k's Recall@1, with all three", photo_recall(data, collection))


def add_receipts(data, collection):
    """Index the receipts with OCR, and search for each by its number."""
    rows = rows_of(data / "receipts/test.csv")
    started = time.perf_counter()
    collection.add(data / "receipts/test", with_=["writing"])
    print_row("seconds, with the reading", time.perf_counter() - started)
    firsts = [
        collection.search(row["number"])[0].path == str(data / "receipts" / row["image"])
        for row in rows
    ]
    print_row("a number finds its receipt first", share(firsts))


def add_speech(data, collection, talk):
    """Index the sentences as one recording, and search for each by its words and its meaning."""
    rows = rows_of(data / "speech/test.csv")
    starts = join_sounds([data / "speech" / row["audio"] for row in rows], talk)
    started = time.perf_counter()
    collection.add(talk, with_=["speech"])
    print_row("times real time, for speech", starts[-1] / (time.perf_counter() - started))
    scopes = {"in the recording": "recordings", "among everything": None}

    chance = random.Random(0)
    outcomes = {name: [] for name in scopes}
    for row, start in zip(rows, starts, strict=False):
        words = row["text"].split()
        for _ in range(3):
            first = chance.randrange(max(len(words) - 4, 1))
            for name, find in scopes.items():
                hit = collection.search(" ".join(words[first : first + 5]), find=find)[0]
                outcomes[name].append(hit.path == str(talk) and abs(hit.start - start) <= 5)
    for name, found in outcomes.items():
        print_row(f"five words find their sentence, {name}", share(found))

    meanings = Path(__file__).with_name("meanings.txt").read_text().splitlines()
    for name, find in scopes.items():
        found = []
        for text, start, end in zip(meanings, starts, starts[1:], strict=False):
            hit = collection.search(text, find=find, words=False)[0]
            found.append(hit.path == str(talk) and start - 1 <= hit.start < end - 1)
        print_row(f"a model-written paraphrase finds it, {name}", share(found))


if __name__ == "__main__":
    run_sections(__doc__, {"clips": clips, "speed": speed, "gate": gate, "together": together})
