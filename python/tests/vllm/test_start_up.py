import logging
import os
import subprocess
import sys

import pytest
import vllm
from harness import TICKET
from scheduled import Engine
from vllm.v1.structured_output import StructuredOutputManager
from workers import Runner, Workers

import logitgate
import logitgate_vllm


@pytest.fixture
def logged(caplog, monkeypatch):
    """vLLM's logger may keep its records from pytest's."""
    logger = logging.getLogger("logitgate")
    monkeypatch.setattr(logger, "propagate", False)
    caplog.set_level(logging.INFO, "logitgate")
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)


@pytest.fixture
def change_loop(attached, monkeypatch):
    """Makes vLLM's loop over the rows behave as another release's might."""
    hook = StructuredOutputManager.grammar_bitmask
    loop = hook.logitgate_original
    return lambda change: monkeypatch.setitem(vars(hook), "logitgate_original", lambda *args: change(loop, *args))


def test_start_up_checks(attached, chat_model, monkeypatch):
    with pytest.raises(logitgate.Error, match="--max-num-seqs 2048"):
        Engine(chat_model, batch=4096, drafts=3)

    config = Engine(chat_model).config
    with monkeypatch.context() as patch:
        patch.setenv("LOGITGATE_MODE", "sidecar")
        config.parallel_config.world_size = 2
        with pytest.raises(logitgate.DeviceError, match="LOGITGATE_MODE=engine"):
            Workers(config)


@pytest.mark.parametrize("name", ["LOGITGATE_MODE", "LOGITGATE_TIMEOUT"])
def test_a_wrong_setting_stops_start_up(attached, monkeypatch, name):
    monkeypatch.setenv(name, "fast")
    with pytest.raises(ValueError, match=name):
        logitgate_vllm.register()


def test_a_function_with_other_parameters_stops_start_up(attached, monkeypatch):
    monkeypatch.setattr(StructuredOutputManager, "accept_tokens", lambda self, tokens: None)
    with pytest.raises(logitgate.Error, match=r"accept_tokens has other parameters\. Upgrade logitgate, install vLLM"):
        logitgate_vllm.register()


def test_an_unknown_release_that_passes_is_only_logged(attached, chat_model, monkeypatch, logged):
    monkeypatch.setattr(vllm, "__version__", "7.1.0")
    Engine(chat_model)
    assert "has not been tested with vLLM 7.1.0" in logged.text
    assert "masks resident on cpu" in logged.text


@pytest.mark.parametrize(
    "change",
    [
        lambda loop, manager, requests, ids, drafts: loop(manager, requests, ids[::-1], drafts),
        lambda loop, manager, requests, ids, drafts: loop(manager, requests, ids, drafts)[:, 1:],
        lambda loop, manager, requests, ids, drafts: loop(manager, requests, ids, drafts)[1:],
        lambda loop, manager, requests, ids, drafts: None,
    ],
    ids=["other rows", "another width", "another height", "no bitmask"],
)
@pytest.mark.parametrize("drafts", [0, 2])
def test_another_layout_stops_start_up(change_loop, chat_model, change, drafts):
    change_loop(change)
    with pytest.raises(logitgate.Error, match=r"self-test.*Upgrade logitgate"):
        Engine(chat_model, drafts=drafts)


@pytest.mark.parametrize("batch", [1, 32])
@pytest.mark.parametrize("drafts", [0, 1, 3])
def test_the_shortcut_is_taken(attached, chat_model, batch, drafts):
    assert Engine(chat_model, batch=batch, drafts=drafts).manager.logitgate.rows.has_shortcut


def test_an_unknown_runner_gets_dense_masks(attached, chat_model, logged):
    class Custom(Workers):
        def make_runners(self, config):
            return [type("CustomRunner", (Runner,), {"__module__": "elsewhere"})(config)]

    engine = Engine(chat_model, workers=Custom)
    assert "dense masks for vLLM's own kernel, because its model runner, elsewhere.CustomRunner, is not" in logged.text
    request = engine.add({"regex": "[ab]{5}"})
    engine.run()
    assert len(engine.text(request)) == 5


def test_a_note_is_logged_once(attached, chat_model, logged):
    engine = Engine(chat_model)
    for _ in range(3):
        engine.add({"json": TICKET | {"maximun": 3}})
    engine.run()
    assert sum("maximun" in message for message in logged.messages) == 1


def test_without_an_address_nothing_is_imported():
    code = "import sys, logitgate_vllm; logitgate_vllm.register(); assert not {'logitgate', 'vllm'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"LOGITGATE_ADDRESS": ""}, check=True)
