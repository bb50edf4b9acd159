import json
import subprocess
import sys

import pytest
from receipts import index_receipt
from tiny import write_picture, write_rows

import hxman
from hxman.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command here, and return its exit status, output and error output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HXMAN_COLLECTION", "c.hx")

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["hxman", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def modules_after(*arguments):
    """The top-level modules that the command has imported, in a new process, when it succeeds."""
    script = (
        "import atexit, sys; from hxman.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, check=True
    )
    return set(done.stdout.decode().splitlines()[-1].split())


def test_the_main_job(run, pairs, backbone):
    settings = ["--set", "width=16", "--set", "epochs=4", "--set", "learning_rate=0.02"]
    status, out, err = run(
        "train", pairs, "--out", "m", "--bits", 16, "--backbone", backbone, *settings
    )
    assert status == 0
    assert "hamming  untrained" in out
    assert "own partner first" in out
    assert "Epoch 4 of 4" in err

    assert "45 images and 90 texts" in run("index", pairs, "--model", "m")[1]
    facts = json.loads(run("info", "--json")[1])
    assert [facts[key] for key in ("images", "texts", "bits", "model")] == [45, 90, 16, "hxman"]

    [image] = json.loads(run("search", "a", "red", "square", "-k", 1, "--json")[1])
    members = ["id", "path", "score", "distance", "fields", "kind", "matched", "title", "labels"]
    assert list(image) == members
    [text] = json.loads(run("search", "--image", image["path"], "-k", 1, "--json")[1])
    assert list(text) == [
        "id",
        "text",
        "score",
        "distance",
        "fields",
        "kind",
        "image",
        "title",
        "labels",
    ]
    assert "red" in text["text"]
    assert (
        f"{image['path']}  sku={image['fields']['sku']}"
        in run("search", "a red square", "-k", 1)[1]
    )

    scores = json.loads(run("evaluate", pairs, "--model", "m", "--json")[1])
    assert f"{scores['text_to_image']['map']:.3f}" in run("evaluate", pairs, "--model", "m")[1]
    assert "90 rows" in run("encode", pairs, "--out", "codes.npz", "--model", "m")[1]


def test_captions_stay_text(run, tmp_path, backbone):
    write_rows(tmp_path / "p.csv", [("image", "text"), ("", "[bold]red\x1b[2J\n[/x]" + " a" * 60)])
    run("index", "p.csv", "--backbone", backbone)
    assert "[bold]red [2J [/x]" in run("search", "red", "--find", "texts")[1]


@pytest.mark.parametrize(
    "arguments",
    [
        ["search", ""],
        ["info"],
        ["index"],
        ["index", "absent"],
        ["train", "absent.csv", "--out", "m"],
    ],
)
def test_a_mistake_gets_one_sentence(run, arguments):
    status, out, _ = run(*arguments)
    assert (status[:7], status.count("\n"), status.count("; "), out) == ("Error: ", 0, 1, "")


@pytest.mark.parametrize("trained", [False, True])
def test_a_text_search_imports_no_torch(run, pairs, backbone, model, trained):
    run("index", pairs, *(["--model", model] if trained else ["--backbone", backbone]))
    modules = modules_after("search", "red")
    assert "onnxruntime" in modules
    assert not modules & {"torch", "transformers", "huggingface_hub", "onnx", "numba"}


def test_an_interruption_says_how_to_go_on(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("hxman.collection.Collection.add", interrupted)
    status, _, err = run("index")
    assert (status, "repeat the command" in err) == (130, True)


def test_help_imports_nothing_heavy():
    assert not modules_after("--help") & {"numpy", "numba", "torch", "PIL"}


def test_bench_on_wiki(run, data):
    options = [
        "--methods",
        "scm,stmh",
        "--bits",
        "64",
        "--seeds",
        "0",
        "--no-tune",
        "--database-codes",
        "learned",
    ]
    status, out, _ = run("bench", data / "wiki", "--out", "o", *options)
    scm, stmh = (line.split() for line in out.splitlines()[1:3])
    assert (status, scm) == (0, ["scm", "single", "64", "0.244", "0.248"])
    assert (stmh[1], float(stmh[4]) > 0.5) == ("learned", True)


def test_mixed_and_filtered_searches_for_pipes(run, photos, backbone):
    odd = write_picture(photos / "trip" / "line\nbreak.png", 7)
    run("index", photos, "--backbone", backbone, "--exclude", "5.*")
    mixed = ["--add", f"9:{photos / '2.png'}", "--subtract", "0.1:red", "-k", 1]
    assert run("search", *mixed, "--paths")[1] == f"{photos / '2.png'}\n"
    assert run("search", "red", "--folder", "trip", "-0")[1] == f"{odd}\0"
    assert run("search", "red", "--min-score", 1)[1:] == ("", "Nothing scores 1 or more.\n")


def test_what_was_understood_and_that_nothing_fits_go_to_standard_error(
    run, tmp_path, backbone, monkeypatch
):
    for number, year in enumerate([2021, 2022]):
        write_picture(tmp_path / f"dated/IMG_{year}0115_120000.png", number)
    run("index", "dated", "--backbone", backbone)
    _, out, err = run("search", "red 2021", "--json")
    assert len(json.loads(out)) == 1
    assert err.startswith('Understood "2021" (date: 2021).\n')
    assert "Understood" not in run("search", "red 2021", "--no-parse")[2]

    status, out, err = run("search", "red 1999")
    assert (status, out) == (0, "")
    assert err.endswith("Nothing fits.\nTo search for the words as they stand, add --no-parse.\n")
    assert run("search", "red", "--offset", 2)[1:] == ("", "")

    # A random backbone's scores have no scale by which a hit could be weak.
    results = hxman.Collection("c.hx").search("red")
    monkeypatch.setattr(hxman.CollectionReader, "search", lambda *_, **__: results)
    for strong, said in (0, "Nothing fits; these are only weak matches.\n"), (1, ""), (None, ""):
        results.strong = strong
        assert run("search", "red")[2] == said


def test_a_near_number_is_marked_as_near(run, tmp_path, backbone):
    index_receipt(tmp_path / "c.hx", backbone, "Invoice 2313121")
    assert "near" not in run("search", "2313121")[1].split()
    assert "near" in run("search", "2313127")[1].split()
    [hit] = json.loads(run("search", "2313127", "--json")[1])
    assert hit["near"]


def test_upkeep(run, tmp_path, photos, backbone):
    (photos / "bad.jpg").write_text("text")
    (photos / "copy.png").write_bytes((photos / "1.png").read_bytes())
    run("index", photos, "--backbone", backbone)
    assert f"{photos / 'bad.jpg'}: not an image" in run("info")[1]
    assert run("duplicates", "--distance", 0)[1] == f"{photos / '1.png'}\n{photos / 'copy.png'}\n\n"
    assert run("relocate", photos, photos.rename(tmp_path / "new"))[0] == 0
    assert run("check")[:2] == (0, "No damage found.\n")
    assert "7 items" in run("export", "--out", "codes.npz")[1]


def test_the_shell_is_told_what_completes_a_word(run, monkeypatch):
    asked = {"_HXMAN_COMPLETE": "complete_bash", "COMP_WORDS": "hxman dup", "COMP_CWORD": "1"}
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert run()[1] == "duplicates\n"


def test_what_is_left_out_and_what_matched_are_told(run, tmp_path, photos, backbone):
    (photos / "film.mp4").touch()
    rows = [("image", "text", "price"), *((f"photos/{n}.png", "red", f"{n},5") for n in range(3))]
    out = run("index", photos, write_rows(tmp_path / "p.csv", rows), "--backbone", backbone)[1]
    assert "videos: 1" in out
    assert "videos: 1" in run("info")[1]
    out = run("search", "red", "--where", "price>2", "--group-by", "price")[1]
    assert out.splitlines()[1].split()[2:] == [f"{photos}/2.png", "price=2,5", "(caption:", "red)"]
    assert "caption" not in run("search", "red", "--no-words")[1]
    assert "given twice" in run("search", "red", "--field", "a=1", "--field", "a=2")[0]
    table = write_rows(tmp_path / "q.csv", [("image", "text"), ("https://shop.invalid/a.jpg", "a")])
    assert run("index", table)[0].startswith(f"Error: No image of {table} could be read")


def test_the_commands_of_a_storefront(run, tmp_path, photos, backbone):
    rows = [("image", "text", "sku", "price", "cost")]
    rows += [(photos / f"{n}.png", "red mug" if n else "kettle", f"P{n}", n, 1) for n in range(5)]
    write_rows(tmp_path / "shop.csv", rows)
    run("index", "shop.csv", "--column=key=sku", "--backbone", backbone)

    def answer(*arguments):
        status, out, err = run(*arguments)
        assert status == 0, err
        return out

    answer("settings", "--public=price", "--synonyms", "mug, cup", "--boost=price=1:-100")
    assert json.loads(answer("settings", "--json"))["boosts"] == {"price=1": -100}
    page = json.loads(answer("search", "cup", "--sort=-price", "--facets=cost", "-k2", "--json"))
    assert [hit["key"] for hit in page["hits"]] == ["P4", "P3"]
    assert (page["total"], page["facets"]) == (4, {"cost": {"1": 4}})
    assert len(json.loads(answer("search", "--similar=P1", "--json"))) == 4
    assert "kettle" in answer("suggest", "ket")

    token = answer("token", "--where=price>2", "--expires-in=1h").strip()
    assert hxman.Collection("c.hx").for_visitor(token).count() == 2
    write_rows(tmp_path / "clicks.csv", [("query", "sku"), *[("mug", "P3")] * 9])
    assert "Learned the clicks of 1 quer" in answer("train", "clicks.csv")
    assert json.loads(answer("search", "mugs", "--json"))[0]["key"] == "P3"
    assert answer("delete", "--where=price<2 OR price>3") == "Deleted 3 items.\n"
    assert answer("search", "--count") == "2\n"


def test_annotating_sharing_and_sidecars(run, photos, backbone, tmp_path):
    run("index", photos, "--backbone", backbone)
    marks = "--add-keyword", "Regatta", "--favourite", "--taken", "1987-08"
    assert run("annotate", photos / "0.png", photos / "1.png", *marks)[0] == 0
    assert run("annotate", photos / "1.png", "--hidden")[0] == 0
    assert "absent.png is not in" in run("annotate", photos / "absent.png", "--favourite")[0]

    token = run("share", "Boats", "--keyword", "regatta")[1].strip().removeprefix("shared.html#")
    collection = hxman.Collection()
    assert len(collection.for_visitor(token).ids()) == 1
    [share] = collection.shares()
    assert share.id in run("share")[1]
    run("share", "--withdraw", share.id)
    with pytest.raises(hxman.HxmanError, match="withdrawn"):
        collection.for_visitor(token)

    assert run("sidecars", tmp_path / "out")[1] == "Wrote 2 sidecars.\n"
    assert "Regatta" in next((tmp_path / "out").rglob("0.png.xmp")).read_text()
