"""Videos and OCR: what is found, and how quickly.

clips     How often a caption finds its clip, and its moment in one long video.
speed     How quickly long videos are indexed. The variable REPEATS sets the longest.
gate      Which pictures are sent to OCR.
"""

import csv
import os
import shutil
from fractions import Fraction

import av
import numpy as np

import hxman
from benchmarks.lib import screenshots, stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import run_hxman
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.models.model import Model
from hxman.models.recognition import WritingGate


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


if __name__ == "__main__":
    run_sections(__doc__, {"clips": clips, "speed": speed, "gate": gate})
