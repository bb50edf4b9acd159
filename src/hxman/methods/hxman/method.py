"""HX_MAN behind the method contract. Torch is imported only to train."""

from collections.abc import Mapping
from importlib import import_module

import numpy as np

from hxman.core.features import Features, Modality
from hxman.messages.errors import one_of
from hxman.messages.notices import notice
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.hxman.feedback import fit_feedback, with_feedback
from hxman.methods.hxman.runtime import ForwardPass
from hxman.methods.hxman.settings import PRESETS, DefaultSettings, NetworkSettings, PaperSettings
from hxman.methods.settings import LOOP_LIBRARIES
from hxman.util.arrays import Floats, spans

_BATCH_SIZE = 64


class HxMan(Method):
    """The attention network of the paper, trained by one of three recipes."""

    name = "hxman"
    Settings = DefaultSettings
    needs_tokens = True
    needs_validation = True
    libraries = LOOP_LIBRARIES

    @classmethod
    def settings_class(cls, given: Mapping[str, object]) -> type[NetworkSettings]:
        preset = one_of(notice("method.preset"), given.get("preset", "default"), PRESETS)
        return PRESETS[preset]

    @property
    def tuned_blocks(self) -> int:
        return int(self.settings.tuned_blocks)

    def lengths(self) -> list[int]:
        settings: NetworkSettings = self.settings
        return settings.lengths(self.bits)

    def shortened(self, bits: int) -> Method:
        # Its own prefixes may never have been trained.
        short = HxMan(bits, self.seed, dict(self.settings) | {"nested": "off"})
        for name, weights in self.state.items():
            if name.endswith(".feedback"):
                weights = weights[:bits, :bits]
            elif ".hash." in name or ".shortcut." in name:
                weights = weights[:bits]
            short.state[name] = weights
        return short

    def attention(self, modality: Modality, features: Features) -> Floats:
        return ForwardPass(self.state, self.settings, modality, features).attention

    def load_libraries(self) -> None:
        super().load_libraries()
        if isinstance(self.settings, PaperSettings):
            import_module("gensim.models")

    def _learn(self, examples: Examples, session: Session) -> None:
        import torch

        from hxman.methods.hxman import label_recipe, pair_recipe, paper_recipe
        from hxman.methods.hxman.training import Job

        training, validation = session.with_validation(examples, self.seed)
        job = Job(
            training, validation, self.bits, self.seed, session.checkpoint, session.stop_after
        )
        recipe = pair_recipe if examples.labels is None else label_recipe
        if isinstance(self.settings, PaperSettings):
            recipe = paper_recipe
        elif self.settings.nested == "auto":  # Telling single items apart has no bits to spare.
            self.settings = self.settings.but(nested="on" if recipe is label_recipe else "off")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            network = recipe.train(job, self.settings).cpu()
        self.state = {name: w.numpy() for name, w in network.state_dict().items()}
        self.kept_epochs = job.kept_epochs
        if recipe is pair_recipe:
            images = self.project_images(training.images)
            texts = self.project_texts(training.texts)
            self.state["image.feedback"] = fit_feedback(images, texts)
            self.state["text.feedback"] = fit_feedback(texts, images)

    def _project(self, modality: Modality, features: Features) -> Floats:
        values = np.empty((len(features), self.bits), np.float32)
        for span in spans(len(features), _BATCH_SIZE):
            values[span] = ForwardPass(
                self.state, self.settings, modality, features.take(span)
            ).values()
        feedback = self.state.get(f"{modality}.feedback")
        return values if feedback is None else with_feedback(values, feedback)
