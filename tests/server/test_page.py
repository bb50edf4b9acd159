"""The page, in real Chromium, against the real server."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import served
from tiny import write_pairs, write_picture, write_rows

import hxman

MARKUP = '<img src=x onerror="document.title=1"><b>red</b> 红色'
HAND_OVER = """([how, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "a.png", {type: "image/png"}));
    dispatchEvent(how === "drop"
        ? new DragEvent(how, {dataTransfer: data})
        : new ClipboardEvent(how, {clipboardData: data}));
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def address(browser, root, backbone, model):
    odd = write_picture(root / "<i>odd.png", 99).name
    sources = (
        write_pairs(root, range(60)),
        write_rows(root / "odd.csv", [("image", "text"), (odd, MARKUP), ("lost.png", "")]),
    )
    hxman.Collection(root / "trained").add(*sources, model=model)
    hxman.Collection(root / "plain").add(*sources, backbone=backbone)
    with served(root / "trained", root / "plain") as address:
        yield address


@pytest.fixture
def page(browser, address):
    """It fails the test on a script error, a policy violation or a request to another host."""
    page, faults = browser.new_page(base_url=address, locale="en-GB"), []
    page.on("pageerror", faults.append)
    page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.goto("?collection=trained")
    expect(page.locator(".tile").first).to_be_visible()
    yield page
    page.close()
    assert not faults


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".status").first).to_contain_text("ms" if text.isascii() else "毫秒")


def test_text_to_images_with_scrolling_a_full_view_and_back(page):
    search(page, "a blue square")
    expect(page.locator(".status")).to_contain_text("Searched 61 images")
    expect(page.locator(".tile img").first).to_have_attribute("alt", re.compile("blue"))
    page.locator(".tile").nth(47).scroll_into_view_if_needed()
    expect(page.locator(".tile")).to_have_count(61)

    page.locator(".tile").first.click()
    viewer = page.get_by_role("dialog")
    expect(viewer.locator(".bits > span")).to_have_count(16)
    expect(viewer.locator(".words mark")).to_have_text(["a", "blue", "square"])
    expect(viewer.locator(".heat canvas")).to_be_visible()
    page.reload()
    viewer.get_by_role("link", name="More like this").click()
    expect(page.locator("#chip")).to_be_visible()
    page.go_back()
    expect(viewer).to_contain_text("Captions")
    page.go_back()
    expect(viewer).to_be_hidden()
    expect(page.get_by_role("searchbox")).to_have_value("a blue square")


@pytest.mark.parametrize("ending", ["continue_", "abort"])
def test_back_before_the_server_answers(page, ending):
    search(page, "a blue square")
    page.locator(".tile").first.click()
    held = []
    page.route("**/api/collections?*", lambda route: held.append(route))
    page.get_by_role("link", name="More like this").click()
    expect(page.locator("#chip")).to_be_visible()
    page.go_back()
    expect(page.locator("#chip")).to_be_hidden()
    expect(page.locator("[name=q]")).to_have_value("a blue square")

    getattr(held[0], ending)()
    page.wait_for_timeout(500)  # The late answer must change nothing, so no event marks its end.
    expect(page.get_by_role("dialog")).to_contain_text("Captions")
    expect(page.locator(".status")).to_contain_text("Searched 61 images")


@pytest.mark.parametrize("how", ["choose", "drop", "paste"])
def test_image_to_texts(page, root, how):
    picture = root / "images/1.png"
    if how == "choose":
        with page.expect_file_chooser() as chooser:
            page.get_by_label("Search with a picture").click()
        chooser.value.set_files(picture)
    else:
        page.evaluate(HAND_OVER, [how, list(picture.read_bytes())])
    expect(page.locator(".row").first).to_contain_text("green")
    expect(page.locator(".row").first).to_contain_text("Right")
    page.reload()
    expect(page.locator(".row").first).to_contain_text("green")


def test_collections_side_by_side(page):
    page.get_by_role("link", name="Side by side").click()
    expect(page.locator(".column h2")).to_contain_text(["trained", "plain"])
    search(page, "a red square 3")
    first, second = (page.locator(".column").nth(n) for n in (0, 1))
    expect(first.locator(".verdict").first).to_contain_text("Right")
    expect(second.locator(".wrong").first).to_be_attached()
    assert first.bounding_box()["y"] == second.bounding_box()["y"]


def test_chinese_and_markup_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_label("切换到中文").click()
    search(page, MARKUP)
    page.get_by_role("link", name="文本").click()
    row = page.locator(".row", has_text="红色")
    expect(row.locator(".text")).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    row.click()
    expect(page.get_by_role("dialog").locator("h2")).to_have_text(MARKUP)
    expect(page).to_have_title(f"{MARKUP} · hxman")
    expect(page.locator("b, img[src=x]")).to_have_count(0)


def test_the_keyboard_alone(page):
    page.keyboard.press("/")
    page.keyboard.type("red\n")
    expect(page.locator(".status")).to_contain_text("Searched")
    tiles = page.locator(".tile")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Close").first).to_be_focused()
    title = page.locator("#viewer h2").inner_text()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer h2")).not_to_have_text(title)
    page.keyboard.press("Escape")
    expect(tiles.nth(2)).to_be_focused()


def test_filters_skipped_files_and_failures(page):
    page.get_by_role("button", name="Filters").click()
    page.get_by_text("More options").click()
    for label, check in ("green", "Searched 20 images"), ("pink", "Nothing passes these filters"):
        page.get_by_label("Test of a field").fill(f"label={label}")
        search(page, "red")
        expect(page.locator(".column")).to_contain_text(check)
    page.get_by_role("button", name="1 file not indexed").click()
    expect(page.get_by_role("dialog")).to_contain_text("lost.pngno such file")
    page.keyboard.press("Escape")

    page.route("**/api/searches", lambda route: route.abort())
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.unroute("**/api/searches")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".tile").first).to_be_visible()


def test_the_api_reference(page):
    page.goto("docs")
    expect(page.get_by_role("heading", name="POST /api/explain")).to_be_visible()
