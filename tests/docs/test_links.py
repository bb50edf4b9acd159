"""Every relative link in the Markdown files leads to a file, and to a heading in it."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from locations import CHECKOUT
from markdown_it import MarkdownIt

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_on(page):
    """The addresses of the page's links and images, other than those on the web."""
    inline = [child for token in tokens_of(page) for child in token.children or []]
    addresses = [token.attrGet("href") or token.attrGet("src") for token in inline]
    return [address for address in addresses if address and not urlsplit(address).scheme]


def anchors_on(page):
    """The anchors that GitHub gives the page's headings."""
    tokens = tokens_of(page)
    seen = Counter()
    anchors = set()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[position + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors


def target_of(page, address):
    path = unquote(urlsplit(address).path)
    return (page.parent / path).resolve() if path else page


def broken_links(page):
    broken = []
    for address in links_on(page):
        target = target_of(page, address)
        anchor = unquote(urlsplit(address).fragment)
        if not target.exists() or (anchor and anchor not in anchors_on(target)):
            broken.append(address)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_and_a_missing_heading_are_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# The `--fast` option\n")
    page = tmp_path / "page.md"
    page.write_text(
        "[a](other.md#the---fast-option) [b](other.md#slow) ![c](gone.png) [d](https://x.example)"
    )
    assert broken_links(page) == ["other.md#slow", "gone.png"]


def test_the_readme_leads_to_every_page():
    readme = CHECKOUT / "README.md"
    linked = {target_of(readme, address) for address in links_on(readme)}
    assert [page for page in PAGES if page != readme and page.resolve() not in linked] == []
