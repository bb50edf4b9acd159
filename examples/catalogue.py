"""Keep a shop's catalogue in step with its products, and search it.

python examples/catalogue.py FOLDER_OF_PHOTOS shop.hx
"""

import sys
from collections import Counter
from pathlib import Path

import hxman


def product(photo, price):
    """Return a product as your own database would give it."""
    return {"key": photo.stem, "image": photo, "text": photo.stem, "fields": {"price": price}}


def keep_in_step(shop, products, discontinued=()):
    """Send it all, as often as you like: only new pictures are encoded."""
    outcomes = shop.upsert(products)
    shop.delete(discontinued)
    print(dict(Counter(outcome.status for outcome in outcomes)))


photos = sorted(Path(sys.argv[1]).glob("*.*"))[:50]
shop = hxman.Collection(sys.argv[2])
products = [product(photo, 10 + 5 * number) for number, photo in enumerate(photos)]
keep_in_step(shop, products)

products[0]["fields"]["price"] = 7.5
sold_out = products.pop()
keep_in_step(shop, products, [sold_out["key"]])

for hit in shop.search("something red", where=["price<30"], k=3):
    print(f"{hit.score:.3f}", hit.key, hit.fields)
