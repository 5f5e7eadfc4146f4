"""Logits that are wider than the vocabulary."""

import numpy as np
import pytest
from harness import encode

import logitgate


def test_another_models_logits_are_refused(client, stream):
    sequence = stream.start(client.compile({"const": 1}))
    with pytest.raises(logitgate.VocabularyMismatchError, match="151936 logits are too wide"):
        stream.sample([sequence], np.zeros((1, 151936), np.float32))
    with pytest.raises(logitgate.VocabularyMismatchError, match="151936 logits are too wide"):
        stream.masks([sequence]).bitmask(np.zeros((1, 151936 // 32), np.int32))


def test_wide_padding_is_masked(client, stream):
    size = client.info.vocabulary_size
    sequence = stream.start(client.compile({"const": 1}, whitespace="compact"))
    bitmask = stream.masks([sequence]).bitmask(np.ones((1, (size + 4096 + 31) // 32), np.int32))
    assert not bitmask[:, (size + 31) // 32 :].any()
    logits = np.zeros((1, size + 4096), np.float32)
    logits[:, size:] = 100
    assert stream.sample([sequence], logits).tokens.tolist() == encode("1")
