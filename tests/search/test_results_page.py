"""Totals, facets, sorts and filter expressions agree with a plain loop over the products."""

import operator
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import write_picture, write_rows

from hxman import Collection, HxmanError
from hxman.search import page, sorting

pytestmark = pytest.mark.each_store

BRANDS = ["Nike", "Black and Decker", "Puma", "Not Me", "A&B (Kids)", 'The "Best" @ #1']
COLOURS = ["Red", "grey", "Navy Blue"]
LABELS = ["Sale", "New In", "eco"]
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}


def product(number):
    choose = random.Random(number)
    fields = {
        "brand": choose.choice(BRANDS),
        "colour": choose.choice(COLOURS),
        "price": choose.choice([9.99, 9.99, -3, 0, round(choose.uniform(0, 2000), 2), number]),
        "added": f"2024-0{choose.randint(1, 3)}-1{choose.randint(0, 2)}T0{choose.randint(0, 9)}:00",
        "sale": choose.random() < 0.3,
        "sizes": choose.sample([38, 40, 42.5], choose.randint(1, 2)),
        "box": {"width": choose.randint(1, 5)},
    }
    return {
        "key": f"P{number}",
        "text": f"{choose.choice(['mug', 'kettle'])} {choose.choice(['large', 'tiny', 'plain'])}",
        "labels": choose.sample(LABELS, choose.randint(0, 2)),
        "fields": {name: value for name, value in fields.items() if choose.random() < 0.9},
    }


PRODUCTS = [product(number) for number in range(160)]


@pytest.fixture(scope="module")
def shop(tmp_path_factory, backbone, place):
    collection = Collection(place(tmp_path_factory.mktemp("page") / "shop"))
    collection.add(backbone=backbone)
    collection.upsert(PRODUCTS)
    with pytest.MonkeyPatch.context() as patch:  # So that the store has to find each page's end.
        patch.setattr(sorting, "_FEW_ITEMS", 0)
        patch.setattr(page, "_MOST_SCORED_FOR_TIES", 0)
        yield collection


def values(item, name):
    if name == "label":
        return item["labels"]
    value = item["fields"].get(name.partition(".")[0])
    if isinstance(value, dict):
        value = value["width"]
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def comparison(name, sign, wanted):
    def passes(item):
        compare = OPERATORS.get(sign, operator.eq)
        return any(compare(value, wanted) for value in values(item, name)) != (sign == "!=")

    return f"{name}{sign}{wanted}", passes


def between(low, high):
    return f"{low}<=price<{high}", lambda item: any(low <= p < high for p in values(item, "price"))


def joined(word, first, second):
    combine = all if word.lower() == "and" else any
    return f"({first[0]}) {word} ({second[0]})", lambda item: combine(
        test(item) for _, test in (first, second)
    )


def without_brackets(first, second, third):
    text = f"{first[0]} OR NOT {second[0]} AND {third[0]}"
    return text, lambda item: first[1](item) or (not second[1](item) and third[1](item))


signs = st.sampled_from([*OPERATORS, "!="])
equalities = st.sampled_from(["=", "!="])
tests = st.one_of(
    st.builds(comparison, st.just("price"), signs, st.sampled_from([-3, 0, 9.99, 50, 700.5])),
    st.builds(comparison, st.just("box.width"), signs, st.integers(1, 5)),
    st.builds(comparison, st.just("sizes"), signs, st.sampled_from([38, 42.5])),
    st.builds(comparison, st.just("brand"), equalities, st.sampled_from(BRANDS)),
    st.builds(comparison, st.just("label"), equalities, st.sampled_from(LABELS)),
    st.builds(comparison, st.just("sale"), equalities, st.booleans()),
    st.builds(between, st.integers(-5, 20), st.integers(9, 900)),
)
expressions = st.recursive(
    tests | st.builds(without_brackets, tests, tests, tests),
    lambda inner: (
        st.builds(joined, st.sampled_from(["AND", "or", "OR"]), inner, inner)
        | inner.map(lambda test: (f"NOT ({test[0]})", lambda item: not test[1](item)))
    ),
    max_leaves=4,
)
sorts = st.lists(
    st.tuples(st.sampled_from(["price", "brand", "added", "sale", "box.width"]), st.booleans()),
    max_size=3,
)


