import re

import pytest
from engine_cases import BUDGET, END_THINK, END_TOOL_CALL, GOOD, SHORTEST, THINK, TOOL_CALL, is_ticket, tag
from harness import STOP, TICKET, encode
from vllm.v1.request import RequestStatus


def test_a_request_may_disable_whitespace(make_engine):
    engine = make_engine()
    compact = engine.add({"json": TICKET, "disable_any_whitespace": True}, wish=encode('{ "colour'))
    engine.run()
    assert engine.text(compact).startswith('{"colour":"')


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


def test_a_budget_that_cannot_be_kept_is_refused(make_engine):
    from vllm.exceptions import VLLMValidationError

    engine = make_engine()
    with pytest.raises(VLLMValidationError, match=f"shortest output known takes {SHORTEST}"):
        engine.params({"json": TICKET}, max_tokens=SHORTEST - 1, **BUDGET)
    with pytest.raises(VLLMValidationError, match="logitgate_budget is 'yes'"):
        engine.params({"json": TICKET}, extra_args={"logitgate_budget": "yes"})
