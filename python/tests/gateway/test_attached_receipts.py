"""The gateway's binary and a real sidecar, around a scripted backend that does what vLLM's plugin does."""

import numpy as np
import pytest
from gateways import gateway
from harness import STOP, WIDTH, encode

import logitgate

SCHEMA = {"enum": ["red", "green"]}


def test_the_sidecars_receipt_comes_with_the_answer(binary, backend, sidecar, client, stream):
    def reply():
        options = logitgate.ReceiptOptions(request_id=backend.requests[-1]["vllm_xargs"]["logitgate_receipt"])
        sequence = stream.start(client.compile(SCHEMA), receipt=options)
        logits = np.full((1, WIDTH), -np.inf, np.float32)
        logits[0, encode("br")] = 0
        stream.mask([sequence], logits, tokens=[encode('"')])
        stream.masks([sequence], tokens=[[*encode('red"'), STOP]])
        stream.release(sequence)
        stream.masks([])
        return {"content": '"red"'}

    backend.replies.append(reply)
    with gateway(binary, backend.url, "--sidecar", sidecar.address) as running:
        completion = running.client.chat.completions.create(
            model="scripted",
            messages=[{"role": "user", "content": "Which colour?"}],
            response_format={"type": "json_schema", "json_schema": {"name": "colour", "schema": SCHEMA}},
            extra_body={"logitgate": {"receipt": True}},
        )
    [attached] = completion.model_extra["logitgate"]["receipts"]
    assert attached["receipt"]["fields"][0]["enum"]["outside_mass"] == pytest.approx(0.5)
