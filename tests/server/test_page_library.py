"""Keeping a library in the page, in Chromium, at the size of a desktop and of a phone."""

import re
import shutil
import subprocess
import sys
import time
import zipfile
from types import SimpleNamespace

import httpx
import pytest
from films import scene, tune, write_sound, write_video
from playwright.sync_api import expect
from serving import served
from test_page_jobs import browser, opened  # noqa: F401
from tiny import write_picture, write_rows

import hxman

SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 720}},
    "phone": {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True},
}
PHOTOS = 200
CUES = "1\n00:00:01,000 --> 00:00:02,000\nfirst\n\n2\n00:00:05,000 --> 00:00:06,000\n{}\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory, backbone):
    """One server of two collections: a family's, which the tests put back in order, and a shop."""
    root = tmp_path_factory.mktemp("keeping")
    for n in range(PHOTOS):
        year = 2015 + n % 2
        folder = f"{year}/Choir" if n < 10 else "Home"
        write_picture(root / "photos" / folder / f"IMG_{year}0615_12{n // 60:02}{n % 60:02}.png", n)
    scene(500).save(root / "photos/large.jpg", quality=95)
    shutil.copy(root / "photos/large.jpg", root / "photos/copy.jpg")
    for name, codec in ("old.avi", "mpeg4"), ("camcorder.mts", "libx264"), ("hevc.mp4", "libx265"):
        write_video(root / "photos" / name, [(len(name), 2), (401, 8)], codec)
        (root / "photos" / name).with_suffix(".srt").write_text(CUES.format(codec))
    write_sound(root / "photos/memo.aiff", tune(9), "pcm_s16be")
    family = hxman.Collection(root / "family")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hxman.models.recognition.converted", lambda name: None)
        patch.setattr("hxman.ingest.stages.transcribe.TranscribeStage.run", lambda *_: None)
        family.add(root / "photos", backbone=backbone, with_=["videos", "speech"])
    rows = [("image", "text", "sku", "price", "colour")]
    for n in range(40):
        rows.append(
            (
                write_picture(root / f"shop/{n}.png", n),
                f"Mug {n}",
                f"M{n}",
                5 + n,
                ["Red", "Blue"][n % 2],
            )
        )
    table = write_rows(root / "shop.csv", rows)
    hxman.Collection(root / "store").add(table, backbone=backbone, columns={"key": "sku"})
    with served(root / "family", root / "store") as address:
        yield SimpleNamespace(root=root, address=address, family=family)


@pytest.fixture(params=SIZES)
def size(request):
    return SIZES[request.param]


@pytest.fixture
def page(browser, library, size):  # noqa: F811
    with opened(browser, f"{library.address}?collection=family", **size) as page:
        expect(page.locator(".tile").first).to_be_visible()
        yield page
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    family = library.family
    changed = [
        *family.ids(hidden=True),
        *family.ids(favourite=True),
        *family.ids(keywords=["Best"]),
    ]
    family.annotate(changed, hidden=False, favourite=False, remove_keywords=["Best"], taken="")


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    """Choose a filter in the panel, which a phone has too."""
    press(page, "Filters")
    page.locator("#filters").get_by_role("button", name=name).first.click()
    press(page, "Filters")


def test_marking_an_album_and_sharing_it(page, library, browser, size):  # noqa: F811
    for n in range(3):
        page.get_by_role("checkbox").nth(n).check()
    assert (
        min(page.locator(".chooser").first.bounding_box()[side] for side in ("width", "height"))
        >= 44
    )
    press(page, "Album or date…")
    page.get_by_label("Add to this album").fill("Best")
    page.get_by_label("The right date").fill("1987-08")
    press(page, "Save")
    choose(page, "Best")
    expect(page.locator(".list h3")).to_have_text(["August 1987"])

    page.locator(".tile").first.click()
    press(page, "Favourite")
    expect(page.locator("#viewer [aria-pressed=true]")).to_be_focused()
    press(page, "Hide")
    expect(page.get_by_role("button", name="Show again")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".tile")).to_have_count(2)
    assert library.family.count(hidden=True, favourite=True) == 1

    press(page, "Share")
    press(page, "Make a link")
    link = page.get_by_label("Link", exact=True).input_value()
    with opened(browser, link, **size) as guest:
        expect(guest.get_by_role("heading", name="Best")).to_be_visible()
        expect(guest.locator(".tile")).to_have_count(2)
        guest.locator(".tile").first.click()
        expect(guest.locator(".stage img")).to_have_js_property("naturalWidth", 40)
        guest.go_back()
        expect(guest.locator("#viewer")).to_be_hidden()
        press(page, "Withdraw")
        expect(page.get_by_label("Link", exact=True)).to_have_count(0)
        guest.reload()
        expect(guest.locator("#status")).to_contain_text("withdrawn")


