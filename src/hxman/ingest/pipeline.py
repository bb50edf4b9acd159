"""What the steps of one job share."""

from hxman.core.items import Item
from hxman.index.feature_flags import FeatureFlags
from hxman.index.stored_models import model_in
from hxman.ingest import spaces
from hxman.ingest.writer import IndexWriter
from hxman.models.coding import BulkCoder, Coders
from hxman.models.model import Model


class Pipeline:
    """The writer, the collection's present model and features, and what could not be read."""

    def __init__(
        self, index: IndexWriter, coders: Coders | None = None, model: Model | None = None
    ) -> None:
        """`model` spares it reading the main space's model again."""
        self.index = index
        self.coders = coders or Coders()
        self.flags = FeatureFlags.of(index.store)
        self.model = model or model_in(index.store)
        self.may_refit = True
        """False while other partitions write, since they would go on with the old codes."""
        self.unreadable: list[Item] = []
        self._coder: BulkCoder | None = None

    @property
    def coder(self) -> BulkCoder:
        """The coder of the present model. It is made only if something needs encoding."""
        if self._coder is None:
            self._coder = self.coders(self.model)
        return self._coder

    def use(self, coder: BulkCoder) -> None:
        """Go on with this coder, whose model the main space now has."""
        self._coder = coder
        self.model = coder.model

    def refit_if_due(self) -> None:
        if not self.may_refit:
            return
        self.model = spaces.refitted_if_due(self.index.store, self.model)
        if self._coder:
            self._coder.model = self.model
