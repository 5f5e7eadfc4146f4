"""Mistral 7B's SentencePiece tokenizer, through vLLM's scheduler and its detokenizers."""

import importlib.resources
import json
import re
import shutil
from types import SimpleNamespace

import pytest
import torch
from harness import Sidecar
from scheduled import Engine
from transformers import AutoTokenizer, LlamaTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.plugins import load_general_plugins
from vllm.tokenizers.mistral import MistralTokenizer
from vllm.v1.engine.detokenizer import IncrementalDetokenizer

from logitgate import Choice, Client, Regex
from logitgate.transformers import LogitsProcessor

MODEL = importlib.resources.files("mistral_common") / "data/mistral_instruct_tokenizer_240323.model.v3"
YES_OR_NO = {"choice": ["yes", "no"]}


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistral")
    shutil.copy(MODEL, folder / "tokenizer.model")
    LlamaTokenizer.from_pretrained(folder).save_pretrained(folder)
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": 32768, "eos_token_id": 2}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def tokenizers(mistral, tmp_path_factory):
    """One for vLLM's fast detokenizer, and one for its slow one."""
    folder = tmp_path_factory.mktemp("mistral-own")
    shutil.copy(MODEL, folder / "tokenizer.model.v3")
    return AutoTokenizer.from_pretrained(mistral), MistralTokenizer.from_pretrained(str(folder))


@pytest.fixture(scope="module")
def address(binary, mistral):
    with Sidecar(binary, mistral) as sidecar, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOGITGATE_ADDRESS", sidecar.address)
        load_general_plugins()
        yield sidecar.address


@pytest.fixture(scope="module")
def engine(address, mistral):
    return Engine(mistral)


def chat(constraint, **more):
    request = ChatCompletionRequest(
        messages=[{"role": "user", "content": "Go."}], structured_outputs=constraint, **more
    )
    return request.to_sampling_params(40, {})


def completion(constraint, **more):
    return CompletionRequest(prompt="Go.", structured_outputs=constraint, **more).to_sampling_params(40, {})


def answer(engine, tokenizers, params, wish=(), prompt="[INST] Well? [/INST]"):
    """Returns the pieces that are drawn where the model would like these, and the text that the client gets."""
    fast = tokenizers[0]
    prompt_ids = [fast.bos_token_id, *fast.encode(prompt, add_special_tokens=False)]
    wished = fast.convert_tokens_to_ids([*wish, "</s>"]) if wish else ()
    request = engine.add(params=engine.verified(params), wish=wished, prompt=prompt_ids)
    engine.run()
    assert engine.reasons[request.request_id] == "stop"
    *tokens, stop = engine.outputs[request.request_id]

    texts = set()
    for tokenizer in tokenizers:
        sent = SimpleNamespace(request_id="r", sampling_params=params, prompt_token_ids=prompt_ids, prompt_embeds=None)
        detokenizer = IncrementalDetokenizer.from_new_request(tokenizer=tokenizer, request=sent)
        streamed = ""
        for token in [*tokens, stop]:
            detokenizer.update([token], token == stop)
            streamed += detokenizer.get_next_output_text(token == stop, delta=True)
        texts |= {streamed, detokenizer.get_next_output_text(True, delta=False)}
    [text] = texts
    return fast.convert_ids_to_tokens(tokens), text


@pytest.mark.parametrize("prompt", ["[INST] Well? [/INST]", ""], ids=["vllm-keeps-the-space", "vllm-drops-it"])
@pytest.mark.parametrize(
    ("make", "constraint", "pieces", "text"),
    [
        (chat, YES_OR_NO, ["▁yes"], "yes"),
        (chat, YES_OR_NO, ["yes"], "yes"),
        (chat, {"regex": r"\d"}, ["▁", "7"], "7"),
        (chat, {"json": {"const": True}, "disable_any_whitespace": True}, ["▁true"], "true"),
        (chat, {"choice": [" yes"]}, ["▁", "▁yes"], " yes"),
        (completion, {"choice": [" yes"]}, ["▁yes"], " yes"),
        (completion, {"regex": " {2}a"}, ["▁▁", "a"], "  a"),
        (completion, {"regex": " a"}, ["<0x20>", "a"], " a"),
    ],
)
def test_the_client_gets_the_text_that_the_grammar_saw(engine, tokenizers, prompt, make, constraint, pieces, text):
    assert answer(engine, tokenizers, make(constraint), pieces, prompt) == (pieces, text)


