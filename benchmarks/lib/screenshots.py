"""Made-up screenshots, as Chromium draws them: six kinds, light and dark, on two screens."""

import random
import shutil
from itertools import product

from playwright.sync_api import sync_playwright

_WORDS = [
    "order",
    "meeting",
    "parcel",
    "tomorrow",
    "train",
    "thanks",
    "invoice",
    "dinner",
    "ticket",
    "会议",
    "快递",
    "明天",
    "account",
]
_ROWS = {
    "chat": "<p style='background:#48e;color:#fff;border-radius:18px;padding:9px;width:60%'>{}</p>",
    "table": "<p style='border-bottom:1px solid'>{} <b style='float:right'>19.90</b></p>",
    "article": "<p style='font-family:serif'>{0}. {0}, {0}; {0}.</p>",
    "settings": "<p><label><input type=checkbox checked> {}</label></p><hr>",
    "code": "<pre style='color:#3a3'>$ print('{}')</pre>",
    "form": "<p><input value='{}' size=30> <button>OK</button></p>",
}
_SCHEMES = "light", "dark"
_SCREENS = (390, 844), (1280, 720)
_ROW_COUNTS = 4, 25


def made(work):
    """Return the screenshots' files. They are drawn once."""
    cases = list(product(_ROWS, _SCHEMES, _SCREENS, _ROW_COUNTS))
    files = [work / "screenshots" / f"{number}.png" for number in range(len(cases))]
    if files[-1].exists():
        return files
    chance = random.Random(0)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for file, (kind, scheme, (width, height), count) in zip(files, cases, strict=True):
            title = f"<h2>Invoice {chance.randrange(10**5, 10**6)}</h2>"
            rows = [_ROWS[kind].format(" ".join(chance.sample(_WORDS, 4))) for _ in range(count)]
            page.set_viewport_size({"width": width, "height": height})
            page.set_content(
                f"<html style='color-scheme:{scheme};font:16px Arial'>{title}{''.join(rows)}"
            )
            page.screenshot(path=file)
    return files
