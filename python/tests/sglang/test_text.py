"""Mistral 7B's SentencePiece tokenizer, through SGLang's manager and its incremental decoding."""

import importlib.resources
import json
import re
import shutil

import pytest
from harness import Sidecar
from managed import Engine
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
from sglang.srt.managers.incremental_detokenize import DetokenizeState
from sglang.srt.managers.scheduler_components import output_streamer
from sglang.srt.plugins import load_plugins
from transformers import LlamaTokenizer

import logitgate

MODEL = importlib.resources.files("mistral_common") / "data/mistral_instruct_tokenizer_240323.model.v3"
DROP = {"logitgate_drop_leading_space": 1}
# The last five tokens of the third begin inside a character.
PROMPTS = ["Well?", "", "\U0001f9ff\n\n"]


@pytest.fixture(scope="module")
def mistral(binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistral")
    shutil.copy(MODEL, folder / "tokenizer.model")
    LlamaTokenizer.from_pretrained(folder).save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "vocab_size": 32768, "eos_token_id": 2}))
    with Sidecar(binary, folder) as sidecar, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOGITGATE_ADDRESS", sidecar.address)
        load_plugins()
        yield folder


@pytest.fixture(scope="module")
def engine(mistral):
    return Engine(mistral)


def answer(engine, pattern, wish=(), prompt="Well?", options=None):
    """Returns the pieces that are drawn where the model would like these, and the text that the client gets."""
    tokenizer = engine.tokenizer
    prompt_ids = [tokenizer.bos_token_id, *tokenizer.encode(prompt, add_special_tokens=False)]
    wished = tokenizer.convert_tokens_to_ids([*wish, "</s>"]) if wish else ()
    request = engine.add(pattern and {"regex": pattern}, wish=wished, prompt=prompt_ids, extra_args=options)
    engine.run()
    assert engine.reasons[request.rid] == "stop"
    tokens = engine.outputs[request.rid][:-1]

    state = DetokenizeState.from_header(header=output_streamer.build_detokenize_header(request), vocab_size=None)
    text = ""
    for count, token in enumerate(tokens, 1):
        state.append_row(rid="r", output_ids=[token], completion_tokens=count, is_beam=False, vocab_size=None)
        how = {"finished_reason": None, "trim_matched_stop": lambda output, *_: output}
        read, before = (tokenizer.decode(ids, skip_special_tokens=True) for ids in state.decode_inputs(**how))
        text += state.step(read_text=read, surr_text=before, **how)
    return tokenizer.convert_ids_to_tokens(tokens), text


@pytest.mark.parametrize("prompt", PROMPTS)
@pytest.mark.parametrize(
    ("options", "pieces", "text"),
    [
        (DROP, ["▁yes"], "yes"),
        (DROP, ["yes"], "yes"),
        (DROP, ["▁", "7"], "7"),
        (DROP, ["▁", "▁yes"], " yes"),
        (DROP | {"logitgate_budget": 1}, ["▁yes"], "yes"),
        (None, ["▁yes"], " yes"),
        (None, ["▁▁", "a"], "  a"),
        (None, ["<0x20>", "a"], " a"),
        (None, ["<0x0A>", "a"], "\na"),
    ],
)
def test_the_client_gets_the_text_that_the_grammar_saw(engine, prompt, options, pieces, text):
    assert answer(engine, text, pieces, prompt, options) == (pieces, text)


@pytest.mark.parametrize("options", [None, DROP])
@pytest.mark.parametrize("pattern", ["[a-z ]{6}", " {1,3}[a-z]{2}"])
def test_any_output_is_valid(engine, options, pattern):
    for prompt in PROMPTS * 2:
        assert re.fullmatch(pattern, answer(engine, pattern, prompt=prompt, options=options)[1])


def test_an_unconstrained_request_keeps_sglangs_text(engine):
    assert answer(engine, None, ["▁yes"], options=DROP) == (["▁yes"], " yes")


@pytest.mark.parametrize(
    ("members", "options"),
    [
        ({"regex": "yes"}, DROP),
        ({"response_format": {"type": "json_object"}}, DROP),
        ({"regex": "yes", "custom_params": {"logitgate_drop_leading_space": 0}}, {"logitgate_drop_leading_space": 0}),
        ({"regex": "yes", "continue_final_message": True}, None),
        ({}, None),
    ],
)
def test_a_new_turn_of_a_chat_drops_the_space(mistral, members, options):
    request = ChatCompletionRequest(model="any", messages=[{"role": "user", "content": "Go."}], **members)
    assert request.to_sampling_params([], {})["custom_params"] == options


def test_the_space_is_text_with_a_reasoning_parser(mistral):
    pieces, text = answer(Engine(mistral, reasoning_parser="qwen3"), "yes", ["▁yes"], options=DROP)
    assert pieces != ["▁yes"]
    assert text == "yes"


def test_another_detokenizer_stops_the_start(mistral, monkeypatch):
    monkeypatch.setenv("SGLANG_RUST_SERVER", "1")
    with pytest.raises(logitgate.Error, match="unset SGLANG_RUST_SERVER"):
        Engine(mistral)
