import json
import re

import jsonschema
import pytest
from harness import SIZE, STOP, TICKET, encode
from vllm.v1.request import RequestStatus

THINK, END_THINK, TOOL_CALL, END_TOOL_CALL = range(SIZE, SIZE + 4)
GOOD = '{"colour":"red","count":42,"note":"ok"}'


def is_ticket(text):
    return jsonschema.Draft202012Validator(TICKET).is_valid(json.loads(text))


def is_tagged_ticket(text):
    return is_ticket(re.fullmatch("<t>(.*)</t>", text, re.DOTALL)[1])


def tag(begin, end):
    node = {"type": "tag", "begin": begin, "content": {"type": "json_schema", "json_schema": TICKET}, "end": end}
    return {"structural_tag": json.dumps({"type": "structural_tag", "format": node})}


def test_every_kind_in_one_batch_with_free_requests(make_engine):
    engine = make_engine()
    kinds = [
        ({"json": TICKET}, is_ticket),
        ({"json": json.dumps(TICKET)}, is_ticket),
        ({"regex": "[a-f]{3}-[0-9]{2}"}, re.compile("[a-f]{3}-[0-9]{2}").fullmatch),
        ({"choice": ["red", "green"]}, {"red", "green"}.__contains__),
        ({"grammar": 'root ::= "(" root ")" | "x"'}, lambda t: t == "(" * (len(t) // 2) + "x" + ")" * (len(t) // 2)),
        ({"grammar": 'start: "a" /[0-9]/'}, re.compile("a[0-9]").fullmatch),
        (tag("<t>", "</t>"), is_tagged_ticket),
    ]
    checks = [(engine.add(constraint), check) for constraint, check in kinds]
    engine.run_until_all_have(2)
    free = engine.add(wish=[*encode("anything"), STOP])
    any_object = engine.add({"json_object": True}, wish=[*encode('{"a":[1]}'), STOP])
    checks += [(engine.add(constraint), check) for constraint, check in kinds]
    engine.run()
    assert [engine.text(request) for request, check in checks if not check(engine.text(request))] == []
    assert engine.text(free) == "anything"
    assert engine.text(any_object) == '{"a":[1]}'


def test_the_children_of_one_request_go_their_own_ways(make_engine):
    from vllm.v1.engine.parallel_sampling import ParentRequest

    engine = make_engine()
    params = engine.params({"json": TICKET}, n=4)
    fields = {"request_id": "parent", "external_req_id": "parent", "params": params, "sampling_params": params}
    parent = ParentRequest(type("Request", (), fields))
    children = [engine.add(params=parent.get_child_info(n)[1]) for n in range(4)]
    engine.run()
    texts = {engine.text(child) for child in children}
    assert len(texts) == 4
    assert all(map(is_ticket, texts))


def test_preemption(make_engine):
    engine = make_engine(blocks=14)
    requests = [engine.add({"json": TICKET}) for _ in range(8)]
    engine.run()
    assert sum(request.num_preemptions for request in requests) > 0
    assert all(is_ticket(engine.text(request)) for request in requests)


def test_aborted_requests_are_released(make_engine):
    engine = make_engine()
    *aborted, kept = [engine.add({"regex": "[a-c]{60}"}) for _ in range(4)]
    engine.run_until_all_have(3)
    engine.scheduler.finish_requests([request.request_id for request in aborted], RequestStatus.FINISHED_ABORTED)
    engine.run()
    assert re.fullmatch("[a-c]{60}", engine.text(kept))
    assert len(engine.manager.logitgate.planner._link._lengths) == 1


def test_drafts(make_engine):
    engine = make_engine(drafts=3)
    right = [engine.add({"json": TICKET}, wish=[*encode(GOOD), STOP]) for _ in range(3)]
    wrong = [engine.add({"json": TICKET}, wish=[*encode(GOOD.replace("42", "420")), STOP]) for _ in range(3)]
    early = [engine.add({"json": TICKET}, wish=[*encode(GOOD[:n]), STOP]) for n in range(5, 9)]
    free = engine.add(wish=[*encode("anything"), STOP])
    engine.run()
    assert {engine.text(request) for request in right} == {GOOD}
    assert all(is_ticket(engine.text(request)) for request in wrong + early)
    assert engine.text(free) == "anything"
    assert engine.accepted_drafts > 0 < engine.rejected_drafts


@pytest.mark.parametrize("drafts", [0, 3])
def test_reasoning_is_free_and_the_answer_is_not(make_engine, drafts):
    engine = make_engine(drafts=drafts, reasoning_parser="deepseek_r1")
    thoughts = ["hmm, well"[:n] for n in range(8)]
    requests = [
        engine.add({"json": TICKET}, prompt=[1, THINK], wish=[*encode(thought), END_THINK, *encode("prose")])
        for thought in thoughts
    ]
    done_thinking = engine.add({"json": TICKET}, prompt=[THINK, END_THINK], wish=encode("prose"))
    engine.run()
    for request, thought in zip(requests, thoughts, strict=True):
        assert is_ticket(engine.text(request).removeprefix(f"{thought}</think>"))
    assert is_ticket(engine.text(done_thinking))


@pytest.mark.parametrize("drafts", [0, 3])
def test_a_tool_call_ends_reasoning_only_if_the_grammar_has_one(make_engine, drafts):
    engine = make_engine(drafts=drafts, reasoning_parser="qwen3")
    call = [TOOL_CALL, *encode(GOOD), END_TOOL_CALL, STOP]
    calls = [
        engine.add(tag("<tool_call>", "</tool_call>"), prompt=[THINK], wish=[*encode("x" * n), *call]) for n in range(6)
    ]
    answer = engine.add({"json": TICKET}, prompt=[THINK], wish=[*encode("x"), TOOL_CALL, END_THINK])
    names_such_tokens = hasattr(engine.manager._get_reasoner(answer), "implicit_reasoning_end_token_ids")
    engine.run()
    assert {engine.text(request).lstrip("x") for request in calls} == {f"<tool_call>{GOOD}</tool_call>"}
    if not names_such_tokens:
        assert engine.reasons[answer.request_id] == "error"
    else:
        assert TOOL_CALL not in engine.outputs[answer.request_id]
        assert is_ticket(engine.text(answer).partition("</think>")[2])


def test_options_and_stop_tokens(make_engine):
    engine = make_engine()
    backwards = '{"note":"","count":1,"colour":"red"}'
    any_order = engine.add({"json": TICKET}, wish=[*encode(backwards), STOP], extra_args={"logitgate_order": "any"})
    compact = engine.add({"json": TICKET, "disable_any_whitespace": True}, wish=encode('{ "colour'))
    named, invented = {"json": {"type": "object", "properties": {"b": {}}}}, [*encode('{"a":1}'), STOP]
    closed = engine.add(named, wish=invented)
    opened = engine.add(named, wish=invented, extra_args={"logitgate_closed_objects": 0})
    stopped = engine.add({"regex": "a{3}"}, wish=encode("a!a!"), stop_token_ids=encode("!"))
    engine.run()
    assert engine.text(any_order) == backwards
    assert engine.text(compact).startswith('{"colour":"')
    assert not engine.manager.tokenizer.decode(engine.outputs[closed.request_id]).startswith('{"a')
    assert engine.text(opened) == '{"a":1}'
    assert engine.outputs[stopped.request_id] == encode("aaa!")


def test_a_stop_token_that_only_the_sidecar_knows_ends_the_request(make_engine):
    engine = make_engine()
    engine.stop = engine.manager.tokenizer.pad_token_id
    request = engine.add({"regex": "a*"}, wish=[*encode("a"), STOP, STOP], max_tokens=4)
    engine.run()
    assert engine.outputs[request.request_id] == [*encode("a"), STOP]


@pytest.mark.parametrize("drafts", [0, 2])
def test_only_stop_tokens_follow_one_that_is_ignored(make_engine, drafts):
    engine = make_engine(drafts=drafts)
    request = engine.add({"regex": "a*"}, wish=[*encode("a"), STOP, *encode("aa")], ignore_eos=True, max_tokens=4)
    engine.run()
    assert engine.outputs[request.request_id] == [*encode("a"), STOP, STOP, STOP]
    assert engine.reasons[request.request_id] == "length"


BUDGET = {"extra_args": {"logitgate_budget": 1}}
# The shortest ticket with its stop token: {" colour ": " red "," count ": 1 , " note ": " "}
SHORTEST = 28


@pytest.mark.parametrize("drafts", [0, 3])
def test_outputs_end_valid_within_max_tokens(make_engine, drafts):
    engine = make_engine(drafts=drafts)
    wish = [*encode(GOOD), STOP]
    tight = {n: engine.add({"json": TICKET}, wish=wish, max_tokens=n, **BUDGET) for n in range(SHORTEST, len(wish))}
    ample = engine.add({"json": TICKET}, wish=wish, **BUDGET)
    engine.run()
    for limit, request in tight.items():
        assert is_ticket(engine.text(request))
        assert len(engine.outputs[request.request_id]) <= limit
        assert engine.stop_reasons[request.request_id] == "force_closed"
    assert (engine.text(ample), engine.stop_reasons[ample.request_id]) == (GOOD, None)


@pytest.mark.parametrize("drafts", [0, 3])
@pytest.mark.parametrize("parser", ["deepseek_r1", "qwen3"])
def test_reasoning_leaves_room_for_the_answer(make_engine, drafts, parser):
    engine = make_engine(drafts=drafts, reasoning_parser=parser)

    def add(thoughts, limit):
        wish = [*encode("x" * thoughts), END_THINK, *encode(GOOD), STOP]
        return engine.add({"json": TICKET}, prompt=[THINK], wish=wish, max_tokens=limit, **BUDGET)

    tight, ample = [add(thoughts, SHORTEST + 6) for thoughts in range(10)], add(9, 400)
    engine.run()
    for thoughts, request in enumerate(tight):
        assert is_ticket(engine.text(request).removeprefix("x" * min(thoughts, 5) + "</think>"))
        assert engine.stop_reasons[request.request_id] == "force_closed"
    assert (engine.text(ample), engine.stop_reasons[ample.request_id]) == ("x" * 9 + "</think>" + GOOD, None)


def test_a_budget_that_cannot_be_kept_is_refused(make_engine):
    from vllm.exceptions import VLLMValidationError

    engine = make_engine()
    with pytest.raises(VLLMValidationError, match=f"shortest output known takes {SHORTEST}"):
        engine.params({"json": TICKET}, max_tokens=SHORTEST - 1, **BUDGET)
    with pytest.raises(VLLMValidationError, match="logitgate_budget is 'yes'"):
        engine.params({"json": TICKET}, extra_args={"logitgate_budget": "yes"})
