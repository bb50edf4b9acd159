"""What shoppers type, over products that have a photo, a title, a label and fields.

The queries are model-labelled: a product is right if its label and its fields say so.
"""

import random
from collections import Counter
from operator import attrgetter

from benchmarks.quality.relevance.metrics import ndcg_at_10
from benchmarks.quality.relevance.task import Query, Task, equal_gains, unanswerable
from benchmarks.quality.relevance.typing_slips import MIN_LETTERS, unfinished, with_typo
from benchmarks.quality.relevance.workspace import written

_FILES = {"fit": "train", "test": "test"}
_PRODUCTS = 1000
_QUERIES_A_KIND = 30
# A query that describes products needs so many right ones, so that no odd label decides it.
_MIN_RIGHT = 4
# The made-up prices lie between these, and end in .95, so that none is at a query's limit.
_PRICES = 5, 120
_LIMITS = 20, 25, 30, 40, 50, 60, 75


def shop(workspace, split):
    """Each product has its SKU as its key."""

    def fill(collection, products):
        table = workspace.table(f"shop-{split}", products)
        collection.add(table, columns={"key": "sku"}, without=["thumbnails"])

    return _task("shop", workspace, split, fill)


def shop_with_gaps(workspace, split):
    """Every third product has no picture, and must still be found among the others."""

    def fill(collection, products):
        items = [
            {
                "key": product["sku"],
                "image": product["image"],
                "text": product["text"],
                "labels": [product["labels"]],
                "fields": {name: product[name] for name in ("colour", "gender", "price")},
            }
            for product in products
        ]
        for item in items[::3]:
            del item["image"]
        collection.upsert(items)

    return _task("shop-with-gaps", workspace, split, fill)


def _task(name, workspace, split, fill):
    chance = random.Random(split)
    products = workspace.rows(f"shop/{_FILES[split]}.csv")[:_PRODUCTS]
    for product in products:
        product["image"] = str(workspace.data / "shop" / product["image"])
        product["price"] = chance.randrange(*_PRICES) + 0.95

    collection = workspace.collection(f"{name}-{split}", lambda new: fill(new, products))
    queries = []
    for kind, candidates in _Shoppers(products, split, chance).queries().items():
        chosen = chance.sample(sorted(candidates), min(len(candidates), _QUERIES_A_KIND))
        queries += [Query(text, equal_gains(sorted(candidates[text])), kind) for text in chosen]
    queries += unanswerable(written("absent")[split]["shop"])
    return Task(name, collection, queries, attrgetter("key"), ndcg_at_10)


class _Shoppers:
    """Makes queries. Each method gives one kind, as the right products' SKUs by text."""

    def __init__(self, products, split, chance):
        self._products = products
        self._chance = chance
        self._phrasings = written("shop")[split]
        self._types = {
            name: self._skus(lambda product, labels=labels: product["labels"] in labels)
            for name, labels in written("shop")["types"].items()
        }
        self._brands = {
            brand: self._skus(lambda product, brand=brand: _is_by(product, brand))
            for brand in written("shop")["brands"]
        }
        self._colours = {
            colour: self._skus(lambda product, colour=colour: colour in _colours_of(product))
            for colour in written("shop")["colours"]
        }

    def queries(self):
        """Return the queries of each kind."""
        branded = self._combined(self._brands, ["{other} {type}"])
        long_brands = {name: skus for name, skus in self._brands.items() if _is_long(name)}
        long_branded = {text: skus for text, skus in branded.items() if _is_long(text)}
        described = {
            "brand": self._brands,
            "brand and type": branded,
            "colour and type": self._combined(self._colours, self._phrasings["colour"]),
            "for whom": self._for_whom(),
            "other form": self._other_forms(),
            "typo": {with_typo(text, self._chance): skus for text, skus in long_branded.items()},
            "prefix": {unfinished(name): skus for name, skus in long_brands.items()},
            "price": self._priced(),
            "negation": self._negated(),
        }
        queries = {
            kind: {text: skus for text, skus in of_kind.items() if len(skus) >= _MIN_RIGHT}
            for kind, of_kind in described.items()
        }
        return {"title": self._by("text"), "SKU": self._by("sku"), **queries}

    def _by(self, column):
        skus = {product[column]: set() for product in self._products}
        for product in self._products:
            skus[product[column]].add(product["sku"])
        return skus

    def _for_whom(self):
        queries = {}
        for gender, phrasings in self._phrasings["for_whom"].items():
            skus = self._skus(lambda product, gender=gender: product["gender"] == gender)
            queries |= self._combined({gender: skus}, phrasings)
        return queries

    def _other_forms(self):
        return {form: self._types[name] for form, name in self._phrasings["forms"].items()}

    def _priced(self):
        cheaper = {}
        dearer = {}
        for limit in _LIMITS:
            cheaper[limit] = self._skus(lambda product, limit=limit: product["price"] < limit)
            dearer[limit] = self._skus(lambda product, limit=limit: product["price"] > limit)
        under = self._combined(cheaper, self._phrasings["under"])
        return under | self._combined(dearer, self._phrasings["over"])

    def _negated(self):
        """Leave out each type's commonest colour, or its commonest brand."""
        queries = {}
        for name, skus in self._types.items():
            for traits in self._colours, self._brands:
                counts = Counter({trait: len(skus & having) for trait, having in traits.items()})
                trait, count = counts.most_common(1)[0]
                if count >= _MIN_RIGHT:
                    phrasing = self._chance.choice(self._phrasings["not"])
                    queries[phrasing.format(type=name, other=trait)] = skus - traits[trait]
        return queries

    def _combined(self, others, phrasings):
        return {
            self._chance.choice(phrasings).format(type=name, other=other): of_type & of_other
            for name, of_type in self._types.items()
            for other, of_other in others.items()
        }

    def _skus(self, is_right):
        return {product["sku"] for product in self._products if is_right(product)}


def _is_by(product, brand):
    return product["text"].lower().startswith(f"{brand} ")


def _colours_of(product):
    """A title may name a second colour, as in "Black & Red"."""
    return f"{product['colour']} {product['text']}".lower().split()


def _is_long(text):
    """Whether the last word is long enough to be known with a slip in it, or without its end."""
    return len(text.split()[-1]) > MIN_LETTERS
