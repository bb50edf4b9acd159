"""Tables as shops, data set hubs and scripts write them."""

import json
import os
import time
from unicodedata import normalize

import numpy as np
import pytest
from test_pairs import read

from hxman import HxmanError
from hxman.models.examples import complete_rows
from hxman.research.datasets import read_pairs
from hxman.sources import tables
from hxman.sources.columns import Columns
from hxman.sources.embeddings import read_embeddings
from hxman.sources.pairs import FileState, Pair, Pairs, is_web_address, parse_table


def nfd(text):
    return normalize("NFD", text)


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()


def sides(rows):
    return [(row.image, row.text) for row in rows]


@pytest.mark.parametrize("escaped", [True, False])
def test_texts_labels_and_fields_are_composed_and_whole(tmp_path, escaped):
    row = {"image": "a.jpg", "Légende": "한국 é", "labels": ["Été"], "größé": {"é": ["ü"]}}
    line = json.dumps(json.loads(nfd(json.dumps(row, ensure_ascii=False))), ensure_ascii=escaped)
    (tmp_path / "p.jsonl").write_bytes(line[:-1].encode() + rb', "cut\ud83d": ["a\ud83d"]}')
    fields = {"größé": {"é": ["ü"]}, "cut\ufffd": ["a\ufffd"]}
    for name in "légende", nfd("légende"):
        assert Pairs.read(tmp_path / "p.jsonl", {"text": name}).rows == [
            Pair("a.jpg", "한국 é", ("été",), fields)
        ]
    assert list(tables.lines(nfd("é\nü"))) == ["é\n", "ü"]


@pytest.mark.parametrize("typed", ["NFC", "NFD"])
@pytest.mark.parametrize("named", ["München/x/é.jpg", nfd("München/x/é.jpg"), nfd("ü/") + "é.jpg"])
def test_an_image_is_found_however_its_name_is_composed(tmp_path, typed, named):
    touch(tmp_path / named)
    [row] = read(tmp_path, f"image,text\n{normalize(typed, named)},a")
    assert row.image == named
    np.savez(tmp_path / "e.npz", paths=[normalize(typed, named)], embeddings=[[1.0]])
    assert list(read_embeddings(tmp_path / "e.npz")) == [tmp_path / named]


def test_plain_rows_ask_nothing_of_the_disk(tmp_path, monkeypatch):
    asked = []
    with monkeypatch.context() as patch:
        for call in "stat", "lstat", "listdir":
            patch.setattr(os, call, lambda *path, **_: asked.append(path))
        text = "image,text\na/1.jpg,é"
        rows, _ = parse_table(tmp_path / "p.csv", text, Columns(), FileState(0, 0))
    assert (sides(rows), asked) == ([("a/1.jpg", "é")], [])


@pytest.mark.parametrize(
    ("cell", "images"),
    [
        ("front.jpg, back.jpg", ["front.jpg", "back.jpg"]),
        ("a.JPG;b/c.png|d.webp\ne.heic,", ["a.JPG", "b/c.png", "d.webp", "e.heic"]),
        ('["a.jpg", "b\\u00e9.jpg"]', ["a.jpg", "bé.jpg"]),
        ("['a.jpg', 'a.jpg', \"b's.jpg\"]", ["a.jpg", "b's.jpg"]),
        ("Smith, John.jpg, b.jpg", ["Smith, John.jpg", "b.jpg"]),
        ("real.jpg, edited.jpg", ["real.jpg, edited.jpg"]),
        (
            "https://s.invalid/w_1,h_1//a?v=1, http://s.invalid/b.jpg",
            ["https://s.invalid/w_1,h_1//a?v=1", "http://s.invalid/b.jpg"],
        ),
    ],
)
def test_a_cell_may_list_several_images(tmp_path, cell, images):
    touch(tmp_path / "real.jpg, edited.jpg")
    quoted = cell.replace('"', '""')
    assert sides(read(tmp_path, f'image,text\n"{quoted}",a')) == [(i, "a") for i in images]


