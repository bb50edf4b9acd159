"""The English sentence model, which compares texts by their meaning."""

import numpy as np
import pytest
from tiny import write_sentence_model

from hxman import HxmanError
from hxman.encoders import hub, sentences
from hxman.encoders.sentences import SentenceModel
from hxman.util.arrays import unit

TEXTS = ["A puppy plays on the sand", "dog at the beach", "Café 12-Gauge Angle", "so long " * 200]


@pytest.mark.real
def test_it_computes_what_transformers_does_in_any_batch():
    import torch
    import transformers

    files = *sentences.FILES, "config.json", "tokenizer_config.json"
    folder = hub.fetched(*sentences.ENGLISH, files)
    tokenize = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        each = (tokenize(t, truncation=True, max_length=128, return_tensors="pt") for t in TEXTS)
        theirs = unit(np.array([model(**ids).last_hidden_state[0].mean(dim=0) for ids in each]))

    ours = SentenceModel.fetched(sentences.ENGLISH)
    together = ours.embed(TEXTS)
    np.testing.assert_allclose(together, theirs, atol=1e-3)
    np.testing.assert_allclose(together, [ours.embed([text])[0] for text in TEXTS], atol=1e-6)


def test_a_file_that_is_cut_short_gets_a_sentence(tmp_path, monkeypatch):
    weights = write_sentence_model(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:100_000])
    monkeypatch.setattr(hub, "fetched", lambda *_, is_optional: tmp_path)
    with pytest.raises(HxmanError, match="are damaged; delete"):
        SentenceModel.fetched(sentences.ENGLISH)
