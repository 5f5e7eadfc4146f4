"""The generate loop with proposals, on tiny models with random weights."""

import collections
import functools
import itertools
import json

import jsonschema
import pytest
from harness import PAD, STOP, TICKET, WIDTH, decode, encode

import logitgate

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
generate = pytest.importorskip("logitgate.transformers").generate

pytestmark = pytest.mark.parametrize("transport", [[]], indirect=True, ids=["channel"])


@pytest.fixture(scope="module")
def toy():
    """Its weights are large, so that every token that it has read moves its logits. Its window slides."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    tokens = {"vocab_size": WIDTH, "bos_token_id": PAD, "eos_token_id": STOP}
    config = transformers.MistralConfig(num_hidden_layers=1, sliding_window=6, initializer_range=0.3, **sizes, **tokens)
    return transformers.MistralForCausalLM(config).eval()


@pytest.mark.parametrize("temperature", [0, 1])
def test_proposals_save_passes_and_change_no_token(toy, client, temperature):
    grammar, saved = client.compile(TICKET, whitespace="compact"), 0
    for seed in range(4):
        options = {"max_new_tokens": 60, "temperature": temperature}
        plain, fast = (
            generate(toy, client, grammar, [seed], propose=n, generator=torch.manual_seed(seed), **options)
            for n in (0, 8)
        )
        assert fast.tokens == plain.tokens
        assert plain.passes == len(plain.tokens)
        jsonschema.validate(json.loads(decode(fast.tokens)), TICKET)
        saved += plain.passes - fast.passes
    assert saved > 20


def test_samples_have_the_masked_models_distribution(toy, client, monkeypatch):
    form, draws = "one {} two {} six {}", 200
    grammar, prompt = client.compile(logitgate.Regex(form.format(*["[ab]"] * 3))), encode(form.format(*"aba"))
    expected = {}
    for letters in itertools.product("ab", repeat=3):
        text = form.format(*letters)
        logits = toy(torch.tensor([prompt + encode(text)])).logits[0, len(prompt) - 1 :].detach()
        chances = logits[[4, 10, 16]][:, encode("ab")].softmax(dim=1)
        expected[text] = draws * float(chances[range(3), list(map("ab".index, letters))].prod())
    # So that the sidecar also guesses at the letters, by copying the prompt's.
    monkeypatch.setattr(logitgate.Stream, "masks", functools.partialmethod(logitgate.Stream.masks, least_chance=1e-6))

    options = {"max_new_tokens": 40, "propose": 32, "temperature": 1, "generator": torch.Generator().manual_seed(0)}
    outputs = [generate(toy, client, grammar, prompt, **options) for _ in range(draws)]
    seen = collections.Counter(decode(output.tokens) for output in outputs)
    # The 99.9th percentile of chi-squared with 7 degrees of freedom.
    assert sum((seen[text] - count) ** 2 / count for text, count in expected.items()) < 24.3
    # Forced text alone would take a pass for each letter and one for the end, so guesses were both right and wrong.
    passes = {output.passes for output in outputs}
    assert min(passes) < 4 and len(passes) > 1


def test_an_output_ends_valid_within_its_limit(toy, client):
    output = generate(toy, client, client.compile(TICKET), [1], max_new_tokens=30)
    assert output.force_closed and len(output.tokens) <= 30
    jsonschema.validate(json.loads(decode(output.tokens)), TICKET)
    with pytest.raises(logitgate.RowError, match="token_budget"):
        generate(toy, client, client.compile(TICKET), [1], max_new_tokens=5)


def test_wrong_arguments(toy, client, monkeypatch):
    grammar = client.compile(TICKET)
    with pytest.raises(ValueError, match="no tokens"):
        generate(toy, client, grammar, [], max_new_tokens=60)
    with pytest.raises(ValueError, match="temperature"):
        generate(toy, client, grammar, [1], max_new_tokens=60, temperature=-1)
    monkeypatch.setattr(toy.config, "layer_types", ["linear_attention"], raising=False)
    with pytest.raises(ValueError, match="recurrent state"):
        generate(toy, client, grammar, [1], max_new_tokens=60)
