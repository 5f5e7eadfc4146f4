import json
import pickle
import re
import time

import pytest
from harness import SIZE, STOP, encode
from scheduled import Engine
from vllm.exceptions import GracefulHTTPError, VLLMValidationError

THINK, END_THINK = SIZE, SIZE + 1
LONG = {"regex": "([a-c][0-9]){20}"}


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_an_outage_fails_only_constrained_requests(make_engine, sidecar, chat_model, monkeypatch, fault):
    monkeypatch.setenv("LOGITGATE_TIMEOUT", "1")
    engine = make_engine()
    # This one may stop anywhere, so its forced stop token must not pass for its end.
    doomed = [engine.add(LONG), engine.add({"regex": "a*"}, wish=encode("a" * 50))]
    free = engine.add(wish=[*encode("x" * 50), STOP])
    validated = engine.params(LONG)
    engine.run_until_all_have(5)
    sidecar.freeze() if fault == "frozen" else sidecar._stop()
    engine.run()
    doomed.append(engine.add(params=validated))
    engine.run()
    assert [engine.reasons[request.request_id] for request in doomed] == ["error"] * 3
    for request in doomed:
        assert re.match("logitgate: unavailable: .*sidecar", engine.stop_reasons[request.request_id])
    assert set(engine.outputs[doomed[1].request_id]) == {ord("a")}
    assert engine.text(free) == "x" * 50
    with pytest.raises(GracefulHTTPError, match="sidecar") as refusal:
        engine.params(LONG)
    assert refusal.value.http_status == 503

    sidecar.restart(chat_model)
    time.sleep(1.1)  # the pause between probes
    request = engine.add(LONG)
    engine.run()
    assert re.fullmatch(LONG["regex"], engine.text(request))


@pytest.mark.parametrize("parser", ["", "deepseek_r1"], ids=["answering", "reasoning"])
def test_a_sidecar_that_dies_between_the_scheduler_and_the_worker(attached, sidecar, chat_model, monkeypatch, parser):
    monkeypatch.setenv("LOGITGATE_MODE", "sidecar")
    monkeypatch.setenv("LOGITGATE_TIMEOUT", "1")
    engine = Engine(chat_model, reasoning_parser=parser)
    thoughts = [*encode("a" * 8), END_THINK] if parser else []
    request = engine.add({"regex": "a*"}, prompt=[THINK], wish=[*thoughts, *encode("a" * 50)])
    engine.run_until_all_have(5)
    mask = engine.workers.mask
    monkeypatch.setattr(engine.workers, "mask", lambda *args: sidecar._stop() or mask(*args))
    engine.run()
    assert engine.reasons[request.request_id] == "error"
    assert engine.stop_reasons[request.request_id].startswith("logitgate: unavailable")


def test_a_restart_with_another_vocabulary_fails_requests(make_engine, sidecar, model):
    engine = make_engine()
    request = engine.add(LONG)
    engine.run_until_all_have(5)
    sidecar.restart(model)
    engine.run()
    assert engine.reasons[request.request_id] == "error"


@pytest.mark.parametrize("forbidden", [STOP, ord("!")])
def test_a_token_that_escapes_the_mask_fails_its_request(make_engine, monkeypatch, forbidden):
    engine = make_engine()
    spoiled, other = engine.add(LONG), engine.add(LONG)
    engine.run_until_all_have(5)
    sample = engine.sample

    def spoil(scheduled):
        output = sample(scheduled)
        output.sampled_token_ids[output.req_ids.index(spoiled.request_id)] = [forbidden]
        return output

    with monkeypatch.context() as patch:
        patch.setattr(engine, "sample", spoil)
        engine.step()
    engine.run()
    assert engine.reasons[spoiled.request_id] == "error"
    assert re.fullmatch(LONG["regex"], engine.text(other))


def test_refusals_have_the_sidecars_message(attached, chat_model):
    engine = Engine(chat_model)
    for constraint, xargs, message in [
        ({"json": {"type": "integer", "minimum": 2, "maximum": 1}}, None, "unsatisfiable"),
        ({"json": ""}, None, "malformed"),
        ({"regex": "("}, None, "malformed"),
        ({"choice": []}, None, "logitgate: "),
        ({"json_object": False}, None, "no constraint"),
        (LONG, {"logitgate_order": "sorted"}, "order is 'sorted'"),
        (LONG, {"logitgate_closed_objects": "no"}, "not 0 or 1"),
        (LONG, {"logitgate_ordr": "any"}, "logitgate_ordr"),
    ]:
        with pytest.raises(VLLMValidationError, match=message):
            engine.params(constraint, extra_args=xargs)


@pytest.mark.parametrize("make_engine", ["resident-sync", "resident-async"], indirect=True)
@pytest.mark.parametrize("has_spare_token", [True, False])
def test_a_lost_update_fails_its_requests_and_no_later_ones(make_engine, has_spare_token):
    engine = make_engine()
    if not has_spare_token:
        engine.manager.logitgate.planner.alarm = STOP
    # This one may stop anywhere, so what its worker forces must not pass for its end.
    doomed = [engine.add(LONG), engine.add({"regex": "a*"}, wish=encode("a" * 50))]
    engine.run_until_all_have(5)
    planner = engine.manager.logitgate.planner
    unsent = planner.plan([engine.add({"regex": "q"}).structured_output_request._grammar.result().constraint])
    assert unsent.updates
    engine.run()
    assert [engine.reasons[request.request_id] for request in doomed] == ["error"] * 2
    assert set(engine.outputs[doomed[1].request_id]) == {ord("a")}

    request = engine.add(LONG)
    engine.run()
    assert re.fullmatch(LONG["regex"], engine.text(request))


def test_a_deeply_nested_schema_can_be_sent_to_a_worker(attached, chat_model):
    schema = {"type": "string", "examples": json.loads("[" * 600 + "]" * 600)}
    params = Engine(chat_model).params({"json": schema})
    assert json.loads(pickle.loads(pickle.dumps(params)).structured_outputs.json) == schema


def test_a_failed_row_is_logged_under_the_callers_id(attached, sidecar, chat_model, caplog, capfd):
    sidecar.restart(chat_model)  # so that capfd has its log
    engine = Engine(chat_model)
    engine._ids = iter(["chatcmpl-order-7-0123abcd"])
    request = engine.add(LONG)
    engine.run_until_all_have(2)
    request.structured_output_request.grammar.constraint.tokens.append(ord("!"))
    engine.run()
    assert "logitgate fails request chatcmpl-order-7-0123abcd: token_not_allowed\n" in caplog.text
    assert 'msg="a row failed" request_id=order-7 cause=token_not_allowed' in capfd.readouterr().err
