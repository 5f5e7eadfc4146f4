"""A model on each device that the host has, with the embedded sidecar and no option set, as in the guide."""

import os
import re
from unittest import mock

import pytest
from harness import PAD, STOP, WIDTH, decode, encode

import logitgate

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
adapter = pytest.importorskip("logitgate.transformers")

PATTERN = r"name: [a-z]{3,9}, count: [0-9]{1,3}\."


@pytest.fixture(scope="module")
def client(binary, chat_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(chat_model)
    with (
        mock.patch.dict(os.environ, LOGITGATE_BINARY=str(binary)),
        logitgate.Client("embedded", tokenizer=tokenizer) as client,
    ):
        yield client


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))])
def toy(request):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    tokens = {"vocab_size": WIDTH, "bos_token_id": PAD, "eos_token_id": STOP, "pad_token_id": PAD}
    config = transformers.MistralConfig(num_hidden_layers=1, initializer_range=0.3, **sizes, **tokens)
    return transformers.MistralForCausalLM(config).eval().to(request.param)


def complete(toy, processor, **options):
    torch.manual_seed(0)
    ids = torch.tensor([encode("ab"), encode("cd")], device=toy.device)
    with processor:
        outputs = toy.generate(
            ids, attention_mask=torch.ones_like(ids), logits_processor=[processor], max_new_tokens=40, **options
        )
    return [decode(output) for output in outputs[:, 2:].tolist()]


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 3}], ids=["greedy", "sampled", "beams"])
def test_both_modes_give_the_same_valid_texts(client, toy, options):
    grammar, beams = client.compile(logitgate.Regex(PATTERN)), options.get("num_beams", 1)
    by_sidecar, by_engine = (
        complete(toy, adapter.LogitsProcessor(client, grammar, num_beams=beams, mode=mode), **options)
        for mode in ("sidecar", "engine")
    )
    assert by_sidecar == by_engine
    assert all(re.fullmatch(PATTERN, text) for text in by_sidecar)


@pytest.mark.parametrize("temperature", [0, 1])
def test_proposals_change_no_token(client, toy, temperature):
    grammar = client.compile(logitgate.Regex(PATTERN))
    options = {"max_new_tokens": 40, "temperature": temperature}
    plain, fast = (
        adapter.generate(toy, client, grammar, encode("ab"), propose=n, generator=torch.manual_seed(0), **options)
        for n in (0, 8)
    )
    assert fast.tokens == plain.tokens
    assert fast.passes < plain.passes
    assert re.fullmatch(PATTERN, decode(fast.tokens))
