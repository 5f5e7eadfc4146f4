import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SIZE, STOP, WIDTH, Sidecar, write_tokenizer

import logitgate

pytest.register_assert_rewrite("engine_cases")


@pytest.fixture(scope="session")
def binary(tmp_path_factory) -> Path:
    if prebuilt := os.environ.get("LOGITGATE_TEST_BINARY"):  # the GPU bundle's host has no Go
        return Path(prebuilt)
    path = tmp_path_factory.mktemp("bin") / "logitgate"
    subprocess.run(["go", "build", "-o", path, "./cmd/logitgate"], cwd=ROOT, check=True)
    return path


@pytest.fixture(scope="session")
def model(tmp_path_factory) -> Path:
    return write_tokenizer(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory) -> Path:
    """The small vocabulary with markers for reasoning, as a model that an engine can configure. It has no weights."""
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


@pytest.fixture(scope="session", params=[[], ["--no-step-channel"]], ids=["channel", "grpc"])
def transport(request):
    """The flags that make a sidecar's streams take one transport or the other."""
    return request.param


@pytest.fixture(scope="session")
def sidecar(binary, model, transport):
    with Sidecar(binary, model, flags=transport) as sidecar:
        yield sidecar


@pytest.fixture
def own_sidecar(binary, model, transport):
    """A sidecar that the test may stop or restart."""
    with Sidecar(binary, model, flags=transport) as sidecar:
        yield sidecar


@pytest.fixture
def client(sidecar):
    with logitgate.Client(sidecar.address) as client:
        yield client


@pytest.fixture
def stream(client):
    with client.stream() as stream:
        yield stream