def test_a_long_range_select_all_and_a_reload(page):
    page.get_by_role("checkbox").first.check()
    page.evaluate("scrollTo(0, 1e6)")
    page.get_by_label("Choose IMG_20150615_120000.png").click(modifiers=["Shift"])
    expect(page.locator("#selection")).to_contain_text(f"{PHOTOS} chosen")
    page.reload()
    press(page, "Select all")
    expect(page.locator("#selection")).to_contain_text(f"{PHOTOS + 6} chosen")
    press(page, "Hide")
    expect(page.locator(".status")).to_have_text("0 items")
    press(page, "Undo")
    expect(page.locator(".status")).to_have_text(f"{PHOTOS + 6} items")


def test_back_returns_to_the_item(page, library):
    heading = page.get_by_role("heading", name="June 2015")
    press(page, "2015", ".years")
    press(page, "—", ".years")
    expect(heading).not_to_be_in_viewport()
    page.go_back()
    expect(heading).to_be_in_viewport()
    expect(page.get_by_role("searchbox")).to_be_in_viewport()

    choose(page, "Home")
    expect(page.locator(".status")).to_have_text(f"{PHOTOS - 10} items")
    library.family.annotate(library.family.ids(since="2016")[:60], hidden=True)
    page.go_back()
    expect(page.locator(".status")).to_have_text(f"{PHOTOS + 6 - 60} items")
    expect(page.get_by_alt_text("IMG_20150615_120318.png")).to_be_in_viewport()


def test_everything_plays_from_its_moment_and_seeks(page, library):
    media = page.locator(".stage :is(video, audio)")

    def wait_until_between(first, last):
        for _ in range(600):
            if first <= media.evaluate("(m) => (m.readyState > 2 ? m.currentTime : -1)") < last:
                return
            page.wait_for_timeout(50)
        pytest.fail(f"it does not play between {first} and {last}")

    for codec in "mpeg4", "libx264", "libx265":
        page.goto(f"?collection=family&q={codec}&find=videos")
        page.locator(".tile").first.click()
        wait_until_between(5, 10)
        expect(media).to_have_js_property("videoWidth", 176)
        page.locator(".transcript").get_by_role("button", name="first").click()
        wait_until_between(1, 4)
    page.keyboard.press("Space")
    expect(media).to_have_js_property("paused", True)
    page.goto(re.sub(r"at=\d+", "at=2", page.url))
    wait_until_between(5, 10)

    page.goto("?collection=family&find=recordings")
    page.locator(".tile").first.click()
    wait_until_between(0.1, 9)
    page.locator("#previous").evaluate("(button) => (button.hidden = false)")
    play, step = media.bounding_box(), page.locator("#previous").bounding_box()
    assert step["y"] + step["height"] <= play["y"] or step["x"] + step["width"] <= play["x"]


def test_zoom_and_a_server_that_does_not_answer(page):
    page.locator(".tile").first.click()
    picture = page.locator(".stage img")
    width = picture.bounding_box()["width"]
    press(page, "Zoom")
    assert picture.bounding_box()["width"] > 2 * width
    for refuse, told in (
        (lambda route: route.abort(), "does not answer"),
        (lambda route: route.fulfill(status=401), "no longer signed in"),
    ):
        page.route(re.compile("size=large"), refuse)
        press(page, "Next")
        expect(page.locator(".stage .notice")).to_contain_text(told)
    assert picture.bounding_box()["width"] == width


def test_reviewing_duplicates(page, library):
    library.family.annotate([library.root / "photos/copy.jpg"], add_keywords=["Best"])
    press(page, "Duplicates")
    group = page.locator("#sheet li", has_text="large.jpg")
    group.locator("label", has_text="large.jpg").click(timeout=180_000)  # Kernels may compile.
    group.get_by_role("button", name="Hide the others").click()
    expect(group).to_have_count(0)
    assert [item.path[-8:] for item in library.family.items(hidden=True)] == ["copy.jpg"]
    assert [item.path[-9:] for item in library.family.items(keywords=["Best"])] == ["large.jpg"]


def test_filters_that_fit(page):
    panel = page.locator("#filters")
    press(page, "Filters")
    panel.get_by_role("button", name="Folders in 2015").click()
    panel.get_by_role("button", name="Choir").click()
    expect(page.locator(".status")).to_have_text("5 items")
    panel.get_by_label("Taken until").fill("2015-12-31")
    expect(page.locator(".chip")).to_have_text(["Folder2015/Choir✕", "Taken until2015-12-31✕"])
    press(page, "Filters")
    page.locator(".chip").first.dblclick(delay=50)
    expect(page.locator(".notice")).to_have_text("Left out for having no date: 6 items.")
    page.locator(".chip").press("Enter")
    expect(page.get_by_role("button", name="Filters")).to_be_focused()
    page.get_by_role("link", name="Videos").press("Enter")
    expect(page.locator(".status")).to_have_text("3 videos")
    expect(page.get_by_role("link", name="Videos")).to_be_focused()

    page.goto("?collection=store")
    expect(page.locator(".tile", has_text="Mug 39").locator(".caption")).to_have_css("opacity", "1")
    expect(page.locator(".tile", has_text="Mug 39").locator("b")).to_have_text("44")
    expect(page.locator("#kinds a")).to_have_count(0)
    press(page, "Filters")
    panel.get_by_role("button", name="Red").press("Enter")
    expect(panel.get_by_role("button", name="Red", pressed=True)).to_be_focused()
    panel.get_by_label("price up to").fill("10")
    page.keyboard.press("Enter")
    expect(page.locator(".status")).to_have_text("3 images")


