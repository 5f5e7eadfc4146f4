import json
import re
import time

import pytest
import torch
from engine_cases import BUDGET, END_THINK, END_TOOL_CALL, GOOD, LONG, SHORTEST, THINK, TOOL_CALL, is_ticket, tag
from harness import STOP, TICKET, Sidecar, encode
from managed import Engine
from sglang.srt.parser.reasoning_parser import Qwen3Detector
from sglang.srt.sampling.grammar_mask import build_verify_grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree


@pytest.fixture
def engine(attached, chat_model):
    return Engine(chat_model)


def old_tag(schema, **members):
    structures = [{"begin": "<t>", "schema": schema, "end": "</t>"}]
    tag = {"type": "structural_tag", "structures": structures, "triggers": ["<t"]}
    return {"structural_tag": json.dumps(tag | members)}


def test_the_forms_that_only_sglang_has(engine):
    def saying(constraint, text):
        return engine.add(constraint, wish=[*encode(text), STOP])

    bare = {"type": "tag", "begin": "<t>", "content": {"type": "json_schema", "json_schema": None}, "end": "</t>"}
    kept = {
        text: saying(constraint, text)
        for constraint, text in [
            ({"json": "$$ANY$$"}, '[1,{"a":null}]'),
            (old_tag(TICKET, at_least_one=False), f"so <t>{GOOD}</t>"),
            (old_tag(TICKET), "no call"),
            (old_tag(None), "<t>[1]</t>"),
            ({"structural_tag": json.dumps({"type": "structural_tag", "format": bare})}, "<t>[2]</t>"),
            ({"ebnf": '# a comment\nroot ::= "a" | "b"', "ebnf_full_assistant": True}, "b"),
            ({"ebnf": 'start: "::=" /[0-9]/'}, "::=1"),
        ]
    }
    forced = engine.add(old_tag(TICKET, at_least_one=True), wish=[*encode("no" + f"<t>{GOOD}</t>"[2:]), STOP])
    engine.run()
    assert [engine.text(request) for request in kept.values()] == list(kept)
    assert engine.tokenizer.decode(engine.outputs[forced.rid]).startswith("<t>")


def test_requests_with_one_spec_keep_their_own_options(engine):
    spaced = [*encode(GOOD.replace(":", ": ")), STOP]
    for _ in ("compiled", "cached"):
        plain = engine.add({"json": TICKET}, wish=spaced)
        compact = engine.add({"json": TICKET}, wish=spaced, extra_args={"logitgate_whitespace": "compact"})
        engine.run()
        assert engine.outputs[plain.rid] == spaced
        assert engine.text(compact).startswith('{"colour":"')
        assert type(plain.sampling_params.json_schema) is str
    assert len(engine.manager.grammar_backend.cache) == 2


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ({"constrained_json_disable_any_whitespace": True}, '{"colour":"'),
        ({"constrained_json_max_whitespace_cnt": 0}, '{"colour":"'),
        ({"constrained_json_max_whitespace_cnt": 2}, '{"colour": "'),
    ],
)
def test_the_servers_flags_for_whitespace(attached, chat_model, flags, start):
    engine = Engine(chat_model, **flags)
    request = engine.add({"json": TICKET}, wish=encode('{"colour":     '))
    engine.run()
    assert engine.text(request).startswith(start)


def test_retracted_requests_go_on_and_ended_ones_are_released(make_engine):
    engine = make_engine(drafts=2)
    *aborted, kept = [engine.add({"regex": "[a-c]{90}"}) for _ in range(4)]
    engine.run_until_all_have(3)
    engine.retract(kept)
    for request in aborted:
        engine.abort(request)
    engine.run()
    assert re.fullmatch("[a-c]{90}", engine.text(kept))
    own = {kept.grammar.branch(number).key for number in range(8)}
    assert engine.manager.logitgate.stepper.planner._link._lengths.keys() <= own


def test_a_prefill_that_is_tried_again_takes_its_token_back(engine):
    request = engine.add({"regex": "a1|b2"}, wish=encode("a"))
    engine.step()
    engine.sample([request])  # the sidecar has the token now
    request.grammar.rollback(1)
    request.grammar.accept_token(ord("b"))
    assert engine.sample([request]) == [encode("2")]


