"""Learning a scorer: its maps from training pairs, and its weights from held-out ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hxman.core.features import MODALITIES, Features, Modality
from hxman.methods.base import Method
from hxman.methods.examples import Examples, Validation
from hxman.methods.scorer import labels, pairing
from hxman.methods.scorer.scorer import Evidence, Scorer, ScorerWeights, State
from hxman.methods.summaries import GROUP_SIZE
from hxman.util.arrays import Bools, Floats, Ints

# Each label adds a byte to every stored vector.
_MAX_LABELS = 128


@dataclass
class Fitting:
    """The training of one scorer. It learns the labels that enough pictures share, if any."""

    method: Method
    """Fitted already. Its values join in if that helps."""
    training: Examples
    validation: Validation
    names: Features | None
    """The labels' own names, as texts."""
    learns_pairing: bool

    @cached_property
    def scorer(self) -> Scorer:
        """The scorer whose maps have not seen the held-out pairs."""
        weights = ScorerWeights()
        validation = self.validation
        if self.learns_pairing:
            weights = pairing.choose_weights(self.training, self.method.seed)
        uses_labels = len(self._learnable_labels) > 0
        scorer = self._learned(self.training, weights, uses_labels)
        scorer = pairing.calibrated(scorer, validation.held_out())
        scorer = pairing.familiar_with(scorer, self.training)
        if not uses_labels:
            return scorer
        images = self._evidence_with_values(scorer, "image")
        texts = self._evidence_with_values(scorer, "text")
        weights = labels.choose_weights(scorer, validation, images, texts, self.learns_pairing)
        return replace(scorer, weights=weights)

    def refitted(self, everything: Examples) -> Scorer | None:
        """Learn the maps again from all the pairs. Give None if the scorer adds nothing."""
        weights = self.scorer.weights
        uses_labels = weights.label_score is not None
        if not (weights.pairing or weights.hubs or uses_labels):
            return None
        state = self._learned(everything, weights, uses_labels).state
        return pairing.familiar_with(Scorer(weights, self.scorer.state | state), everything)

    def _evidence_with_values(self, scorer: Scorer, modality: Modality) -> Evidence:
        """Give the validation items' evidence with the method's values, which may get a weight."""
        with_values = replace(scorer, weights=replace(scorer.weights, values=1))
        items = self.validation.database.of(modality)
        return with_values.evidence(modality, items.pooled, self.method.project(modality, items))

    def _learned(self, examples: Examples, weights: ScorerWeights, uses_labels: bool) -> Scorer:
        # A label's name should be a familiar query.
        names = self.names.pooled if uses_labels and self.names else None
        state = pairing.learn(examples, weights.pairing > 0, self.method.seed, names)
        if uses_labels:
            state |= self._heads(examples)
        return pairing.with_hubs(Scorer(weights, state))

    def _heads(self, examples: Examples) -> State:
        return {
            f"{modality}.labels": labels.label_head(*self._taught(examples, modality), penalty)
            for modality, penalty in self._penalties.items()
        }

    @cached_property
    def _learnable_labels(self) -> Ints:
        """The commonest labels, by number, of those that several pictures have and several lack.

        The head of a label that one picture has, or that one picture lacks, is that picture.
        """
        if self.training.labels is None:
            return np.zeros(0, int)
        has_label = self.training.image_labels()
        having = has_label.sum(axis=0)
        lacking = has_label.any(axis=1).sum() - having
        commonest = np.argsort(-having, stable=True)
        is_safe = np.minimum(having, lacking) >= GROUP_SIZE
        return np.asarray(commonest[is_safe[commonest]][:_MAX_LABELS])

    @cached_property
    def _penalties(self) -> dict[Modality, float]:
        """The L2 penalty of each modality's label head, as chosen on the held-out pairs."""
        held_out = self.validation.held_out()
        return {
            modality: labels.choose_penalty(
                self._taught(self.training, modality), self._labelled(held_out, modality)
            )
            for modality in MODALITIES
        }

    def _taught(self, examples: Examples, modality: Modality) -> tuple[Floats, Bools]:
        """Give what a label head learns from, which includes the labels' own names."""
        if self.names:
            examples = examples.with_names(self.names)
        return self._labelled(examples, modality)

    def _labelled(self, examples: Examples, modality: Modality) -> tuple[Floats, Bools]:
        """Give the embeddings that have any label, and which of the learnable labels they have."""
        has_label = examples.image_labels() if modality == "image" else examples.label_matrix() > 0
        rows = has_label.any(axis=1)
        return examples.of(modality).pooled[rows], has_label[rows][:, self._learnable_labels]
