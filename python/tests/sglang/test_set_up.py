import pytest
from engine_cases import is_ticket
from harness import TICKET, Sidecar
from managed import Engine
from sglang.srt import plugins
from sglang.srt.constrained import grammar_manager
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
from sglang.srt.runtime_context import get_exec
from sglang.srt.sampling import grammar_mask

import logitgate


@pytest.mark.parametrize("flag", [None, "logitgate"])
def test_it_serves_under_the_name_that_turns_sglangs_features_on(attached, chat_model, flag):
    manager = Engine(chat_model, grammar_backend=flag).manager
    assert get_exec().kernel.grammar_backend == "xgrammar"
    assert manager.scheduler.get_init_info()["logitgate"]["masks"] == "masks resident on cpu"


def test_another_backend_wins_and_needs_no_sidecar(attached, sidecar, chat_model):
    sidecar._stop()
    manager = Engine(chat_model, grammar_backend="xgrammar").manager
    assert isinstance(manager.grammar_backend, XGrammarGrammarBackend)
    assert "logitgate" not in manager.scheduler.get_init_info()
    assert Engine(chat_model, grammar_backend="none").manager.grammar_backend is None


def test_the_engine_supplies_its_vocabulary(attached, binary, model, chat_model, monkeypatch):
    with Sidecar(binary, model) as other:
        monkeypatch.setenv("LOGITGATE_ADDRESS", other.address)
        engine = Engine(chat_model)
        request = engine.add({"json": TICKET})
        engine.run_until_all_have(3)
        other.restart(model)
        engine.run()
    assert is_ticket(engine.text(request))


def test_the_engine_supplies_its_chat_template_and_waits_for_warm_up(attached, chat_model, tmp_path):
    template = tmp_path / "own.jinja"
    template.write_text("{{ messages[0].content }} and more")
    sidecar = Engine(chat_model, chat_template=str(template)).manager.logitgate.sidecar
    assert template.read_bytes() in sidecar._vocabulary._message
    assert not sidecar.client()._channel.info().warming


@pytest.mark.parametrize(
    ("flags", "variables", "cause"),
    [
        ({"skip_tokenizer_init": True}, {}, "needs the model's tokenizer"),
        ({"pp_size": 2}, {}, "last stage of a pipeline"),
        ({}, {"LOGITGATE_MODE": "sidecar"}, "unset LOGITGATE_MODE"),
        ({}, {"LOGITGATE_PROPOSALS": "4"}, "unset LOGITGATE_PROPOSALS"),
    ],
)
def test_what_cannot_work_stops_the_start(attached, chat_model, monkeypatch, flags, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(logitgate.Error, match=cause):
        Engine(chat_model, **flags)


def test_no_sidecar_stops_the_start(attached, sidecar, chat_model, monkeypatch):
    monkeypatch.setenv("LOGITGATE_TIMEOUT", "0.2")
    sidecar._stop()
    with pytest.raises(logitgate.UnavailableError):
        Engine(chat_model)


def test_a_plugin_that_cannot_attach_ends_the_process(attached, monkeypatch):
    monkeypatch.setattr(plugins, "_plugins_loaded", False)
    monkeypatch.delattr(grammar_manager.GrammarManager, "_apply_request_reasoning_config")
    with pytest.raises(SystemExit, match=r"cannot attach to SGLang .*_apply_request_reasoning_config"):
        plugins.load_plugins()


def test_the_self_test_finds_a_hook_that_is_not_called(attached, chat_model, monkeypatch):
    monkeypatch.setattr(
        grammar_mask, "_generate_token_bitmask", grammar_mask._generate_token_bitmask.logitgate_original
    )
    with pytest.raises(logitgate.Error, match="self-test"):
        Engine(chat_model)
