"""The storefront of examples/, in real Chromium, from another origin than hxman's."""

import subprocess
import sys

import pytest
from locations import TESTS
from playwright.sync_api import expect
from test_page import browser  # noqa: F401
from tiny import colour_of, write_picture

import hxman

PRODUCTS = 40
MARKUP = "<img src=x onerror=\"document.title='broken'\"> mug"


def price_of(number):
    return 5 + 4 * (7 * number % PRODUCTS)


def kind_of(number):
    return "Mug" if number % 2 else "Tea Towel"


@pytest.fixture(scope="module")
def address(tmp_path_factory, backbone):
    folder = tmp_path_factory.mktemp("storefront")
    shop = hxman.Collection(folder / "shop")
    shop.add(backbone=backbone)
    shop.upsert(
        {
            "key": f"P{number}",
            "image": write_picture(folder / f"{number}.png", number),
            "text": MARKUP if number == 1 else f"{kind_of(number)} number {number}",
            "labels": [kind_of(number)],
            "fields": {
                "colour": colour_of(number).title(),
                "price": price_of(number),
                "cost": 777,
                "draft": number == 3,
            },
        }
        for number in range(PRODUCTS)
    )
    shop.configure(public=["colour", "price"])
    script = TESTS.parent / "examples/storefront/run.py"
    command = [sys.executable, script, shop.location, "--port=0", "--where=draft=false"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[4]
        finally:
            server.terminate()


def test_search_filter_sort_page_and_similar_products(browser, address, tmp_path_factory):  # noqa: F811
    page = browser.new_page()
    faults = []
    answers = []
    page.on("pageerror", faults.append)
    page.on("response", lambda answer: "/api/searches" in answer.url and answers.append(answer))
    page.goto(address)
    status = page.get_by_role("status")
    prices = page.locator(".price")
    expect(status).to_have_text("1–12 of 39 products")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    page.wait_for_function("document.querySelector('#products img').naturalWidth > 0")

    page.get_by_label("Search").press_sequentially("tea t")
    expect(page.locator("#suggestions option").first).to_have_attribute("value", "tea towel")
    page.get_by_label("Search").fill("mugs")
    page.keyboard.press("Enter")
    expect(status).to_have_text("1–12 of 19 products")

    mugs = [number for number in range(1, PRODUCTS, 2) if number != 3]
    dearest_first = [str(price) for price in sorted(map(price_of, mugs), reverse=True)]
    page.get_by_label("Sort").select_option("Highest price")
    expect(prices).to_have_text(dearest_first[:12])
    page.get_by_role("button", name="Next").click()
    expect(prices).to_have_text(dearest_first[12:])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()

    chosen = [number for number in mugs if colour_of(number) != "blue"]
    for colour in "Red", "Green":
        count = sum(colour_of(number) == colour.lower() for number in mugs)
        page.get_by_label(f"{colour} ({count})").check()
    expect(status).to_contain_text(f"of {len(chosen)} products")
    dear = sorted((price for price in map(price_of, chosen) if price >= 100), reverse=True)
    page.get_by_label(f"100 and more ({len(dear)})").check()
    expect(prices).to_have_text([str(price) for price in dear])
    assert all("777" not in str(a.json()[0]["results"][0]["fields"]) for a in answers)
    assert all(str(tmp_path_factory.getbasetemp()) not in answer.text() for answer in answers)

    title = page.locator("h2").first.inner_text()
    page.get_by_role("link", name="Similar products").first.click()
    expect(status).to_have_text("Similar products")
    expect(page.locator("h2")).to_have_count(12)
    assert title not in page.locator("h2").all_inner_texts()
    page.go_back()
    expect(prices).to_have_text([str(price) for price in dear])
    assert (faults, page.title()) == ([], "A storefront on hxman")