@pytest.mark.parametrize("make", [chat, completion])
@pytest.mark.parametrize("pattern", ["[a-z ]{6}", " {1,3}[a-z]{2}", "[a-z]{1,4}"])
def test_any_output_is_valid(engine, tokenizers, make, pattern):
    for n in range(8):
        params = make({"regex": pattern}, vllm_xargs={"logitgate_budget": n // 4})
        _, text = answer(engine, tokenizers, params, prompt="Go" * (n % 2))
        assert re.fullmatch(pattern, text)


@pytest.mark.parametrize(
    ("make", "more", "is_natural"),
    [
        (chat, {"vllm_xargs": {"logitgate_drop_leading_space": 0}}, False),
        (chat, {"continue_final_message": True, "add_generation_prompt": False}, False),
        (completion, {}, False),
        (completion, {"vllm_xargs": {"logitgate_drop_leading_space": 1}}, True),
    ],
)
def test_the_piece_stays_masked_where_its_space_is_text(engine, tokenizers, make, more, is_natural):
    pieces, text = answer(engine, tokenizers, make(YES_OR_NO, **more), ["▁yes"])
    assert (pieces == ["▁yes"]) == is_natural
    assert text in ("yes", "no")


def test_a_response_begins_a_new_turn(engine, tokenizers):
    text = {"format": {"type": "json_schema", "name": "flag", "schema": {"const": True}}}
    params = ResponsesRequest(input="Go.", text=text).to_sampling_params(40, {})
    assert answer(engine, tokenizers, params, ["▁true"]) == (["▁true"], "true")


def test_the_space_is_text_after_reasoning(engine):
    params, config = chat(YES_OR_NO), engine.config.structured_outputs_config
    params.verify(engine.config.model_config, None, type(config)(reasoning_parser="qwen3"), engine.manager.tokenizer)
    assert params.extra_args["logitgate_drop_leading_space"] == 0


def test_an_unconstrained_request_keeps_vllms_text(engine, tokenizers):
    assert answer(engine, tokenizers, chat(None), ["▁yes"]) == (["▁yes"], " yes")


def with_transformers(address, tokenizer, spec, **options):
    """Returns the first pieces of random outputs, their texts alone, and their texts as a pipeline gives them."""
    noise = torch.Generator().manual_seed(0)
    ids = torch.tensor([tokenizer.encode("Go", add_special_tokens=False)] * 32)
    with Client(address) as client, LogitsProcessor(client, client.compile(spec), **options) as processor:
        for _ in range(8):
            scores = processor(ids, torch.rand((len(ids), 32768), generator=noise))
            ids = torch.hstack([ids, scores.argmax(dim=1, keepdim=True)])
    alone = tokenizer.batch_decode(ids[:, 1:], skip_special_tokens=True)
    piped = [text.removeprefix("Go") for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]
    return tokenizer.convert_ids_to_tokens(ids[:, 1].tolist()), alone, piped


@pytest.mark.parametrize("pattern", ["yes|no", "[a-z ]{6}", " {1,3}[a-z]{2}"])
def test_what_transformers_decodes_is_valid(address, tokenizers, pattern):
    pieces, alone, _ = with_transformers(address, tokenizers[0], Regex(pattern), drop_leading_space=True)
    _, _, piped = with_transformers(address, tokenizers[0], Regex(pattern), drop_leading_space=False)
    assert any(piece.startswith("▁") for piece in pieces)
    assert all(re.fullmatch(pattern, text) for text in alone + piped)


@pytest.mark.parametrize("mode", ["sidecar", "engine"])
@pytest.mark.parametrize("pattern", ["yes|no", "[a-z ]{6}", " ?(yes|no)"])
def test_by_default_it_is_valid_however_it_is_decoded(address, tokenizers, pattern, mode):
    _, alone, piped = with_transformers(address, tokenizers[0], Regex(pattern), mode=mode)
    assert alone == piped
    assert all(re.fullmatch(pattern, text) for text in alone)


def test_json_keeps_its_natural_first_piece(address, tokenizers):
    pieces, _, _ = with_transformers(address, tokenizers[0], {"type": "boolean"})
    assert "▁true" in pieces or "▁false" in pieces


@pytest.mark.parametrize("spec", [Regex(" yes"), Regex(" yes|no"), Choice([" yes", "no"])])
def test_a_first_space_that_matters_needs_the_way_of_decoding(address, tokenizers, spec):
    with pytest.raises(ValueError, match="drop_leading_space"):
        with_transformers(address, tokenizers[0], spec)
