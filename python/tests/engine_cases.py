"""The cases that every engine's adapter must pass. Each engine's tests import them, and supply `make_engine`."""

import json
import re

import jsonschema
import pytest
from harness import SIZE, STOP, TICKET, encode

THINK, END_THINK, TOOL_CALL, END_TOOL_CALL = range(SIZE, SIZE + 4)
GOOD = '{"colour":"red","count":42,"note":"ok"}'
LONG = {"regex": "([a-c][0-9]){20}"}
BUDGET = {"extra_args": {"logitgate_budget": 1}}
# The shortest ticket with its stop token: {" colour ": " red "," count ": 1 , " note ": " "}
SHORTEST = 28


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


def test_options_and_stop_tokens(make_engine):
    engine = make_engine()
    backwards = '{"note":"","count":1,"colour":"red"}'
    any_order = engine.add({"json": TICKET}, wish=[*encode(backwards), STOP], extra_args={"logitgate_order": "any"})
    compact = engine.add({"json": TICKET}, wish=encode('{ "colour'), extra_args={"logitgate_whitespace": "compact"})
    named, invented = {"json": {"type": "object", "properties": {"b": {}}}}, [*encode('{"a":1}'), STOP]
    closed = engine.add(named, wish=invented)
    opened = engine.add(named, wish=invented, extra_args={"logitgate_closed_objects": 0})
    stopped = engine.add({"regex": "a{3}"}, wish=encode("a!a!"), stop_token_ids=encode("!"))
    engine.run()
    assert engine.text(any_order) == backwards
    assert engine.text(compact).startswith('{"colour":"')
    assert engine.outputs[closed.request_id][:3] != invented[:3]
    assert engine.text(opened) == '{"a":1}'
    assert engine.outputs[stopped.request_id] == encode("aaa!")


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


@pytest.mark.parametrize("drafts", [0, 2])
def test_a_restart_mid_batch_goes_unnoticed(make_engine, sidecar, chat_model, drafts):
    engine = make_engine(drafts=drafts)
    requests = [engine.add(LONG) for _ in range(4)]
    for tokens in (5, 18):
        engine.run_until_all_have(tokens)
        sidecar.restart(chat_model)
    engine.run()
    assert all(re.fullmatch(LONG["regex"], engine.text(request)) for request in requests)
