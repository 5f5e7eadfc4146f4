"""Receipts through the Python client, with made-up logits."""

import numpy as np
import pytest
from harness import STOP, WIDTH, encode, token

import logitgate
from logitgate.v1 import receipt_pb2

COLOUR = {"enum": ["red", "green"]}


def logits_for(masses):
    logits = np.full((1, WIDTH), -np.inf, np.float32)
    logits[0, list(masses)] = np.log(list(masses.values()))
    return logits


def start(client, stream, **options):
    """Begins a colour, and at its first letter wants another."""
    sequence = stream.start(client.compile(COLOUR), receipt=logitgate.ReceiptOptions(**options))
    logits = logits_for({ord("b"): 0.7, token("red"): 0.2, token("green"): 0.1})
    return sequence, stream.mask([sequence], logits, tokens=[encode('"')]), logits


def test_a_receipt_covers_the_last_tokens_and_is_kept_after_release(client, stream):
    sequence, _, _ = start(client, stream, request_id="python-1", threshold=0.5)
    fork = stream.fork(sequence)
    receipt = stream.receipt(sequence, tokens=[token("red"), ord('"'), STOP])
    assert (receipt.ending, receipt.tokens, receipt.unmeasured_tokens) == (receipt_pb2.ENDING_FINISHED, 4, 3)
    [field] = receipt.fields
    assert (field.text, field.flagged, field.value.blocked_text) == ('"red"', True, "b")
    assert field.enum.outside_mass == pytest.approx(0.7)
    assert stream.length(sequence) == 4
    assert stream.receipt(fork, tokens=[token("green")]).fields[0].text == '"green'

    assert client.receipts("python-1") == []
    stream.release(sequence)
    stream.masks([])
    assert client.receipts("python-1") == [receipt]


def test_abstaining_is_an_error_until_a_rollback(client, stream):
    sequence, step, logits = start(client, stream, threshold=0.5, abstain=True)
    assert (step.errors[0].code, step.complete[0], stream.length(sequence)) == ("abstained", False, 1)
    assert np.isneginf(logits).all()
    assert stream.receipt(sequence).ending == receipt_pb2.ENDING_ABSTAINED
    assert stream.masks([sequence], tokens=[[token("red"), ord('"'), STOP]]).errors[0].code == "abstained"
    assert not stream.masks([sequence], keep=0).errors


def test_a_sequence_that_did_not_ask_has_none(client, stream):
    with pytest.raises(ValueError, match="keeps no receipt"):
        stream.receipt(stream.start(client.compile(COLOUR)))