@pytest.mark.parametrize("drafts", [0, 3])
@pytest.mark.parametrize("parser", [None, "qwen3"])
def test_a_batch_takes_one_step(make_engine, drafts, parser):
    engine = make_engine(drafts=drafts, reasoning_parser=parser)
    for _ in range(20):
        engine.add(LONG)
    engine.run_until_all_have(3)
    link = engine.manager.logitgate.stepper.planner._link
    steps, step = [], link.step
    link.step = lambda *args: steps.append(args) or step(*args)
    engine.step()
    assert len(steps) == 1


def test_an_ending_among_the_drafts_takes_no_step_of_its_own(attached, chat_model):
    engine = Engine(chat_model, drafts=2)
    request = engine.add({"regex": "ab"}, wish=[*encode("ab"), STOP])
    engine.step()
    tree = HostVerifyTree.from_block(torch.tensor([[0, ord("b"), STOP]]))
    mask = build_verify_grammar_mask(grammars=[request.grammar], tree=tree, vocab_size=engine.width, device="cpu")
    mask.apply(torch.zeros(3, engine.width))
    link = engine.manager.logitgate.stepper.planner._link
    latest = link.latest
    request.grammar.accept_token(ord("b"))
    request.grammar.accept_token(STOP)
    assert request.grammar.is_terminated()
    assert link.latest is latest

    request.grammar.rollback(2)
    request.grammar.accept_token(ord("c"))
    with pytest.raises(ValueError, match="logitgate: failed"):
        request.grammar.accept_token(STOP)


def test_a_batch_past_the_sidecars_limit_takes_several_steps(attached, binary, chat_model, monkeypatch):
    with Sidecar(binary, chat_model, flags=["--max-batch", "16"]) as small:
        monkeypatch.setenv("LOGITGATE_ADDRESS", small.address)
        engine = Engine(chat_model, drafts=3, branches=2)
        requests = [engine.add({"json": TICKET}, wish=[*encode(GOOD), STOP]) for _ in range(20)]
        engine.run()
    assert {engine.text(request) for request in requests} == {GOOD}


@pytest.mark.parametrize("drafts", [0, 3])
def test_a_tool_call_ends_reasoning_only_if_the_grammar_has_one(make_engine, drafts):
    engine = make_engine(drafts=drafts, reasoning_parser="qwen3")
    call = [TOOL_CALL, *encode(GOOD), END_TOOL_CALL, STOP]
    calling = tag("<tool_call>", "</tool_call>")
    calls = [engine.add(calling, prompt=[THINK], wish=[*encode("x" * n), *call]) for n in range(6)]
    answer = engine.add({"json": TICKET}, prompt=[THINK], wish=[*encode("x"), TOOL_CALL, END_THINK])
    engine.run()
    assert {engine.text(request).lstrip("x") for request in calls} == {f"<tool_call>{GOOD}</tool_call>"}
    assert TOOL_CALL not in engine.outputs[answer.rid]
    assert is_ticket(engine.text(answer).partition("</think>")[2])


@pytest.mark.parametrize("drafts", [0, 3])
def test_a_budget_ends_reasoning_by_a_marker_of_several_tokens(attached, chat_model, monkeypatch, drafts):
    monkeypatch.setattr(Qwen3Detector, "get_think_end_token_ids", lambda *_: encode("END"))
    engine = Engine(chat_model, drafts=drafts, branches=2, reasoning_parser="qwen3")
    wishes = [encode("x" * n + "ENx" * 9) for n in range(4)]
    requests = [engine.add({"json": TICKET}, prompt=[THINK], wish=w, max_tokens=SHORTEST + 8, **BUDGET) for w in wishes]
    engine.run()
    assert all(is_ticket(engine.text(request).partition("END")[2]) for request in requests)


def test_an_empty_output_gets_no_free_token(engine):
    request = engine.add({"regex": "a*"}, wish=[STOP, *encode("prose")], ignore_eos=True)
    engine.run()
    assert set(engine.outputs[request.rid]) == {STOP}


