import importlib.util
import json
import os
from pathlib import Path

import pytest
from harness import SIZE, STOP, WIDTH, Sidecar, write_tokenizer

import logitgate

# Without vLLM, its name finds this folder, which has no origin.
if not getattr(importlib.util.find_spec("vllm"), "origin", None):
    collect_ignore_glob = ["test_*.py"]

os.environ["VLLM_NO_USAGE_STATS"] = "1"


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory) -> Path:
    """The small vocabulary with markers for reasoning, as a model that vLLM can configure. It has no weights."""
    folder = write_tokenizer(tmp_path_factory.mktemp("chat-model"))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    for token, marker in enumerate(["<think>", "</think>", "<tool_call>", "</tool_call>"], SIZE):
        tokenizer["added_tokens"].append({"id": token, "content": marker, "special": False})
    for added in tokenizer["added_tokens"]:
        added.update(single_word=False, lstrip=False, rstrip=False, normalized=False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": WIDTH, "eos_token_id": STOP}
    for name, content in {
        "tokenizer": tokenizer | {"decoder": byte_level, "pre_tokenizer": byte_level},
        "tokenizer_config": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<stop>", "pad_token": "<pad>"},
        "config": config,
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def sidecar(binary, chat_model, monkeypatch):
    with Sidecar(binary, chat_model) as sidecar:
        monkeypatch.setenv("LOGITGATE_ADDRESS", sidecar.address)
        yield sidecar


@pytest.fixture
def attached(sidecar):
    """Loads the plugin as vLLM does."""
    from vllm.plugins import load_general_plugins

    load_general_plugins()


@pytest.fixture(params=["resident-sync", "resident-async", "dense-async", "sidecar-sync", "sidecar-async"])
def make_engine(request, attached, chat_model, monkeypatch):
    from scheduled import Engine
    from workers import OtherDevice, Workers

    path, scheduling = request.param.split("-")
    if path == "sidecar":
        monkeypatch.setenv("LOGITGATE_MODE", "sidecar")

    def make(**options):
        workers = OtherDevice if path == "dense" else Workers
        engine = Engine(chat_model, asynchronous=scheduling == "async", **{"workers": workers} | options)
        assert engine.manager.logitgate.path.kind == path.replace("sidecar", "handover")
        return engine

    return make


@pytest.fixture(scope="module")
def awkward_client(binary, tmp_path_factory):
    """A client of a sidecar with the vocabulary of random_calls."""
    import random_calls

    model = random_calls.write_tokenizer(tmp_path_factory.mktemp("awkward"))
    with Sidecar(binary, model) as sidecar, logitgate.Client(sidecar.address) as client:
        yield client