def test_lists_of_images_and_captions_pair_each_with_each(tmp_path):
    expected = [("1.jpg", "a, b"), ("1.jpg", "c"), ("2.jpg", "a, b"), ("2.jpg", "c")]
    line = '{"file_names": ["1.jpg", "2.jpg"], "caption": ["a, b", "", "c"]}'
    assert sides(read(tmp_path, line, "p.jsonl")) == expected
    assert sides(read(tmp_path, "image\ttext\n1.jpg|2.jpg\t['a, b', 'c']")) == expected
    assert sides(read(tmp_path, "image,text\n1.jpg,[sic] 'a'")) == [("1.jpg", "[sic] 'a'")]
    with pytest.raises(HxmanError, match="over 10,000 pairs"):
        read(tmp_path, json.dumps({"image": ["1.jpg"] * 101, "text": ["a"] * 100}), "p.jsonl")


@pytest.mark.parametrize("content", ["file;sku\n1.jpg;7", "Photos,\n\nfile,sku\n1.jpg,7"])
def test_a_table_needs_no_texts_until_one_trains_on_it(tmp_path, content):
    assert read(tmp_path, content) == [Pair("1.jpg", "", (), {"sku": "7"})]
    with pytest.raises(HxmanError, match=r"has no texts.*--column text=NAME"):
        complete_rows(read_pairs(tmp_path / "pairs.csv"))
    with pytest.raises(HxmanError, match="no 'words' column"):
        Pairs.read(tmp_path / "pairs.csv", {"text": "words"})
    assert not tables.has_header("photo\n", Columns())


def test_exports_of_shops(tmp_path):
    woo = 'ID,Name,Description,Tags,Images\n1,Grey mug,A mug,,"1.jpg, 2.jpg"'
    fields = {"ID": "1", "Name": "Grey mug", "Tags": ""}
    assert read(tmp_path, woo) == [Pair(f"{n}.jpg", "A mug", (), fields) for n in (1, 2)]
    address = "https://shop.invalid/files/1.jpg?v=1"
    [row] = read(tmp_path, f"Title,Tags,Image Src\nGrey mug,kitchen,{address}")
    assert row == Pair(address, "Grey mug", (), {"Tags": "kitchen"})
    assert is_web_address(address)
    assert not is_web_address("C://photos/1.jpg")
    with pytest.raises(HxmanError, match="are web addresses"):
        complete_rows(read_pairs(tmp_path / "pairs.csv"))
    [row] = read(tmp_path, f"image_url,path,name,tags\n{address},1.jpg,Rex,dog")
    assert sides([row]) == [("1.jpg", "dog")]


def test_a_folder_with_metadata_is_a_data_set(tmp_path):
    for split in "test", "train":
        touch(tmp_path / split / "0.png")
    (tmp_path / "train/metadata.jsonl").write_text('{"file_name": "0.png", "text": ["a", "b"]}')
    (tmp_path / "test/metadata.csv").write_text("file_name,text,labels\n0.png,c,x")
    pairs = read_pairs(tmp_path)
    assert sides(pairs.rows) == [("test/0.png", "c"), ("train/0.png", "a"), ("train/0.png", "b")]
    assert pairs.rows[0].labels == ("x",)
    assert list(read_pairs(tmp_path / "test").image_paths().values()) == [tmp_path / "test/0.png"]


@pytest.mark.parametrize("metadata", ["camera,lens\nA,B", "file,lens\n0.png,B"])
def test_other_metadata_does_not_hide_captions_beside_images(tmp_path, metadata):
    touch(tmp_path / "0.png")
    (tmp_path / "0.txt").write_text("a dog")
    (tmp_path / "metadata.csv").write_text(metadata)
    assert sides(read_pairs(tmp_path).rows) == [("0.png", "a dog")]