def test_sources_and_a_drive_that_is_away(browser, collection, photos, tmp_path, size):  # noqa: F811
    (empty := tmp_path / "empty").mkdir()
    more = write_picture(tmp_path / "more/a.png", 9).parent
    (more / "broken.png").write_text("no picture")
    with served(collection.location) as address, opened(browser, address, **size) as page:
        press(page, "Add a folder")
        page.get_by_label("Videos too").check()
        for folder in empty, more:
            page.get_by_label("The folder’s path").fill(str(folder))
            press(page, "Index it")
            if folder == empty:
                expect(page.locator("#sheet").get_by_role("alert")).to_be_visible()
                expect(page.get_by_label("The folder’s path")).to_have_value(str(empty))
                assert "videos" not in collection.info()["with"]
        expect(page.locator(".tile")).to_have_count(7)
        press(page, "Sources")
        row = page.locator("#sheet .rows > li", has_text=str(more))
        expect(row).to_contain_text(re.compile("1 item.*1 file not indexed"))
        write_picture(more / "b.png", 10)
        row.get_by_role("button", name="Look again").click()
        expect(row).to_contain_text("2 items")
        press(page, "Add a folder", "#sheet")
        expect(page.get_by_label("Videos too")).to_be_checked()
        press(page, "Close", "#sheet")

        page.reload()
        for name in "0.png", "a.png":
            page.get_by_label(f"Choose {name}").check()
        photos.rename(tmp_path / "away")
        with page.expect_download() as saved:
            page.get_by_role("link", name="Download").click()
        expect(page.locator("#toast")).to_contain_text("1 of 2 could not be downloaded")
        assert "a.png" in zipfile.ZipFile(saved.value.path()).namelist()
        expect(page.locator(".offline")).to_have_count(6)
        (tmp_path / "away").rename(photos)
        expect(page.locator(".offline")).to_have_count(0)

        page.on("dialog", lambda question: question.accept())
        press(page, "Sources")
        row.get_by_role("button", name="Remove").click()
        expect(page.locator(".tile")).to_have_count(6)


def test_signing_in_plays_and_signing_out_ends_it(browser, library, size):  # noqa: F811
    with served(library.root / "family", flags=["--token=secret"]) as address:
        assert "TOKEN" not in address
        with opened(browser, f"{address}docs?token=secret", **size) as page:
            expect(page.get_by_role("heading", name="GET /api/search", exact=True)).to_be_visible()
            assert page.evaluate("document.body.scrollHeight") < 10_000
            page.goto(f"{address}?find=videos")
            page.locator(".tile").first.click()
            expect(page.locator("video")).to_have_js_property("videoWidth", 176)
            expect(page.get_by_role("button", name="Hide")).to_have_count(0)
            page.keyboard.press("Escape")
            press(page, "Sign out")
            expect(page.get_by_label("This server’s token")).to_be_visible()


@pytest.mark.parametrize("how", ["interrupted", "stopped"])
def test_a_server_goes_on_with_what_was_interrupted_and_not_stopped(collection, tmp_path, how):
    for n in range(45):
        write_picture(tmp_path / f"new/{n}.png", 100 + n)
    ending = "os._exit(0)" if how == "interrupted" else "jobs.cancel()"
    script = f"""
import os, sys, time, hxman
from hxman.ingest.sync.waiting import Pace
jobs = hxman.Collection(sys.argv[1]).background
Pace.advance = lambda *_: {ending}
jobs.add_folder(sys.argv[2])
while jobs.activity().adding:
    time.sleep(0.05)
"""
    subprocess.run(
        [sys.executable, "-c", script, collection.location, tmp_path / "new"], check=True
    )
    assert [(s.items, s.unfinished) for s in collection.sources()] == [(6, False), (32, True)]
    with served(collection.location) as address:
        client = httpx.Client(base_url=address, timeout=60, trust_env=False)
        while client.get("api/collections").json()[0]["activity"]["adding"]:
            time.sleep(0.1)
    expected = (45, False) if how == "interrupted" else (32, True)
    assert (collection.sources()[1].items, collection.sources()[1].unfinished) == expected
