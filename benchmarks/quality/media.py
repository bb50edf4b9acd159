"""Videos, writing and speech: what is found, how quickly, and what it costs the photos."""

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
    with file.open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return hxman.Collection(folder)


def share(outcomes):
    return f"{100 * np.mean(outcomes):.1f}% of {len(outcomes)}"


def join_videos(clips, out, size, rate, preset="veryfast"):
    """Returns the second at which each clip starts, and the end."""
    starts, count = [0], 0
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
                        scaled.pts, scaled.time_base, scaled.pict_type = count, Fraction(1, rate), 0
                        container.mux(stream.encode(scaled))
                        count += 1
            starts.append(count / rate)
        container.mux(stream.encode())
    return starts


def clips(data, work):
    rows, names = rows_of(data / "clips/test.csv"), sorted((data / "clips/test").iterdir())
    (each := fresh(work / "clips")).add(data / "clips/test", with_=["videos"])
    starts = join_videos(names, work / "joined.mp4", (480, 270), 25)
    (joined := fresh(work / "joined")).add(work / "joined.mp4", with_=["videos"])
    outcomes = []
    for row in rows:
        own, moment = data / "clips" / row["video"], joined.search(row["text"])[0].start
        is_within = starts[names.index(own)] <= moment + 0.01 < starts[names.index(own) + 1]
        outcomes.append((each.search(row["text"])[0].path == str(own), is_within))
    print_header("captions", "their clip first", "the best moment in their clip")
    for name in "", "msvd", "msrvtt":
        own = [one for one, row in zip(outcomes, rows, strict=True) if name in row["video"]]
        print_row(name or "all", *map(share, zip(*own, strict=True)))


def repeat_video(video, out, times):
    with av.open(out, "w") as container:
        with av.open(video) as source:
            stream = container.add_stream_from_template(source.streams.video[0])
        for turn in range(times):
            with av.open(video) as source:
                own = source.streams.video[0]
                for packet in (packet for packet in source.demux(own) if packet.size):
                    packet.pts, packet.dts = (
                        t + turn * own.duration for t in (packet.pts, packet.dts)
                    )
                    packet.stream = stream
                    container.mux(packet)


def speed(data, work):
    """The clips, enlarged to 1080p at 30 frames a second; and the same, repeated."""
    if not (minute := work / "1080p.mp4").exists():
        join_videos(sorted((data / "clips/test").glob("msvd-*"))[:7], minute, (1920, 1080), 30)
    print_header("minutes of 1080p", "Mbit/s", "times real time", "peak MB")
    for times in 1, int(os.environ.get("REPEATS", 56)):
        repeat_video(minute, video := work / "long.mp4", times)
        with av.open(video) as container:
            seconds, rate = container.duration / 1e6, container.bit_rate / 1e6
        fresh(work / "long")
        run = run_hxman("index", video, "--with", "videos", "--collection", work / "long")
        print_row(seconds / 60, rate, seconds / run.seconds, run.megabytes)


def gate(data, work):
    encoder, own = BatchEncoder(Backbone.named(), keep=True), WritingGate(Model.untrained())
    pictures = {
        "receipts": sorted((data / "receipts/test").iterdir()),
        "screenshots": screenshots.made(work),
    }
    each = {name: encoder.image_features(files)[0].pooled for name, files in pictures.items()}
    each |= {
        n: stand_ins.embeddings(data, n, "images")
        for n in ("flickr8k-train", "flickr8k-test", "mirflickr")
    }
    print_header("pictures", "sent to the recogniser", "lead: least", "95th percentile")
    for name, vectors in each.items():
        leads = own.lead(vectors)
        print_row(
            name, share(own.passes(vectors)), float(leads.min()), float(np.percentile(leads, 95))
        )


def photos(data, work, folder):
    """Flickr8k's test photos, from their given embeddings."""
    paths = [*map(str, Pairs.read(data / "flickr8k/test.csv").image_paths().values())]
    np.savez(
        work / "test.npz",
        paths=paths,
        embeddings=stand_ins.embeddings(data, "flickr8k-test", "images"),
    )
    (work / "test.csv").write_text("\n".join(["image,text", *(f'"{path}",' for path in paths)]))
    (collection := fresh(folder)).add(work / "test.csv", embeddings=work / "test.npz")
    return collection


def photo_recall(data, collection):
    rows, known = (
        Pairs.read(data / "flickr8k/test.csv").rows,
        stand_ins.texts_of(data, "flickr8k-test"),
    )
    with stand_ins.known_texts(known):
        found = [collection.search(row.text, k=1)[0].path for row in rows]
    return share(
        [path == str(data / "flickr8k" / row.image) for path, row in zip(found, rows, strict=True)]
    )


def join_sounds(files, out):
    """With a second between them. Returns the second at which each starts."""
    sounds = [
        np.concatenate([*(own for _, own in stretches(f)), np.zeros(RATE, "f4")]) for f in files
    ]
    frame = av.AudioFrame.from_ndarray(np.concatenate(sounds)[None], "flt", "mono")
    frame.rate = RATE
    with av.open(out, "w") as container:
        stream = container.add_stream("flac", RATE, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode()])
    return [0, *itertools.accumulate(len(sound) / RATE for sound in sounds)]


def together(data, work):
    """Among the photos: first the receipts, then the speech, then the clips with their sound."""
    collection, rows = photos(data, work, work / "together"), rows_of(data / "receipts/test.csv")
    print_header("what", "found")
    print_row("Flickr8k's Recall@1, alone", photo_recall(data, collection))
    started = time.perf_counter()
    collection.add(data / "receipts/test", with_=["writing"])
    print_row("seconds, with the reading", time.perf_counter() - started)
    firsts = [
        collection.search(row["number"])[0].path == str(data / "receipts" / row["image"])
        for row in rows
    ]
    print_row("a number finds its receipt first", share(firsts))
    print_row("Flickr8k's Recall@1, with writing", photo_recall(data, collection))

    rows, chance = rows_of(data / "speech/test.csv"), random.Random(0)
    starts = join_sounds(
        [data / "speech" / row["audio"] for row in rows], talk := work / "talk.flac"
    )
    started, outcomes = time.perf_counter(), []
    collection.add(talk, with_=["speech"])
    print_row("times real time, for speech", starts[-1] / (time.perf_counter() - started))
    for row, start in zip(rows, starts, strict=False):
        for _ in range(3):
            first = chance.randrange(max(len(words := row["text"].split()) - 4, 1))
            asked = " ".join(words[first : first + 5])
            hits = (collection.search(asked, find=find)[0] for find in ("recordings", None))
            outcomes.append([h.path == str(talk) and abs(h.start - start) <= 5 for h in hits])
    for name, own in zip(
        ("in the recording", "among everything"), zip(*outcomes, strict=True), strict=True
    ):
        print_row(f"five words find their sentence, {name}", share(own))
    meanings = Path(__file__).with_name("meanings.txt").read_text().splitlines()
    for name, find in ("in the recording", "recordings"), ("among everything", None):
        hits = (collection.search(text, find=find, words=False)[0] for text in meanings)
        within = [
            h.path == str(talk) and a - 1 <= h.start < b - 1
            for h, a, b in zip(hits, starts, starts[1:], strict=False)
        ]
        print_row(f"a model-written paraphrase finds it, {name}", share(within))
    collection.add(data / "clips/test", with_=["videos"])
    print_row("Flickr8k's Recall@1, with all three", photo_recall(data, collection))


if __name__ == "__main__":
    run_sections(__doc__, {"clips": clips, "speed": speed, "gate": gate, "together": together})
