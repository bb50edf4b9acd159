"""The oldest versions that pyproject.toml allows, each run once along its usual path.

A plain pytest does not collect this file. `make test-lowest` runs the tests of the slim install
with every extra, and `make test-lowest-full` also those of the training libraries, for which it
downloads several GB. The samples are written here, by the development environment's libraries.
"""

import csv
import io
import json
import os
import re
import subprocess
import sys
import time
import tomllib

import httpx
import numpy as np
import pillow_heif
import pylibjxl
import pytest
import scipy.io
import tifffile
from films import write_video
from locations import CHECKOUT
from PIL import ExifTags, Image, ImageDraw, ImageFont
from serving import served
from tiny import write_picture

KEYWORD_XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag><rdf:li>heron</rdf:li>
</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def project_in(folder):
    return tomllib.loads((CHECKOUT / folder / "pyproject.toml").read_text())["project"]


def held_at_its_bound(requirement):
    """Turns `a>=1.2` into `a>=1.2,==1.2.*`, so that no other package can raise it unseen."""
    held, count = re.subn(r">=([\d.]+)", r">=\1,==\1.*", requirement, count=1)
    assert count, f"{requirement} has no lower bound"
    return held


def install_lowest(folder, requirements):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", f"--python={sys.executable}", folder], check=True)
    options = [f"--python={folder}", "--resolution=lowest-direct", "--only-binary=:all:"]
    subprocess.run([*uv, "pip", "install", *options, *requirements], check=True)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def slim_python(tmp_path_factory):
    project = project_in("slim")
    requirements = list(project["dependencies"])
    for extra in project["optional-dependencies"].values():
        requirements += extra
    return install_lowest(tmp_path_factory.mktemp("lowest"), map(held_at_its_bound, requirements))


@pytest.fixture(scope="module")
def full_python(tmp_path_factory):
    """The training libraries may need newer versions of what the slim install has too."""
    shared = project_in("slim")["dependencies"]
    requirements = [
        requirement if requirement in shared else held_at_its_bound(requirement)
        for requirement in project_in(".")["dependencies"]
    ]
    return install_lowest(tmp_path_factory.mktemp("lowest-full"), requirements)


