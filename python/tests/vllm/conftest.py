import importlib.util
import os

import pytest
from harness import Sidecar

import logitgate

# Without vLLM, its name finds this folder, which has no origin.
if not getattr(importlib.util.find_spec("vllm"), "origin", None):
    collect_ignore_glob = ["test_*.py"]

os.environ["VLLM_NO_USAGE_STATS"] = "1"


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


@pytest.fixture
def attached_without_sidecar(monkeypatch):
    """For the hooks in vLLM's parsers, which call none."""
    from logitgate.vllm import _hooks

    monkeypatch.setenv("LOGITGATE_ADDRESS", "unix:///nowhere")
    _hooks.attach()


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
