"""How good a search's hits are: by the model's scores, and by what the pairs files say."""

from dataclasses import dataclass

import numpy as np

from hxman.collection.reader import Answer, View
from hxman.data.content import digest
from hxman.data.images import ImageFile
from hxman.items import Item, labels_of
from hxman.model.queries import Term

_FAR_BEHIND_THE_BEST = 0.05


def strong_count(view: View, terms: list[Term], answer: Answer) -> int | None:
    """How many hits come before they turn weak. None where the scores' scale is not known."""
    model, ids = view.model, [hit.id for hit in answer.hits]
    least = model.least_match(terms[0].modality, answer.modality)
    if least is None or len(terms) > 1:
        return None
    stored = view.snapshot.vectors(answer.modality, ids)
    cosines = model.embeddings(stored) @ model.embeddings(answer.query.vectors)[0]
    if terms[0].modality != answer.modality:  # Long texts score higher with everything.
        least = max(least, cosines.max(initial=0) - _FAR_BEHIND_THE_BEST)
    # The ranking need not follow these cosines, so take the cut that misplaces the fewest.
    return int(np.cumsum([0, *np.where(cosines >= least, 1, -1)]).argmax())


@dataclass(frozen=True)
class Truth:
    """What the collection's sources say of a query that is one of their items."""

    query: list[Item]
    partner_digests: set[str]
    labels: set[str]

    @staticmethod
    def of(view: View, terms: list[Term]) -> "Truth":
        content, known = terms[0].content, []
        if len(terms) == 1 and isinstance(content, str | ImageFile):
            own_digest = digest(content) if isinstance(content, str) else content.digest
            known = view.snapshot.with_digest(terms[0].modality, own_digest)
        paired = {o.content.digest for item in known for o in view.snapshot.partners(item.id)}
        return Truth(known, paired, labels_of(known))

    def is_right(self, hit: list[Item]) -> bool | None:
        """Its own partner is right, and so is whatever shares a label. None where nothing tells."""
        if hit[0].content.digest in self.partner_digests:
            return True
        if self.labels:
            return bool(self.labels & labels) if (labels := labels_of(hit)) else None
        is_across = self.partner_digests and self.query[0].entry.modality != hit[0].entry.modality
        return False if is_across else None