@pytest.fixture(autouse=True)
def _settings(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "src"))
    monkeypatch.setenv("HXMAN_COLLECTION", str(tmp_path / "c"))
    monkeypatch.setenv("HXMAN_BRIDGE", "off")
    # The old libraries must convert the backbone and compile the kernels themselves.
    monkeypatch.setenv("HXMAN_CACHE", str(tmp_path_factory.getbasetemp() / "lowest-cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)


def command_of(python):
    def run(*arguments):
        command = [python, "-m", "hxman", *map(os.fspath, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def slim(slim_python):
    return command_of(slim_python)


@pytest.fixture
def full(full_python):
    return command_of(full_python)


def search(hxman, *arguments):
    return json.loads(hxman("search", "--json", *arguments))


def write_every_format(folder):
    """Returns how many pictures it wrote. Only the JPEG has a keyword and a date."""
    picture = Image.open(write_picture(folder / "a.png", 0))
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2015:08:22 10:00:00"}
    picture.save(folder / "b.jpg", exif=exif, xmp=KEYWORD_XMP)
    picture.save(folder / "c.avif")
    picture.save(folder / "d.webp")
    pillow_heif.from_pillow(picture).save(folder / "e.heic")
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", exif=Image.Exif())
    (folder / "f.jxl").write_bytes(pylibjxl.jpeg_to_jxl(jpeg.getvalue()))
    dng_version = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Test")]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(folder / "g.dng") as file:
        file.write(np.asarray(picture), subfiletype=1, subifds=1, extratags=dng_version)
        file.write(np.full((64, 128), 900, "u2"), photometric="cfa", extratags=mosaic)
    return len(list(folder.iterdir()))


def test_pictures_of_every_format_are_indexed_and_found(slim, tmp_path, backbone):
    folder = tmp_path / "pictures"
    count = write_every_format(folder)
    write_picture(folder / "private/h.png", 1)
    assert f"Added {count}," in slim("index", folder, "--exclude=private", "--backbone", backbone)
    assert len(search(slim, "red")) == count
    [dated] = search(slim, "heron", "--keyword=heron", "--since=2015-08", "--until=2015-09")
    assert dated["path"].endswith("b.jpg")


def test_a_chinese_table_goes_out_and_comes_back_as_parquet(slim, tmp_path, photos, backbone):
    texts = ["一只狗在雪地里奔跑", "两个孩子在海边玩沙子", "红色的汽车停在路边"]
    rows = [f"photos/{n}.png,{text},{n}9.50,2020-0{n + 1}-15" for n, text in enumerate(texts)]
    table = tmp_path / "table.csv"
    table.write_text("\n".join(["image,text,price,sold", *rows]), encoding="gb18030")
    slim("index", table, "--backbone", backbone, "--fast")
    hits = search(slim, "海边", "--where=price>10", "--where=sold<2020-03-01")
    assert [hit["path"] for hit in hits] == [str(photos / "1.png")]

    slim("export", "--out", tmp_path / "all.parquet")
    again = f"--collection={tmp_path / 'again'}"
    options = "--column=image=path", "--backbone", backbone
    slim("index", tmp_path / "all.parquet", *options, again)
    assert len(search(slim, "red", again)) == len(texts)


def test_a_video_is_found_by_its_subtitles(slim, tmp_path, backbone):
    subtitles = "1\n00:00:02,000 --> 00:00:03,000\nA heron lands\n"
    write_video(tmp_path / "films/a.mkv", [(0, 2), (1, 2)], subtitles=subtitles)
    write_video(tmp_path / "films/b.mp4", [(2, 2)], rotation=90)
    assert "Added 2," in slim("index", tmp_path / "films", "--with=videos", "--backbone", backbone)
    best = search(slim, "heron lands")[0]
    assert (best["path"], round(best["start"])) == (str(tmp_path / "films/a.mkv"), 2)


def test_text_in_a_picture_is_read(slim_python, tmp_path):
    """Through the reader itself, since a tiny backbone cannot tell which pictures have text."""
    picture = Image.new("RGB", (480, 120), "white")
    ImageDraw.Draw(picture).text((20, 30), "INVOICE 48213", "black", ImageFont.load_default(48))
    picture.save(tmp_path / "invoice.png")
    script = (
        "import sys, PIL.Image; from hxman.encoders.ocr import WritingReader;"
        "print(WritingReader().lines(PIL.Image.open(sys.argv[1])))"
    )
    command = [slim_python, "-c", script, tmp_path / "invoice.png"]
    assert "48213" in subprocess.check_output(command, text=True)


def test_a_model_is_downloaded_and_speech_is_transcribed(
    slim, tmp_path, backbone, data, monkeypatch
):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    with (data / "speech/test.csv").open(newline="", encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    options = "--with=speech", "--speech-model=openai/whisper-tiny", "--backbone", backbone
    slim("index", data / "speech" / row["audio"], *options)
    assert search(slim, row["text"], "--find=recordings")[0]["matched"]


def test_the_server_takes_forms_and_watches(slim, slim_python, tmp_path, photos, backbone):
    slim("index", photos, "--backbone", backbone)
    flags = "--writable", "--write-token=secret", "--watch"
    image = {"image": write_picture(tmp_path / "mug.png", 7).read_bytes()}
    # A part of more than a megabyte is beyond the default limit of the library that parses forms.
    padded_fields = json.dumps({"price": 10.9}) + " " * 2**21
    with (
        served(tmp_path / "c", python=slim_python, flags=flags) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        client.headers["Authorization"] = "Bearer secret"
        form = {"text": "a mug", "fields": padded_fields}
        client.put("api/keys/A7", files=image, data=form).raise_for_status()
        client.post("api/upsert", json={"items": [{"key": "B1", "text": "red"}]}).raise_for_status()
        hits = client.get("api/search", params={"q": "mug", "where": ["price<30"]}).json()
        assert [hit["key"] for hit in hits] == ["A7"]
        assert len(client.post("api/search", files=image, data={"k": "1"}).json()) == 1
        assert client.get("api/search?q=red&k=many").status_code == 422
        for path in "", "api/openapi.json", "api/ready", "metrics", "api/items/1/original":
            client.get(path).raise_for_status()

        write_picture(photos / "new.png", 8)
        deadline = time.monotonic() + 60
        while client.get("api/info").json()["images"] < 8:
            assert time.monotonic() < deadline, "the new picture was not noticed"
            time.sleep(0.2)


def test_a_cluster_is_written_and_searched(slim, photos, backbone, new_url):
    collection = f"--collection={new_url()}"
    slim("index", photos, "--backbone", backbone, collection)
    assert len(search(slim, "red", collection)) == 6


def test_the_help_is_drawn(slim):
    assert "--where" in slim("search", "--help")


def test_full_install_trains_both_presets(full, tmp_path, pairs, backbone, resnet):
    quick = "--bits=16", "--set=epochs=1", "--set=width=16"
    full("train", pairs, "--out", tmp_path / "default.model", "--backbone", backbone, *quick)
    paper = "--preset=paper", "--backbone", resnet, "--image-size=64", "--set=tuned_blocks=1"
    full("train", pairs, "--out", tmp_path / "paper.model", *paper, *quick)
    full("index", pairs, "--model", tmp_path / "default.model")
    assert len(search(full, "red")) == 10


def test_full_install_benches_a_matlab_file(full, tmp_path):
    random = np.random.default_rng(0)
    labels = np.eye(12)[np.arange(300) % 12]
    images = labels @ random.random((12, 24)) + random.random((300, 24))
    texts = labels @ random.random((12, 20)) + random.random((300, 20))
    scipy.io.savemat(tmp_path / "pairs.mat", {"images": images, "texts": texts, "labels": labels})
    options = "--bits=8", "--seeds=0", "--no-tune", "--strict"
    full("bench", tmp_path / "pairs.mat", "--out", tmp_path / "out", *options)
    assert list((tmp_path / "out").rglob("*.pdf"))


def test_full_install_loads_a_backbone_into_torch(full_python, backbone):
    """As it does for a GPU."""
    script = (
        "import sys; from hxman.encoders.backbone import Backbone;"
        "print(type(Backbone.named(sys.argv[1]).load()).__name__)"
    )
    output = subprocess.check_output([full_python, "-c", script, backbone], text=True)
    assert output.strip() == "SiglipModel"


def test_a_visitors_token_is_signed(slim, photos, backbone):
    slim("index", photos, "--backbone", backbone)
    assert slim("token").startswith("hxv1.")
