"""The quick way to an item's terms after a change of its fields, against the whole way."""

import random
from dataclasses import replace

from hxman import Collection
from hxman.core.items import WRITTEN, Entry, Item, Listing
from hxman.core.settings import ALL_FIELDS
from hxman.schema.term_edits import EditedTerms, terms_after_edit
from hxman.schema.terms import terms_of
from hxman.store.local.database import Database
from hxman.store.local.integrity import rebuild_postings

NAMES = ["price", "Price", "stock", "size", "size.width"]
CELLS = [1.5, 2.5, 1.0, 1, True, False, "red", "1,50", "2.25", "", [1.5, 2.5], {"width": 1.5}]


def random_row(chance):
    return {name: chance.choice(CELLS) for name in chance.sample(NAMES, chance.randrange(5))}


def item_with(row):
    entry = Entry("text", key="A", text="a red mug", rows=(row,) if row else ())
    return Item("text", "digest", (Listing(WRITTEN, entry),), id=1)


def test_gained_and_lost_terms_lead_to_all_the_new_terms():
    chance = random.Random(0)
    edits = 0
    for _ in range(3000):
        row = random_row(chance)
        old, new = item_with(row), item_with(row | {chance.choice(NAMES): chance.choice(CELLS)})
        if chance.random() < 0.1:
            new = replace(new, tags=("cup",))
        terms = terms_after_edit(old, new, ALL_FIELDS)
        assert set(terms) == terms_of(new)
        if isinstance(terms, EditedTerms):
            edits += 1
            assert terms_of(old) - terms.lost | terms.gained == terms_of(new)
    assert edits > 500


def test_a_folders_index_is_what_a_rebuild_would_make(tmp_path, backbone):
    chance = random.Random(1)
    shop = Collection(tmp_path / "c")
    shop.add(backbone=backbone)
    shop.upsert({"key": str(key), "text": "a mug"} for key in range(30))
    for _ in range(12):
        changes = ({chance.choice(NAMES): chance.choice([*CELLS, None])} for _ in range(30))
        shop.upsert({"key": str(key), "fields": fields} for key, fields in enumerate(changes))
    assert shop.check().repaired == 0

    def postings():
        rows = db.run("SELECT term, slots FROM postings")
        return {term: sorted(memoryview(slots).cast("I")) for term, slots in rows}

    db = Database(tmp_path / "c")
    edited = postings()
    with db.transaction():
        rebuild_postings(db)
    assert postings() == edited
    db.close()
