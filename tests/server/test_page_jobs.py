"""Whole jobs in the page: in Chromium, and a short one in Firefox."""

import asyncio
import queue
import re
import shutil
import socket
import ssl
import threading
import zipfile
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
import trustme
from films import write_video
from playwright.sync_api import expect, sync_playwright
from programs import program
from receipts import index_receipt
from serving import served, served_with_link
from tiny import write_pairs, write_picture, write_rows

import hxman
from hxman.server.browser import opened_in_browser

expect.set_options(timeout=30_000)
DRAG = """() => {
    const data = new DataTransfer();
    data.items.add(new File([], "a.png"));
    const drag = new DragEvent("dragover", {dataTransfer: data, bubbles: true});
    document.querySelector("#viewer").dispatchEvent(drag);
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"))


@pytest.fixture(scope="module")
def root(tmp_path_factory, backbone):
    """300 photos of three years, of which 20 are of a lake; and two videos."""
    root = tmp_path_factory.mktemp("library")
    for n in range(300):
        name = f"IMG_{2021 + n % 3}0{1 + n % 2}15_12{n // 60:02}{n % 60:02}.png"
        write_picture(root / "photos" / ("Lake trip" if n < 20 else "Home") / name, n)
    write_video(root / "photos/plays.webm", [(400, 2), (401, 20)], "libvpx")
    write_video(root / "photos/old.avi", [(402, 2)], "mpeg4")
    (root / "photos/plays.srt").write_text("1\n00:00:10,000 --> 00:00:11,000\nharbour\n")
    (root / "t.txt").write_text("a red square\na blue square")
    sources = root / "photos", root / "t.txt"
    hxman.Collection(root / "c").add(*sources, backbone=backbone, with_=["videos"])
    return root


@pytest.fixture(scope="module")
def address(root):
    with served(root / "c") as address:
        yield address


@contextmanager
def opened(browser, address, **options):
    page, faults = browser.new_page(base_url=address, **{"locale": "en-GB"} | options), []
    page.on("pageerror", faults.append)
    page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
    page.goto(address)
    try:
        yield page
    finally:
        page.close()
    assert not faults


@pytest.fixture
def page(browser, address):
    with opened(browser, address, permissions=["clipboard-read", "clipboard-write"]) as page:
        expect(page.locator(".tile").first).to_be_visible()
        yield page


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    expect(page).to_have_title(f"{text} · hxman")
    expect(page.locator(".status")).to_contain_text("Searched")


@pytest.mark.real
def test_from_nothing_to_a_search(browser, tmp_path, data):
    with served(tmp_path / "new") as address, opened(browser, address) as page:
        for typed in tmp_path / "misspelt", f'"{data / "archive/photos"}"':
            page.get_by_label("The folder’s path").fill(str(typed))
            page.keyboard.press("Enter")
            if typed == tmp_path / "misspelt":
                expect(page.get_by_role("alert")).to_contain_text("There is no folder")
        expect(page.locator(".progress")).to_be_visible()
        expect(page.locator(".tile")).to_have_count(16, timeout=400_000)
        expect(page.locator(".progress")).to_be_hidden()
        search(page, "a dog")

        def strong_pictures():
            """Read in one step, since the list may be drawn anew meanwhile."""
            pictures = page.locator("ol:not(.weak) img")
            return set(pictures.evaluate_all("all => all.map(picture => picture.src)"))

        strong = strong_pictures()
        assert 0 < len(strong) < 16
        for number in range(page.locator("#facets [aria-pressed]").count())[:3]:
            page.locator("#facets [aria-pressed]").nth(number).click()
            expect(page.locator(".chip")).to_have_count(1)
            expect(page.locator(".tile").first).to_be_visible()
            assert strong_pictures() <= strong
            page.locator(".chip").click()
            expect(page.locator(".tile")).to_have_count(16)
        search(page, "IMG_9999")
        expect(page.locator(".notice")).to_contain_text("Only weak matches")


def test_what_was_understood_is_a_chip_that_can_be_removed(page):
    chips = page.get_by_role("group", name="What the search understood").get_by_role("button")
    status = page.locator(".status")
    search(page, "red 2021")
    expect(chips).to_have_text(["date: 2021✕"])
    expect(status).to_contain_text("Searched 100 ")

    chips.focus()
    page.keyboard.press("Enter")
    expect(chips).to_have_text(["“2021” as plain words✕"])
    expect(chips).to_be_focused()
    page.reload()
    expect(status).to_contain_text("Searched 302 ")
    with page.expect_request("**/api/searches") as next_page:
        page.locator(".tile").nth(47).scroll_into_view_if_needed()
    [query] = next_page.value.post_data_json["queries"]
    assert (query["offset"], query["literal"]) == (48, ["2021"])
    with page.expect_response("**/api/explain") as explanation:
        page.locator(".tile").nth(47).click()
    assert explanation.value.ok
    assert explanation.value.request.post_data_json["literal"] == ["2021"]
    page.keyboard.press("Escape")

    chips.click()
    expect(status).to_contain_text("Searched 100 ")
    page.go_back()
    expect(status).to_contain_text("Searched 302 ")
    search(page, "red 2022")
    assert "literal" not in page.url
    page.get_by_label("切换到中文").click()
    expect(page.get_by_role("button", name="日期：2022")).to_be_visible()


def test_a_search_that_nothing_fits_says_so(page):
    search(page, "red 1999")
    expect(page.locator(".notice").first).to_have_text("Nothing fits.")
    page.get_by_role("button", name="date: 1999").click()
    expect(page.locator(".tile").first).to_be_visible()


def test_a_near_number_is_marked_as_near(browser, tmp_path, backbone):
    folder = index_receipt(tmp_path / "c", backbone, "Invoice 4821377")
    with served(folder) as address, opened(browser, address) as page:
        search(page, "4821378")
        page.locator(".tile", has_text="Near").click()
        expect(page.get_by_role("dialog")).to_contain_text("one character off")
        page.goto("?q=4821377")
        expect(page.locator(".tile")).not_to_contain_text("Near")


def test_browsing_by_date_and_by_folder(page):
    months = [f"{month} {year}" for year in (2023, 2022, 2021) for month in ("February", "January")]
    expect(page.locator(".list h3")).to_have_text([*months, "No date"])
    page.get_by_role("button", name="2021", exact=True).click()
    expect(page.get_by_role("heading", name="February 2021")).to_be_in_viewport()
    expect(page.get_by_alt_text(re.compile("IMG_202102")).first).to_be_in_viewport()
    expect(page.get_by_alt_text(re.compile("IMG_202302"))).to_have_count(0)

    page.get_by_role("searchbox").fill("lake")
    page.get_by_role("option", name="Folder Lake trip 20").click()
    expect(page.locator("#kinds a")).to_have_text(["All20", "Images20", "Videos0", "Texts0"])
    page.get_by_role("button", name="Folder photos/Lake trip").click()
    expect(page.locator(".status")).to_have_text("302 items")
    page.get_by_role("button", name="Filters").click()
    page.locator("#filters").get_by_role("button", name="Lake trip").click()
    expect(page.locator(".status")).to_have_text("20 items")
    page.keyboard.press("Escape")
    expect(page.locator("#filters")).to_be_hidden()


def test_taking_things_away(page, root):
    page.locator(".tile").first.click()
    page.get_by_role("button", name="Copy the path").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    file = root / page.evaluate("navigator.clipboard.readText()")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download").click()
    assert (saved.value.suggested_filename, saved.value.path().read_bytes()) == (
        file.name,
        file.read_bytes(),
    )
    page.keyboard.press("Escape")
    page.get_by_role("checkbox").first.check()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tile").nth(1)).to_be_focused()
    page.get_by_role("checkbox").nth(2).click(modifiers=["Shift"])
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download").click()
    with zipfile.ZipFile(saved.value.path()) as archive:
        assert (len(archive.namelist()), archive.read(file.name)) == (3, file.read_bytes())


def test_a_video_plays_from_its_moment(page):
    page.goto("?q=harbour&find=videos")
    page.locator(".tile", has_text="plays.webm").click()
    expect(page.locator("video")).to_have_js_property("readyState", 4)
    assert 10 <= page.locator("video").evaluate("(video) => video.currentTime") < 20
    page.keyboard.press("Escape")
    expect(page.locator("video")).to_have_count(0)


def test_what_is_typed_and_the_tab_are_kept(page, root):
    box = page.get_by_role("searchbox")
    box.fill("red")
    page.get_by_role("link", name="Texts").click()
    expect(page.locator(".status")).to_contain_text("Searched 2 texts")
    search(page, "blue")
    expect(page.locator(".row")).to_have_count(2)
    box.fill("green")
    page.get_by_label("切换到中文").click()
    expect(page.locator(".status")).to_contain_text("毫秒")
    page.locator("#file").set_input_files(next((root / "photos/Home").iterdir()))
    expect(page).to_have_url(re.compile("q=green.*upload="))
    expect(page.locator(".tile").first).to_be_visible()
    page.locator("#file").set_input_files(root / "t.txt")
    expect(page.get_by_role("alert")).to_contain_text("无法读取上传的图片（不是可识别的图片格式）")
    expect(page.locator(".tile").first).to_be_visible()


def test_a_slow_upload_does_not_replace_a_newer_search(page, root):
    held = []
    page.route("**/api/uploads", lambda route: held.append(route))
    page.locator("#file").set_input_files(next((root / "photos/Home").iterdir()))
    search(page, "red")
    with page.expect_response("**/api/uploads"):
        held[0].continue_()
    page.wait_for_timeout(300)  # The late answer must change nothing, so no event marks its end.
    assert "upload" not in page.url


def test_enter_during_a_composition_does_not_search(page):
    page.get_by_role("searchbox").focus()
    tools = page.context.new_cdp_session(page)
    tools.send("Input.imeSetComposition", {"text": "hong", "selectionStart": 4, "selectionEnd": 4})
    tools.send(
        "Input.dispatchKeyEvent",
        {"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 229, "text": "\r"},
    )
    tools.send("Input.insertText", {"text": "红"})
    assert "q=" not in page.url
    page.keyboard.press("Enter")
    expect(page).to_have_title("红 · hxman")


@pytest.mark.parametrize(
    ("asked", "english"),
    [
        ("q=a&min_score=50", "from -1 to 1"),
        ("q=a&min_score=abc", "from -1 to 1"),
        ("q=a&since=五月", "is no date"),
        ("q=a&folder=无", "No item has the folder"),
        ("q=a&upload=0", "choose it again"),
        ("like=99999", "no item 99999"),
        ("collection=无", "No collection here"),
    ],
)
def test_refusals_are_shown_in_the_pages_language(page, asked, english):
    page.goto(f"?{asked}")
    expect(page.locator("#results")).to_contain_text(english)
    page.get_by_label("切换到中文").click()
    expect(page.locator("#results .notice").last).to_have_text(re.compile("^[^a-zA-Z]+$"))


@pytest.mark.parametrize("query", ["", "?q=red"])
def test_back_and_a_reload_return_to_the_same_place(page, query):
    page.goto(f"./{query}")
    while page.evaluate("(scrollBy(0, 500), scrollY)") < 4000:
        page.wait_for_timeout(20)
    top = page.evaluate("scrollY")
    page.locator("#kinds a", has_text="Texts").dispatch_event("click")
    expect(page.locator(".row").first).to_be_visible()
    for leave in page.go_back, page.reload:
        leave()
        page.wait_for_function("(top) => scrollY === top", arg=top)
    expect(page.locator(".tile").last).to_be_visible()
    page.locator(".tile").nth(page.locator(".tile").count() // 2).click()
    assert int(re.search(r"at=(\d+)", page.url)[1]) > 48
    page.reload()
    for name in "Previous", "Next":
        title = page.locator("#viewer h2").inner_text()
        page.get_by_label(name).click()
        expect(page.locator("#viewer h2")).not_to_have_text(title)


def test_a_drag_and_a_double_click_leave_the_page_as_it_was(page):
    search(page, "red")
    page.locator(".tile").first.click()
    page.evaluate(DRAG)
    expect(page.locator("#drop")).to_be_hidden()
    page.locator("#close").dblclick(delay=100)
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page).to_have_url(re.compile(r"\?q=red$"))


def test_a_phone_held_sideways(browser, address):
    phone = {"viewport": {"width": 844, "height": 390}, "has_touch": True, "is_mobile": True}
    with opened(browser, address, **phone) as page:
        page.get_by_role("button", name="Filters").tap()
        page.get_by_role("button", name="Apply").tap()
        page.locator(".tile").nth(8).scroll_into_view_if_needed()
        expect(page.get_by_role("searchbox")).to_be_in_viewport()
        page.locator(".tile").first.tap()
        expect(page.get_by_label("Next")).to_be_visible()
        tools = page.context.new_cdp_session(page)
        for kind, x in (
            ("touchStart", 400),
            ("touchMove", 300),
            ("touchMove", 200),
            ("touchEnd", None),
        ):
            tools.send(
                "Input.dispatchTouchEvent",
                {"type": kind, "touchPoints": [{"x": x, "y": 100}] * bool(x)},
            )
        expect(page).to_have_url(re.compile("at=1&"))


@pytest.mark.each_store
def test_a_library_that_changes(browser, collection, photos, tmp_path):
    location = collection.info()["collection"]
    with served(location) as address, opened(browser, address) as page:
        expect(page.locator(".tile")).to_have_count(6)
        expect(page.locator("#kinds a")).to_have_count(0)
        collection.add(write_rows(tmp_path / "p.csv", [("image", "text"), ("photos/0.png", "red")]))
        page.reload()
        page.get_by_role("link", name="Texts").click()
        expect(page.locator(".row")).to_have_count(1)
        (texts := tmp_path / "t.txt").write_text("blue")
        collection.add(texts)
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.locator(".row")).to_have_count(2)
        page.locator(".row", has_text="red").click()
        page.get_by_role("link", name="Find images").click()
        expect(page.locator(".tile")).to_have_count(6)
        expect(page.locator(".verdict")).to_have_count(0)

        write_picture(photos / "2.png", 9)
        page.locator(".tile", has_text="2.png").click()
        expect(page.get_by_role("dialog")).to_contain_text("has changed since it was indexed")
        expect(page.get_by_role("link", name="Download")).to_be_hidden()
        page.keyboard.press("Escape")

        (photos / "1.png").unlink()
        page.locator(".tile", has_text="1.png").click()
        expect(page.get_by_role("dialog")).to_contain_text("The file has gone")
        expect(page.get_by_role("link", name="Download")).to_be_hidden()
        shutil.rmtree(photos)
        page.goto(address)
        expect(page.locator(".tile", has_text="Offline")).to_have_count(6)
        expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", 40)


def test_side_by_side_names_its_ranking_and_explains_its_marks(browser, tmp_path, backbone):
    for name in "ab":
        hxman.Collection(tmp_path / name).add(write_pairs(tmp_path, range(6)), backbone=backbone)
    with served(tmp_path / "a", tmp_path / "b") as address, opened(browser, address) as page:
        page.goto("?q=A+Red+Square+3&mode=hamming")
        column = page.locator(".column").last
        expect(column.locator(".right")).to_have_count(2)
        expect(column).to_contain_text(re.compile(r"Codes alone.*marked right if.*\d+ bits"))
        column.locator(".tile").first.click()
        expect(page.locator("#viewer dl")).to_contain_text("CollectionbRankingCodes alone")


@contextmanager
def tls_proxy(address):
    """Yields its own address."""
    tls, loop = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), asyncio.new_event_loop()
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)

    async def pass_on(reader, writer):
        with suppress(OSError):
            while piece := await reader.read(65_536):
                writer.write(piece)
        writer.close()

    async def connect(reader, writer):
        theirs = await asyncio.open_connection("127.0.0.1", urlsplit(address).port)
        await asyncio.gather(pass_on(reader, theirs[1]), pass_on(theirs[0], writer))

    threading.Thread(target=loop.run_forever, daemon=True).start()
    starting = asyncio.start_server(connect, "127.0.0.1", 0, ssl=tls)
    server = asyncio.run_coroutine_threadsafe(starting, loop).result()
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    finally:
        loop.call_soon_threadsafe(server.close)


def test_signing_in_to_two_servers_one_of_them_behind_tls(browser, root):
    with (
        served(root / "c", flags=["--token=a+b/c"]) as first,
        served(root / "c", flags=["--token=other"]) as second,
        tls_proxy(second) as proxy,
        opened(browser, f"{proxy}?q=red", ignore_https_errors=True) as page,
    ):
        for token in "wrong", "other":
            page.get_by_label("This server’s token").fill(token)
            page.keyboard.press("Enter")
            if token == "wrong":
                expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        expect(page.locator(".status")).to_contain_text("Searched")
        expect(page.locator(".chooser, #add-folder:visible")).to_have_count(0)
        for url in f"{first}?token=a+b/c", proxy, first:
            page.goto(url)
            expect(page.locator(".tile").first).to_be_visible()


def test_the_start_up_link_signs_in_where_the_account_does_not(browser, root, monkeypatch):
    launched = queue.SimpleQueue()
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr("webbrowser.open", launched.put)
    with (
        served_with_link(root / "c") as link,
        tls_proxy(link) as proxy,
        opened(browser, proxy, ignore_https_errors=True) as page,
        opened_in_browser(f"{proxy}?{urlsplit(link).query}"),
    ):
        expect(page.get_by_text("open the link that hxman serve printed")).to_be_visible()
        page.goto(launched.get(timeout=30), wait_until="commit")
        expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", 40)
        assert page.url == proxy


@pytest.mark.filterwarnings("ignore:.*telnetlib")
def test_a_short_job_in_firefox(address, tmp_path):
    from marionette_driver import By, Wait
    from marionette_driver.keys import Keys
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    binary = program("firefox-esr", "firefox")
    kept = {"workspace": str(tmp_path), "gecko_log": str(tmp_path / "gecko.log")}
    firefox = Marionette(bin=binary, port=port, headless=True, **kept)

    def shown(selector):
        return Wait(firefox, 30).until(lambda _: firefox.find_elements(By.CSS_SELECTOR, selector))[
            0
        ]

    try:
        firefox.start_session()
        firefox.navigate(address)
        assert (box := shown(".tile").rect)["width"] == pytest.approx(box["height"], abs=1)
        shown("[name=q]").send_keys("red", Keys.ENTER)
        shown(".tile:has(.score)").click()
        shown("#viewer[open] #next:not([hidden])").click()
        Wait(firefox, 30).until(lambda _: "at=1&" in firefox.get_url())
        shown("#close").send_keys(Keys.ESCAPE)
        assert shown("li:nth-child(2) > .tile:focus")

        for query, second in ("old.avi", 0), ("harbour", 10):
            firefox.navigate(f"{address}?q={query}&find=videos")
            shown(".tile").click()
            shown("video")
            script = (
                "const v = document.querySelector('video'); return v.videoWidth && v.currentTime"
            )
            Wait(firefox, 30).until(
                lambda _, s=script, t=second: firefox.execute_script(s) > t + 0.3
            )
    finally:
        firefox.cleanup()
