"""Engines of every kind of tokenizer, on a sidecar that was started without one."""

import json
import os
import re
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import real_tokenizers
from harness import SIZE, TICKET, Sidecar, unpack
from scheduled import Engine, configure
from transformers import AutoTokenizer
from transformers.tokenization_utils_sentencepiece import SentencePieceBackend
from vllm.sampling_params import RequestOutputKind
from vllm.tokenizers import get_tokenizer
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine.detokenizer import IncrementalDetokenizer

import logitgate
from logitgate.vllm._vocabulary import vocabulary_of

# Characters of two, three and four bytes, which most of these vocabularies must spell in parts.
PATTERN = "[à-ÿ]{2} [龍-龥]{2}\n[🦄-🦓]{2} [a-z]{3,9}"
TOOLS = [{"name": "file_ticket", "parameters": TICKET}]
HERMES = (
    "{% for message in messages %}{{ message.content }}{% for call in message.tool_calls %}<tool_call>\n"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n'
    "</tool_call>{% endfor %}<stop>{% endfor %}"
)


@pytest.fixture
def sidecar(binary, monkeypatch):
    with Sidecar(binary) as sidecar:
        monkeypatch.setenv("LOGITGATE_ADDRESS", sidecar.address)
        yield sidecar


def served_text(engine, request):
    """Returns the text as vLLM's own detokenizer makes it for the client."""
    assert engine.reasons[request.request_id] == "stop"
    request.sampling_params.output_kind = RequestOutputKind.FINAL_ONLY
    detokenizer = IncrementalDetokenizer.from_new_request(engine.manager.tokenizer, request)
    detokenizer.update(engine.outputs[request.request_id], stop_terminated=True)
    return detokenizer.output_text


def add_requests(engine):
    options = {"prompt": engine.manager.tokenizer.encode("Go on."), "extra_args": {"logitgate_whitespace": "compact"}}
    return [(engine.add({"json": TICKET}, **options), engine.add({"regex": PATTERN}, **options)) for _ in range(2)]


def check_outputs(engine, requests):
    for ticket, text in requests:
        jsonschema.validate(json.loads(served_text(engine, ticket)), TICKET)
        assert re.fullmatch(" ?" + PATTERN, served_text(engine, text))


@pytest.mark.parametrize("kind", ["tekken", "mistral_sentencepiece", "tiktoken"])
def test_the_scheduler_serves_valid_output(attached, tmp_path, kind):
    engine = Engine(tmp_path, loading=getattr(real_tokenizers, kind)(tmp_path))
    assert not engine.manager.logitgate.sidecar.client()._channel.info().warming
    requests = add_requests(engine)
    engine.run()
    check_outputs(engine, requests)


@pytest.mark.parametrize("mode", ["engine", "sidecar"])
def test_two_engines_share_a_sidecar_and_outlast_its_restart(
    attached, sidecar, chat_model, tmp_path, monkeypatch, mode
):
    monkeypatch.setenv("LOGITGATE_MODE", mode)
    engines = [Engine(chat_model), Engine(tmp_path, loading=real_tokenizers.tiktoken(tmp_path))]
    requests = [add_requests(engine) for engine in engines]
    for engine in engines:
        engine.run_until_all_have(2)
    sidecar.restart()
    while any(engine.scheduler.has_requests() for engine in engines):
        for engine in engines:
            engine.step()
    for engine, own in zip(engines, requests, strict=True):
        check_outputs(engine, own)
    with logitgate.Client(sidecar.address) as client:
        assert len(client._channel.info().vocabularies) == 2


def test_the_engines_template_and_stops_are_supplied(attached, sidecar, chat_model, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (tmp_path / "template.jinja").write_text(HERMES)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [SIZE - 1]}))
    parser = FlexibleArgumentParser()
    parser.add_argument("--chat-template")
    parser.parse_args(["--chat-template", str(tmp_path / "template.jinja")])
    config = configure(chat_model, loading={"generation_config": str(tmp_path)})

    with logitgate.Client(sidecar.address, vocabulary=vocabulary_of(config.model_config)) as client:
        assert client.info.stop_tokens == (SIZE - 2, SIZE - 1)
        assert first_masks(client, logitgate.Tools(TOOLS, tool_choice="required")) == first_masks(
            client, logitgate.Tools(TOOLS, tool_choice="required", format="hermes")
        )


