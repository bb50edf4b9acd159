import pytest

from hxman import HxmanError
from hxman.core.items import Rules
from hxman.sources.listing import list_source
from hxman.sources.pairs import Pair, Pairs

CLEAN = 'image,text,labels,sku\na/1.jpg,"a café, at night",city|night,007\n2.jpg,a dog,,8\n'
ROWS = [
    Pair("a/1.jpg", "a café, at night", ("city", "night"), {"sku": "007"}),
    Pair("2.jpg", "a dog", (), {"sku": "8"}),
]
TABS = "image\ttext\tlabels\tsku\na/1.jpg\ta café, at night\tcity|night\t007\n2.jpg\ta dog\t\t8"


def read(tmp_path, content, name="pairs.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Pairs.read(tmp_path / name).rows


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("cp1252"),
        TABS.encode("utf-16"),
        TABS.replace("\t", ";"),
        "Our catalogue,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("image,text,labels", " Image , TEXT ,Labels"),
        CLEAN.replace("a/1", ".\\a\\1").replace("city|night", "Night | city|"),
        CLEAN.replace("\n", ",\n"),
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_chinese_saved_by_a_spreadsheet(tmp_path):
    content = "image,text\n1.jpg,狗在雪地上玩耍。\n2.jpg,一只猫坐在窗台上。\n".encode("gbk")
    assert [row.text for row in read(tmp_path, content)] == [
        "狗在雪地上玩耍。",
        "一只猫坐在窗台上。",
    ]


@pytest.mark.parametrize("text", ["Mië Sîdô", "获炒缎蝗", "👨‍💻 ✅", "plain"])
def test_utf_8_is_never_taken_for_something_else(tmp_path, caplog, text):
    [row] = read(tmp_path, f'{{"image":"a.jpg","text":"{text}"}}', "p.jsonl")
    assert (row.text, caplog.messages) == (text, [])


def test_quotes_typed_between_tabs_and_two_spellings_of_one_path(tmp_path):
    rows = read(tmp_path, f'image\ttext\n1.jpg\t"Stop" sign\n{tmp_path}/1.jpg\ta 5" nail\n')
    assert [(row.image, row.text) for row in rows] == [
        ("1.jpg", "Stop sign"),
        ("1.jpg", 'a 5" nail'),
    ]


def test_json_lines_keep_their_types(tmp_path):
    content = '\n{"Image": "1.jpg", "text": "a\u2028b", "labels": ["B", 3], "price": 9.5}\n'
    assert read(tmp_path, content, "p.jsonl") == [
        Pair("1.jpg", "a\u2028b", ("3", "b"), {"price": 9.5})
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "thing,text\n1.jpg,a", "no 'image' column"),
        ("p.csv", "", "no 'image' or 'text' column"),
        ("p.csv", "image,text,Text\n", "two columns named 'text'"),
        ("p.csv", "image,text\n\n1.jpg,a dog, asleep", "Line 3 .* more cells"),
        ("p.csv", 'image,text\n1.jpg,"a dog\n2.jpg,a cat\n', "Line 2 .* double quotes"),
        ("p.tsv", 'image\ttext\n1.jpg\t"a dog\n2.jpg\ta cat\n', "Line 2 .* double quotes"),
        ("p.csv", bytes(range(256)) * 4, "not readable text"),
        ("p.jsonl", '{"image": "1.jpg", "text": "a"}\n[', "Line 2 .* not a JSON object"),
        ("p.jsonl", '{"text": "a"}', "has no 'image'"),
        ("p.jsonl", '{"image": "1.jpg", "text": [["a"], "b"]}', "one plain text"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(HxmanError, match=message):
        read(tmp_path, content, name)


def test_a_folder_lists_images_in_any_case_and_nothing_hidden(tmp_path):
    for name in "b.JPG", "a/c.png", "._b.JPG", ".git/d.png", "notes.doc":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [entry.path for entry in list_source(tmp_path, Rules()).entries] == ["b.JPG", "a/c.png"]


def test_a_caption_that_is_padded_with_nul(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "a.txt").write_text("a café at night\0\na dog on a beach\n", encoding="utf-8")
    image = list_source(tmp_path, Rules()).entries[0]
    assert image.captions == ("a café at night", "a dog on a beach")


def test_a_txt_file_is_lines_unless_it_has_the_header_of_pairs(tmp_path):
    file = tmp_path / "t.txt"
    file.write_text("one, two\n\n  text, image \n")
    assert [entry.text for entry in list_source(file, Rules()).entries] == [
        "one, two",
        "text, image",
    ]
    file.write_text(TABS, encoding="utf-8")
    assert [e.kind for e in list_source(file, Rules()).entries] == [
        "image",
        "image",
        "text",
        "text",
    ]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("File Name,caption,labels", None),
        ("图片,描述,labels", None),
        ("Bild,Worte,Art", {"image": "bild", "text": "WORTE", "labels": "Art"}),
    ],
)
def test_usual_and_chosen_column_names(tmp_path, header, columns):
    (tmp_path / "p.csv").write_text(CLEAN.replace("image,text,labels", header), encoding="utf-8")
    assert Pairs.read(tmp_path / "p.csv", columns).rows == ROWS


def test_the_exact_name_wins_and_two_usual_ones_are_ambiguous(tmp_path):
    [row] = read(tmp_path, "image,title,text\n1.jpg,Rex,a dog")
    assert (row.text, row.fields) == ("a dog", {"title": "Rex"})
    with pytest.raises(HxmanError, match=r"both 'title' and 'caption' .* --column text=NAME"):
        read(tmp_path, "image,title,caption\n1.jpg,Rex,a dog")
