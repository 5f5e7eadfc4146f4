import pytest
from harness import SIZE, STOP, TICKET, encode

import logitgate
from logitgate.v1 import receipt_pb2

THINK, END_THINK = SIZE, SIZE + 1
GOOD = [*encode('{"colour":"red","count":42,"note":"ok"}'), STOP]
TRAPPED = encode('{"colour":"blue"')
RESIDENT = ["resident-sync", "resident-async"]
measured = pytest.mark.parametrize("make_engine", [*RESIDENT, "sidecar-sync", "sidecar-async"], indirect=True)
resident = pytest.mark.parametrize("make_engine", RESIDENT, indirect=True)


def add(engine, name, wish, constraint=None, xargs=None, **options):
    xargs = {"logitgate_receipt": name, "logitgate_threshold": 0.9} | (xargs or {})
    return engine.add(constraint or {"json": TICKET}, wish=wish, extra_args=xargs, **options)


def kept(sidecar, name):
    with logitgate.Client(sidecar.address) as client:
        [receipt] = client.receipts(name)
    return receipt


@measured
@pytest.mark.parametrize("drafts", [0, 3])
def test_each_request_leaves_one_whole_receipt(make_engine, sidecar, drafts):
    engine = make_engine(drafts=drafts)
    requests = {
        "good": (add(engine, "good", GOOD), receipt_pb2.ENDING_FINISHED),
        "trapped": (add(engine, "trapped", TRAPPED), receipt_pb2.ENDING_FINISHED),
        "cut": (add(engine, "cut", GOOD, max_tokens=9), receipt_pb2.ENDING_CUT_SHORT),
        "tight": (
            add(engine, "tight", GOOD, xargs={"logitgate_budget": 1}, max_tokens=30),
            receipt_pb2.ENDING_FORCE_CLOSED,
        ),
    }
    engine.run()
    for name, (request, ending) in requests.items():
        receipt, tokens = kept(sidecar, name), len(engine.outputs[request.request_id])
        assert (receipt.ending, receipt.tokens, receipt.unmeasured_tokens) == (ending, tokens, 0), name
    assert not any(field.flagged for field in kept(sidecar, "good").fields)
    colour = kept(sidecar, "trapped").fields[1]
    assert (colour.path, colour.flagged, colour.value.blocked_text) == ("/colour", True, "b")


@measured
def test_an_abstention_is_never_a_finished_answer(make_engine, sidecar):
    engine = make_engine(reasoning_parser="deepseek_r1")

    def abstaining(name, answer, constraint=None):
        wish = [*encode("7 or 8"), END_THINK, *answer]
        return add(engine, name, wish, constraint, {"logitgate_abstain": 1}, prompt=[THINK])

    digit = {"json": {"enum": [1, 2]}}
    bad = {"colour": abstaining("colour", TRAPPED), "complete": abstaining("complete", encode("13"), digit)}
    good = abstaining("good", [*encode("2"), STOP], digit)
    engine.run()
    for name, request in bad.items():
        assert (engine.reasons[request.request_id], kept(sidecar, name).ending) == (
            "error",
            receipt_pb2.ENDING_ABSTAINED,
        )
        assert engine.stop_reasons[request.request_id].startswith("logitgate: abstained")
    assert engine.manager.tokenizer.decode(engine.outputs[bad["colour"].request_id]).endswith('{"colour":"')
    assert engine.text(good).endswith("</think>2")


@resident
def test_no_draft_passes_an_abstention(make_engine, sidecar):
    engine = make_engine(drafts=3)
    requests = [add(engine, str(n), TRAPPED, xargs={"logitgate_abstain": 1}) for n in range(6)]
    good = add(engine, "good", GOOD, xargs={"logitgate_abstain": 1})
    engine.run()
    for n, request in enumerate(requests):
        assert '{"colour":"'.startswith(engine.manager.tokenizer.decode(engine.outputs[request.request_id]))
        receipt = kept(sidecar, str(n))
        assert receipt.ending == receipt_pb2.ENDING_ABSTAINED
        assert "".join(span.text for span in receipt.spans) == '{"colour":"'
    assert engine.outputs[good.request_id] == GOOD


@resident
def test_a_receipt_outlasts_a_restart(make_engine, sidecar, chat_model):
    engine = make_engine()
    add(engine, "trapped", TRAPPED)
    engine.run_until_all_have(len(TRAPPED))
    sidecar.restart(chat_model)
    engine.run()
    receipt = kept(sidecar, "trapped")
    assert (receipt.unmeasured_tokens, receipt.fields[1].flagged) == (0, True)


@pytest.mark.parametrize("make_engine", ["dense-async"], indirect=True)
def test_a_receipt_that_cannot_be_had_is_refused(make_engine):
    engine = make_engine()
    request = add(engine, "none", GOOD)
    engine.run()
    assert engine.outputs[request.request_id] == []
    assert engine.stop_reasons[request.request_id].startswith("logitgate: refused: receipts need")


@pytest.mark.parametrize("make_engine", ["dense-async"], indirect=True)
def test_an_optional_receipt_that_cannot_be_had_is_left_out(make_engine):
    engine = make_engine()
    request = add(engine, "none", GOOD, xargs={"logitgate_receipt_optional": 1})
    engine.run()
    assert engine.outputs[request.request_id] == GOOD


@measured
@pytest.mark.parametrize("drafts", [0, 3])
def test_flagged_only_finds_the_same_fields_and_measures_less(make_engine, sidecar, drafts):
    engine = make_engine(drafts=drafts)
    add(engine, "flagged", TRAPPED, xargs={"logitgate_flagged_only": 1})
    engine.run()
    receipt = kept(sidecar, "flagged")
    assert (receipt.fields[0].path, receipt.fields[0].wanted) == ("/colour", '"b')
    assert all(field.flagged for field in receipt.fields)
    assert not receipt.spans
    assert receipt.unmeasured_tokens > receipt.tokens / 2