def test_refusals_have_the_sidecars_message(engine):
    cases = [
        ({"json": {"type": "integer", "minimum": 2, "maximum": 1}}, {}, "unsatisfiable"),
        ({"json": "{"}, {}, "malformed"),
        ({"regex": "("}, {}, "malformed"),
        ({"structural_tag": "{"}, {}, "Expecting"),
        ({"structural_tag": '{"structures": [1]}'}, {}, "must be an object"),
        (LONG, {"extra_args": {"logitgate_order": "sorted"}}, "order is 'sorted'"),
        (LONG, {"extra_args": {"logitgate_ordr": "any"}}, "logitgate_ordr"),
        (LONG, {"extra_args": {"logitgate_receipt": "one"}}, "no receipts"),
        ({"json": TICKET}, {"max_tokens": SHORTEST - 1, **BUDGET}, f"shortest output known takes {SHORTEST}"),
    ]
    for _ in ("compiled", "cached"):
        requests = [engine.add(constraint, **options) for constraint, options, _ in cases]
        served = engine.add(LONG, extra_args={"logitgate_receipt": "one", "logitgate_receipt_optional": 1})
        engine.run()
        for request, (_, _, message) in zip(requests, cases, strict=True):
            assert engine.statuses[request.rid] == 400
            assert re.match(f"logitgate: refused: .*{message}", engine.stop_reasons[request.rid])
        assert re.fullmatch(LONG["regex"], engine.text(served))


def test_a_prefill_node_leaves_the_budget_to_the_decode_node(attached, chat_model):
    engine = Engine(chat_model, disaggregation_mode="prefill")
    request = engine.add({"json": TICKET}, max_tokens=1, **BUDGET)
    engine.run()
    assert engine.reasons[request.rid] == "length"


@pytest.mark.parametrize(("fault", "drafts"), [("killed", 0), ("frozen", 2)])
def test_an_outage_fails_only_constrained_requests(attached, sidecar, chat_model, monkeypatch, fault, drafts):
    monkeypatch.setenv("LOGITGATE_TIMEOUT", "2")
    engine = Engine(chat_model, drafts=drafts, branches=2)
    # This one may stop anywhere, so no token that is forced on it must pass for its end.
    doomed = [engine.add(LONG), engine.add({"regex": "a*"}, wish=encode("a" * 50))]
    free = engine.add(wish=[*encode("x" * 50), STOP])
    engine.run_until_all_have(5)
    sidecar.freeze() if fault == "frozen" else sidecar._stop()
    engine.run()
    cached, new = engine.add(LONG, max_tokens=1), engine.add({"regex": "new"})
    engine.run()
    for request in [*doomed, cached, new]:
        assert (engine.reasons[request.rid], engine.statuses[request.rid]) == ("error", 503)
        assert re.match("logitgate: unavailable: .*sidecar", engine.stop_reasons[request.rid])
    assert set(engine.outputs[doomed[1].rid]) == {ord("a")}
    assert engine.outputs[cached.rid] == []
    assert engine.text(free) == "x" * 50

    sidecar.restart(chat_model)
    time.sleep(1.1)  # the pause between probes
    again = engine.add({"regex": "new"})
    engine.run()
    assert engine.text(again) == "new"


@pytest.mark.parametrize("forbidden", [STOP, ord("!")])
def test_a_token_that_escapes_the_mask_fails_its_request(engine, monkeypatch, forbidden):
    spoiled, other = engine.add(LONG), engine.add(LONG)
    engine.run_until_all_have(5)
    sample = engine.sample
    with monkeypatch.context() as patch:
        patch.setattr(engine, "sample", lambda batch: [[forbidden], sample(batch)[1]])
        engine.step()
    engine.run()
    assert (engine.reasons[spoiled.rid], engine.statuses[spoiled.rid]) == ("error", 500)
    assert re.fullmatch(LONG["regex"], engine.text(other))


@pytest.mark.parametrize("before", [0, 5])
@pytest.mark.parametrize("drawn", [STOP, -1, 1 << 20])
def test_no_token_passes_for_the_end_of_an_unfinished_output(engine, monkeypatch, before, drawn):
    request = engine.add(LONG)
    for _ in range(before):
        engine.step()
    monkeypatch.setattr(engine, "sample", lambda _: [[drawn]])
    engine.step()
    assert (engine.reasons[request.rid], engine.statuses[request.rid]) == ("error", 500)


def test_a_prefill_says_that_a_budget_has_closed_the_output(engine):
    request = engine.add({"regex": "a+"}, wish=encode("a" * 9), max_tokens=5, **BUDGET)
    engine.run_until_all_have(4)
    engine.retract(request)
    engine.run()
    assert (engine.text(request), engine.stop_reasons[request.rid]) == ("aaaa", "force_closed")


def test_the_copy_that_caches_the_prompt_for_several_choices_needs_no_budget(engine):
    request = engine.add({"json": TICKET}, max_tokens=0, **BUDGET)
    engine.run()
    assert engine.reasons[request.rid] == "length"