def in_order(items, sort):
    for name, is_descending in reversed(sort):
        having = [item for item in items if values(item, name)]

        def key(item, name=name):
            [value] = values(item, name)
            return value.casefold() if isinstance(value, str) else value

        lacking = [item for item in items if not values(item, name)]
        items = sorted(having, key=key, reverse=is_descending) + lacking
    return items


def counted(items, name):
    found = Counter(value for item in items for value in values(item, name))
    return {str(v).lower() if isinstance(v, bool) else str(v): n for v, n in found.items()}


@settings(max_examples=30)
@given(expressions, sorts, st.sampled_from([None, "mugs", "tiny kettle"]), st.integers(0, 40))
def test_a_page_agrees_with_a_plain_loop(shop, expression, sort, text, offset):
    where, passes = expression
    words = set((text or "").replace("mugs", "mug").split())
    fitting = [item for item in PRODUCTS if passes(item) and words <= set(item["text"].split())]
    names = ["brand", "label", "sizes", "sale", "box.width"]
    hits = shop.search(
        text,
        where=[where],
        sort=[f"-{name}" if is_descending else name for name, is_descending in sort],
        facets=[*names, "price"],
        offset=offset,
        k=7,
    )
    assert hits.total == len(fitting)
    assert {name: hits.facets[name] for name in names} == {n: counted(fitting, n) for n in names}
    assert sum(hits.facets["price"].values()) == sum("price" in item["fields"] for item in fitting)
    expected = [item["key"] for item in in_order(fitting, sort)[offset : offset + 7]]
    if sort or not text:
        assert [hit.key for hit in hits] == expected
    assert len(hits) == len(expected)
    assert {hit.key for hit in hits} <= {item["key"] for item in fitting}


@pytest.mark.parametrize(
    "facet", ["price", "price:0,9.99,2.125,1000", "sizes:40", "box.width:ranges"]
)
def test_a_range_is_named_by_the_filter_that_selects_it(shop, facet):
    [ranges] = shop.search("mug", facets=facet).facets.values()
    assert len(ranges) > 1
    assert ranges == {test: shop.count("mug", where=[test]) for test in ranges}


def test_the_longest_expression_is_answered(shop):
    where = " OR ".join(f"{number}<=price<{number}.5" for number in range(100, 116))
    wanted = [
        p for item in PRODUCTS for p in values(item, "price") if 100 <= p < 116 and p % 1 < 0.5
    ]
    assert shop.search("large mug", where=[where], sort="price", facets="price").total <= len(
        wanted
    )
    assert shop.count(where=[where]) == len(wanted)


def test_a_plain_search_goes_on_past_what_fits_and_still_has_a_total(shop):
    fitting = {item["key"] for item in PRODUCTS if item["text"] == "mug tiny"}
    hits = shop.search("tiny mug", k=100)
    assert (len(hits), hits.total) == (100, len(fitting))
    pages = [shop.search("tiny mug", fitting=True, offset=start, k=9) for start in range(0, 99, 9)]
    assert sorted(hit.key for hits in pages for hit in hits) == sorted(fitting)


def test_a_hit_has_its_title_and_its_labels_as_typed(shop):
    for hit, item in zip(shop.search(k=20), PRODUCTS, strict=False):
        assert (hit.key, hit.title, hit.labels) == (item["key"], item["text"], item["labels"])


def test_groups_are_what_is_counted_and_paged(shop):
    hits = shop.search("mug", group_by="brand", sort="-price", k=99)
    mugs = in_order([item for item in PRODUCTS if "mug" in item["text"]], [("price", True)])
    dearest = {}
    for item in mugs:
        dearest.setdefault(item["fields"].get("brand"), item["key"])
    assert ([hit.key for hit in hits], hits.total) == (list(dearest.values()), len(dearest))


