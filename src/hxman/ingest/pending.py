"""Items that lack their rows, though no source has anything new to say of them."""

from hxman.core.items import Item
from hxman.index.progress import WAITING_TEXTS
from hxman.index.stored_models import model_in
from hxman.ingest import spaces
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import log
from hxman.models.coding import BulkCoder
from hxman.store.protocol import MAIN


def encode(editor: IndexWriter, coder: BulkCoder) -> list[Item]:
    """Returns the files that cannot be read. Texts that cannot be encoded go on waiting.

    Such items have waited for the model for Chinese, have gone back to what the user wrote,
    or were changed during a move to another model that was given up.
    """
    items = [*spaces.lacking(editor, MAIN), *editor.find(WAITING_TEXTS)]
    left = list(spaces.fill(editor, MAIN, coder, items))
    if texts := sum(item.kind == "text" for item in left):
        log.warning("%s texts wait to be encoded. %s", f"{texts:,}", spaces.TEXTS_MUST_WAIT)
    return [item for item in left if item.kind != "text"]


def encode_in_every_space(editor: IndexWriter) -> None:
    if editor.store.spaces and (spaces.lacking(editor, MAIN) or editor.store.ids(WAITING_TEXTS, 1)):
        model = model_in(editor.store)
        for item in encode(editor, BulkCoder(model)):
            log.warning("The picture of %s cannot be read, so no search finds it.", item.name)
        spaces.keep_backbone_space(editor, model)
