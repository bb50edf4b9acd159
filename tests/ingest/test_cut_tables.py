"""A table that is cut off or still growing is not applied, and one that was edited is."""

import threading
import time
import tracemalloc

import pytest
from asking import counts

from hxman import Collection, HxmanError
from hxman.sources.pairs import Pairs

pytestmark = [pytest.mark.each_store, pytest.mark.usefixtures("empty_cache")]

HEADER = "image,sku,text,price\n"
ROWS = [f"{n % 6}.png,S{n:02},mug number {n},{n + 200}.50\n" for n in range(12)]
WHOLE = HEADER + "".join(ROWS)


@pytest.fixture(autouse=True)
def _no_wait_for_quiet(monkeypatch):
    monkeypatch.setattr("hxman.ingest.sync.cut_tables.QUIET_SECONDS", 0)


@pytest.fixture
def table(photos):
    (photos / "p.csv").write_text(WHOLE)
    return photos / "p.csv"


@pytest.fixture
def shop(tmp_path, place, backbone, table):
    shop = Collection(place(tmp_path / "shop"))
    shop.add(table, columns={"key": "sku"}, backbone=backbone)
    return shop


def prices(shop):
    return {hit.key: hit.fields["price"] for hit in shop.search("red", k=99)}


@pytest.mark.parametrize("row", [8, 11])
def test_no_cut_within_a_row_is_applied(shop, table, row):
    before, start = prices(shop), WHOLE.index(ROWS[row])
    for length in range(1, len(ROWS[row]) - 1, 2):
        table.write_text(WHOLE[: start + length])
        assert shop.add().stale == [str(table)], WHOLE[start : start + length]
    assert prices(shop) == before


def test_a_new_export_that_is_cut_is_not_applied_until_the_user_vouches(shop, table, caplog):
    before = prices(shop)
    table.write_text(HEADER + "".join(ROWS[:8]) + "2.png,S08,mug number 8,9")
    assert (shop.add().stale, prices(shop)) == ([str(table)], before)
    assert "seems to be cut off in its last line" in caplog.text
    assert (shop.add(prune=True).removed, prices(shop)["S08"]) == (3, "9")


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (WHOLE.rstrip(), (0, 0, 0)),
        (WHOLE + "0.png,S99,a new one,7", (1, 0, 0)),
        (HEADER + "".join(ROWS[:9]).rstrip(), (0, 0, 3)),
        (WHOLE.replace("211.50\n", "911.50"), (0, 1, 0)),
        (WHOLE.replace("211.50\n", "2\n"), (0, 1, 0)),
    ],
)
def test_an_edit_is_applied_with_or_without_a_last_line_break(shop, table, text, changes):
    table.write_text(text)
    report = shop.add()
    assert (report.stale, (report.added, report.updated, report.removed)) == ([], changes)


def test_a_program_that_never_ends_its_last_line_may_change_any_row(shop, table):
    table.write_text(WHOLE.rstrip())
    shop.add()
    table.write_text(HEADER + "".join(ROWS[3:]) + "0.png,S99,a new one,7")
    assert (shop.add().stale, len(prices(shop))) == ([], 10)


def test_a_cut_file_is_not_even_applied_the_first_time(tmp_path, table, backbone):
    table.write_text(WHOLE[: WHOLE.index("ber 9")])
    shop = Collection(tmp_path / "new")
    assert (shop.add(table, backbone=backbone).stale, counts(shop)) == ([str(table)], (0, 0))


@pytest.mark.parametrize("name", ["metadata.csv", "lines.txt"])
def test_a_folders_table_and_a_list_of_texts_are_judged_too(tmp_path, photos, backbone, name):
    lines = [f"{n}.png,mug number {n},{n + 200}.50\n" for n in range(6)]
    whole = ("file_name,text,price\n" if name == "metadata.csv" else "") + "".join(lines)
    (photos / name).write_text(whole)
    shop = Collection(tmp_path / "new")
    shop.add(photos if name == "metadata.csv" else photos / name, backbone=backbone)
    before = shop.search("red", k=99, find="texts")
    (photos / name).write_text(whole[: whole.index("04.50")])
    assert shop.add().stale
    assert shop.search("red", k=99, find="texts") == before


def test_a_table_that_is_still_growing_is_left_for_later(shop, table, monkeypatch, caplog):
    monkeypatch.setattr("hxman.ingest.sync.cut_tables.QUIET_SECONDS", 5)
    sleep = time.sleep

    def export_goes_on(seconds):
        if seconds < 2 or threading.current_thread() is not threading.main_thread():
            return sleep(seconds)
        return table.write_text(WHOLE)

    table.write_text(HEADER + "".join(ROWS[:9]))
    monkeypatch.setattr(time, "sleep", export_goes_on)
    assert (shop.add().stale, len(prices(shop))) == ([str(table)], 12)
    assert "still being written" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.csv", "image,note\na.png,{}\n", "'note' on line 2 .* over 100 kB"),
        ("p.jsonl", '{{"image": "a.png", "note": ["{}"]}}\n', "'note' on line 1 .* over 100 kB"),
    ],
)
def test_a_rows_fields_have_the_limit_of_a_write(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text.format("x" * 100_001))
    with pytest.raises(HxmanError, match=cause):
        Pairs.read(tmp_path / name)


def test_a_huge_cell_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "p.csv").write_text(f"image,note\na.png,{'x' * 25_000_000}\n")
    tracemalloc.start()
    try:
        with pytest.raises(HxmanError, match=r"Line 2 .* is over 5 MB"):
            Pairs.read(tmp_path / "p.csv")
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("rows", [0, 1])
def test_a_table_that_has_lost_all_or_nearly_all_its_rows_is_stale(shop, table, rows):
    table.write_text(HEADER + "".join(ROWS[:rows]))
    assert (shop.add().stale, len(prices(shop))) == ([str(table)], 12)


def test_pruning_one_table_does_not_vouch_for_another(shop, table):
    sale = table.with_name("sale.csv")
    sale.write_text(HEADER + "0.png,S00,on sale,1\n1.png,X1,other,1\n")
    shop.add(sale, columns={"key": "sku"})
    table.write_text(WHOLE[: WHOLE.index("08.50")])
    sale.write_text(HEADER + "1.png,X1,other,1\n")
    shop.add(sale, prune=True)
    assert (prices(shop)["S08"], len(prices(shop))) == ("208.50", 12)
    table.write_text(WHOLE)
    shop.add()
    assert prices(shop)["S00"] == "200.50"