@pytest.mark.parametrize("kind", ["tekken", "mistral_sentencepiece"])
def test_mistrals_tokenizer_is_the_same_in_transformers(sidecar, tmp_path, kind):
    tokenizer = get_tokenizer(str(tmp_path), **getattr(real_tokenizers, kind)(tmp_path))
    with (
        logitgate.Client(sidecar.address, tokenizer=tokenizer) as wrapped,
        logitgate.Client(sidecar.address, tokenizer=tokenizer.transformers_tokenizer) as client,
    ):
        assert client._info.text_fingerprint == wrapped._info.text_fingerprint
        assert client.info.drops_leading_space == (kind != "tekken")


def test_an_added_token_of_a_slow_sentencepiece_tokenizer_is_no_text(sidecar):
    tokenizer = SentencePieceBackend(vocab_file=str(real_tokenizers.SENTENCEPIECE), eos_token="</s>")
    tokenizer.add_tokens(["<think>"])
    think, letter = tokenizer.convert_tokens_to_ids(["<think>", "a"])
    with logitgate.Client(sidecar.address, tokenizer=tokenizer) as client:
        [allowed] = unpack(np.array(first_masks(client, logitgate.Regex("<think>|a")), np.int32))
    assert allowed[letter] and not allowed[think]


def first_masks(client, spec):
    with client.stream() as stream:
        return stream.masks([stream.start(client.compile(spec))]).bitmask().tolist()


def test_a_tokenizer_without_exact_bytes_stops_start_up(attached, chat_model, tmp_path):
    shutil.copytree(chat_model, tmp_path, dirs_exist_ok=True)
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text())
    tokenizer["decoder"] = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(logitgate.VocabularyMismatchError, match="cannot be known"):
        Engine(tmp_path)


@pytest.mark.parametrize(
    ("name", "format"), [("qwen3", None), ("deepseek-v3", None), ("llama3.1", "llama3"), ("gemma3", "pythonic")]
)
def test_it_serves_as_the_tokenizers_files_do(binary, sidecar, name, format):
    """The format is detected where the template writes calls."""
    if "LOGITGATE_CORPORA" not in os.environ:
        pytest.skip("LOGITGATE_CORPORA is not set")
    folder = Path(os.environ["LOGITGATE_CORPORA"], "tokenizers", name)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tools = logitgate.Tools(TOOLS, tool_choice="required", reasoning=False, format=format)
    prompt = tokenizer.encode("File a red ticket, with the count 12 and the note urgent.")
    with (
        Sidecar(binary, folder) as loaded,
        logitgate.Client(loaded.address, tokenizer=tokenizer) as expected,
        logitgate.Client(sidecar.address, tokenizer=tokenizer) as client,
    ):
        assert expected._info.is_own
        assert set(tokenizer.all_special_ids) <= set(expected._info.control_tokens)
        assert client.info == expected.info
        assert client._info.text_fingerprint == expected._info.text_fingerprint
        for spec in TICKET, logitgate.Regex(PATTERN), tools:
            assert list(walk(client, spec, prompt)) == list(walk(expected, spec, prompt))


def walk(client, spec, prompt):
    """Yields the masks, forced tokens and proposals along a seeded output."""
    random = np.random.default_rng(0)
    with client.stream() as stream:
        rows, tokens = [stream.start(client.compile(spec, whitespace="spaced"), prompt=prompt)], []
        for _ in range(12):
            step = stream.masks(rows, tokens=[tokens], forced=True, propose=8)
            step.raise_for_errors()
            if step.finished[0]:
                return
            yield step.bitmask().tobytes(), step.forced, step.proposals
            tokens = [int(random.choice(np.flatnonzero(unpack(step.bitmask())[0])))]