def test_counting_iterating_batches_and_suggestions(shop):
    on_sale = [item["key"] for item in PRODUCTS if "Sale" in item["labels"]]
    assert [item.key for item in shop.items(where=["labels=sale"])] == on_sale
    assert shop.count(labels=["SALE"]) == len(on_sale)
    batch = shop.search_many(["mug", {"text": "kettle", "k": 2}, {"sort": "title"}], k=3)
    assert batch == [
        shop.search("mug", k=3),
        shop.search("kettle", k=2),
        shop.search(sort="title", k=3),
    ]
    assert shop.search(where=["key=P7|P9|p8"], sort="-key")[0].key == "P9"

    assert shop.suggest("ket", k=1) == [("kettle", shop.count("kettle"))]
    assert shop.suggest("ketle t", k=1) == [("kettle tiny", shop.count("tiny kettle"))]
    assert shop.suggest("pu", where=["brand=Nike"]) == []


def test_similar_products_and_a_search_by_vector(collection, photos):
    collection.upsert(
        {"key": n, "image": photos / f"{n}.png", "fields": {"set": n % 2}} for n in range(6)
    )
    like = collection.search(like=collection.get(2)["id"], where=["set>=0"], k=6)
    assert collection.similar(2, where=["set>=0"]) == [hit for hit in like if hit.key != "2"]
    assert [hit.fields for hit in collection.similar(2, where=["set>=0"], group_by="set")] == [
        {"set": 1}
    ]
    for query in {"text": "red"}, {"image": photos / "1.png"}:
        by_vector = collection.search(vector=(3 * collection.embed(**query)).tolist())
        assert [hit.id for hit in by_vector] == [
            hit.id for hit in collection.search(**query, words=False)
        ]


def test_a_trained_collection_is_searched_by_a_vector_too(tmp_path, photos, model):
    trained = Collection(tmp_path / "trained")
    trained.add(photos, model=model)
    [hit] = trained.search(vector=trained.embed(image=photos / "4.png"), k=1)
    assert hit.path.endswith("4.png")


def test_one_row_must_pass_and_it_is_the_one_that_is_counted(tmp_path, backbone, place):
    shirt, cap = (write_picture(tmp_path / f"{number}.png", number) for number in range(2))
    rows = [
        ("image", "size", "colour", "price", "labels"),
        (shirt, "S", "Red", "30", "Sale"),
        (shirt, "M", "Blue", "10", ""),
        (shirt, "L", "blue", "50", ""),
        (cap, "M", "Red", "20", ""),
    ]
    shop = Collection(place(tmp_path / "c"))
    shop.add(write_rows(tmp_path / "shop.csv", rows), backbone=backbone)
    assert shop.search(facets="colour").facets == {"colour": {"Red": 2, "Blue": 1}}
    hits = shop.search(where=["colour=red"], facets="size", sort="price")
    assert [hit.fields["price"] for hit in hits] == ["20", "30"]
    assert hits.facets == {"size": {"M": 1, "S": 1}}
    assert [hit.fields["price"] for hit in shop.search(sort="-price")] == ["50", "20"]
    assert shop.count(where=["label=sale AND size=M"]) == 0
    assert shop.count(where=["NOT (label=sale OR colour=red)"]) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sort": "prise"}, "no field called prise to sort by. The fields are added, box,"),
        ({"facets": ["colur"]}, "no field called colur to count by. The fields are added,"),
        ({"facets": "brand:1,2"}, "holds no numbers"),
        ({"facets": "price:cheap"}, "bounds as in price:10,25,50"),
        ({"sort": [3]}, "as a field's name"),
        ({"vector": [1, 2]}, "must have 32 finite numbers"),
    ],
)
def test_misuse_is_explained(shop, options, cause):
    with pytest.raises(HxmanError, match=cause):
        shop.search(**options)
