import importlib.util

import pytest
from harness import Sidecar

# Without SGLang, its name finds this folder, which has no origin.
if not getattr(importlib.util.find_spec("sglang"), "origin", None):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def sidecar(binary, chat_model, monkeypatch):
    with Sidecar(binary, chat_model) as sidecar:
        monkeypatch.setenv("LOGITGATE_ADDRESS", sidecar.address)
        yield sidecar


@pytest.fixture
def attached(sidecar):
    """Loads the plugin as SGLang does."""
    from sglang.srt.plugins import load_plugins

    load_plugins()


@pytest.fixture(params=["resident-chains", "resident-trees", "dense-trees"])
def make_engine(request, attached, chat_model, monkeypatch):
    from managed import Engine

    from logitgate import DeviceError

    path, shape = request.param.split("-")

    def no_table(*_):
        raise DeviceError("the logits are on another device")

    if path == "dense":
        monkeypatch.setattr("logitgate.sglang._tables.open_table", no_table)

    def make(**options):
        engine = Engine(chat_model, **{"branches": 3 if shape == "trees" else 1} | options)
        assert path in engine.manager.logitgate.path
        return engine

    return make