def test_big_cells_and_wide_tables_are_read(tmp_path):
    [row] = read(tmp_path, f"image,text,notes\n1.jpg,a,{'x' * 100_000}")
    assert len(row.fields["notes"]) == 100_000
    with pytest.raises(HxmanError, match="at most 100,000 characters"):
        read(tmp_path, f"image,text\n1.jpg,{'x' * 200_000}")
    fields = {f"c{n}": str(n) for n in range(60_000)}
    row = {"image": "1.jpg", "text": "a"} | fields
    began = time.process_time()
    assert read(tmp_path, f"{','.join(row)}\n{','.join(row.values())}")[0].fields == fields
    assert read(tmp_path, json.dumps(row), "p.jsonl")[0].fields == fields
    assert time.process_time() - began < 10


def test_numbers_that_no_float_holds_stay_as_typed(tmp_path):
    huge = "9" * 5000
    numbers = f"[1e999, -1E999, 1e-999, {huge}, 12345678901234567891, 0e5, 2.0, -3, NaN]"
    [row] = read(tmp_path, f'{{"image": "1.jpg", "n": {numbers}}}', "p.jsonl")
    expected = ["1e999", "-1E999", "1e-999", huge, 12345678901234567891, 0.0, 2.0, -3, None]
    assert repr(row.fields["n"]) == repr(expected)


@pytest.mark.parametrize("depth", [21, 950, 100_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    def nested(depth):
        return f'{{"image": "1.jpg", "n": {"[" * depth}{"]" * depth}}}\n'

    with pytest.raises(HxmanError, match=r"Line 2 .* nested over 20 deep"):
        read(tmp_path, nested(20) + nested(depth), "p.jsonl")


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("big5", ["一個女孩在草地上放風箏", "兩隻貓坐在窗戶旁邊"]),
        ("cp1251", ["Девочка запускает змея на лугу", "Две кошки сидят возле окна"]),
        ("cp932", ["女の子が草原で凧を揚げている", "二匹の猫が窓のそばに座っている"]),
        ("cp949", ["소녀가 풀밭에서 연을 날린다", "고양이 두 마리가 창가에 앉아 있다"]),
        ("cp1250", ["Dziewczynka puszcza latawiec na łące", "Dwa koty śpią przy oknie"]),
        ("cp1252", ["a café"]),
        ("cp1252", ["Größe M für 5 €"]),
        ("cp1252", ["the dog’s “bed”"]),
        ("gbk", ["一只狗"]),
    ],
)
def test_older_encodings_are_read_and_named(tmp_path, caplog, encoding, texts):
    content = "image,text\n" + "".join(f"1.jpg,{text}\n" for text in texts)
    assert [row.text for row in read(tmp_path, content.encode(encoding))] == texts
    assert "if that is wrong, save it as UTF-8" in caplog.text


def test_coco_with_the_images_of_one_split(tmp_path, caplog):
    touch(tmp_path / "val2017/val.jpg")
    (tmp_path / "annotations").mkdir()
    for split in "train", "val":
        document = {
            "images": [{"id": 1, "file_name": f"{split}.jpg"}],
            "annotations": [{"image_id": 1, "caption": "a dog"}, {"image_id": 1, "caption": None}],
        }
        (tmp_path / f"annotations/captions_{split}2017.json").write_text(json.dumps(document))
    assert sides(read_pairs(tmp_path).rows) == [("val2017/val.jpg", t) for t in ("a dog", "")]
    assert "train2017/train.jpg, are missing" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_data_sets_read_the_same_in_any_encoding(tmp_path, encoding):
    text = "a café in São Paulo"
    for file, content, image in (
        ("f/captions.txt", f"image,caption\n1.jpg,{text}", "Images/1.jpg"),
        (
            "i/annotations_complete_eng/00/1.eng",
            f"<DESCRIPTION>{text}</DESCRIPTION>",
            "images/00/1.jpg",
        ),
    ):
        touch(tmp_path / file[0] / image)
        touch(tmp_path / file)
        (tmp_path / file).write_text(content, encoding)
        assert sides(read_pairs(tmp_path / file[0]).rows) == [(image, text)]
