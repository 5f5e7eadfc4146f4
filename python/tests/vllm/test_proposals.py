import json

import pytest
from harness import SIZE, STOP, TICKET, encode
from proposing import HAS_SPECULATORS, DraftingWorkers, OtherDraftingWorkers, ProposingEngine
from scheduled import configure
from vllm.engine.arg_utils import EngineArgs
from workers import Workers

import logitgate
import logitgate_vllm
from logitgate._engine.link import Link
from logitgate._engine.proposals import LARGEST_BATCH
from logitgate.v1 import receipt_pb2
from logitgate.vllm import _speculation

THINK, END_THINK = SIZE, SIZE + 1
PLACE = {
    "type": "object",
    "properties": {"latitude": {"type": "integer"}, "description": {"type": "string"}},
    "required": ["latitude", "description"],
}
SENTENCE = "a small harbour behind the lighthouse"
ANSWER = json.dumps({"latitude": 59, "description": SENTENCE})
WISH = [*encode(ANSWER), STOP]
PROMPT = encode(f"It is {SENTENCE}.")
BUDGET = {"logitgate_budget": 1}

PATHS = ["resident-sync", "resident-async", "dense-async", "sidecar-async"] if HAS_SPECULATORS else ["resident-sync"]
only_async = pytest.mark.skipif(not HAS_SPECULATORS, reason="this release has no async scheduling with our drafts")
resident = pytest.mark.parametrize("make", [path for path in PATHS if path.startswith("resident")], indirect=True)
overlapping = pytest.mark.parametrize("make", ["resident-async"], indirect=True)


@pytest.fixture
def proposing(attached, monkeypatch):
    monkeypatch.setenv("LOGITGATE_PROPOSALS", "8")
    logitgate_vllm.register()


@pytest.fixture(params=PATHS)
def make(request, proposing, chat_model, monkeypatch):
    path, scheduling = request.param.split("-")
    if path == "sidecar":
        monkeypatch.setenv("LOGITGATE_MODE", "sidecar")

    def make(proposals=8, **options):
        monkeypatch.setenv("LOGITGATE_PROPOSALS", str(proposals))
        workers = OtherDraftingWorkers if path == "dense" else DraftingWorkers
        return ProposingEngine(chat_model, asynchronous=scheduling == "async", workers=workers, **options)

    return make


def both(make, add, **options):
    """Returns an engine that has served some requests with proposals, if they changed nothing and saved passes."""
    plain, engine = make(0, **options), make(**options)
    for one in plain, engine:
        add(one)
        one.run()
    assert engine.outputs == plain.outputs
    assert (engine.reasons, engine.stop_reasons) == (plain.reasons, plain.stop_reasons)
    assert engine.accepted_drafts > 0
    return engine


def test_proposals_change_no_output(make):
    def add(engine):
        engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH)
        engine.add({"json": PLACE}, prompt=PROMPT, wish=[*encode(ANSWER.replace("behind", "before")), STOP])
        engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH, max_tokens=20)
        engine.add(wish=[*encode("anything"), STOP])
        engine.step()
        for constraint in {"json": TICKET}, {"regex": "[a-f]{3}-then-[0-9]{2}"}, {"choice": ["crimson", "emerald"]}:
            engine.add(constraint)

    engine = both(make, add)
    assert engine.rejected_drafts > 0
    assert set(engine.reasons.values()) == {"stop", "length"}


@resident
def test_each_pass_takes_one_round_trip_and_yields_several_tokens(make, monkeypatch):
    engine, trips = make(), []
    exchange = Link._exchange_once
    monkeypatch.setattr(Link, "_exchange_once", lambda *args: trips.append(args[2]) or exchange(*args))
    request = engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH)
    engine.run()
    assert engine.text(request) == ANSWER
    assert engine.passes < len(WISH) / 3
    # The last one judges an ending that came with drafts.
    assert len(trips) <= engine.passes + 1
    assert [list(prompt.tokens) for trip in trips for prompt in trip.prompts] == [PROMPT]
    assert engine.steps_without_a_pass < engine.passes / 4


@resident
def test_preemption_and_a_short_context(make):
    def add(engine):
        for _ in range(6):
            engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH)

    engine = make(blocks=24)
    add(engine)
    requests = list(engine.scheduler.requests.values())
    engine.run()
    assert sum(request.num_preemptions for request in requests) > 0
    assert {engine.text(request) for request in requests} == {ANSWER}

    engine = both(make, lambda engine: engine.add({"json": PLACE}, prompt=[1] * 1000, wish=WISH))
    assert engine.outputs["0"] == WISH[:24]


def test_the_answer_copies_from_the_reasoning(make):
    def passes_for_the_answer(thought):
        wish = [*encode(thought), END_THINK, *WISH]
        engine = both(
            make, lambda engine: engine.add({"json": PLACE}, prompt=[THINK], wish=wish), reasoning_parser="deepseek_r1"
        )
        assert engine.outputs["0"] == wish
        return engine.passes - len(thought)

    assert passes_for_the_answer(f"It is {SENTENCE}.") < passes_for_the_answer("Hm.") - len(SENTENCE) / 2


@pytest.mark.parametrize("parser", ["", "qwen3"])
def test_budgets_end_each_output_as_they_would_without(make, parser):
    def add(engine):
        thoughts = [*encode("hmm"), END_THINK] if parser else []
        for limit in range(36, len(WISH) + 16, 7):
            wish = [*thoughts, *WISH]
            engine.add({"json": PLACE}, prompt=[*PROMPT, THINK], wish=wish, max_tokens=limit, extra_args=BUDGET)

    engine = both(make, add, reasoning_parser=parser)
    assert set(engine.reasons.values()) == {"stop"}
    assert set(engine.stop_reasons.values()) == {"force_closed", None}


@resident
def test_receipts_measure_every_token(make, sidecar):
    engine = make()
    trapped = encode('{"colour":"blue"')
    watch = {"logitgate_threshold": 0.9}
    good = engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH, extra_args={"logitgate_receipt": "good", **watch})
    engine.add({"json": TICKET}, wish=trapped, extra_args={"logitgate_receipt": "flagged", **watch})
    bad = engine.add({"json": TICKET}, wish=trapped, extra_args={"logitgate_abstain": 1, **watch})
    engine.run()
    with logitgate.Client(sidecar.address) as client:
        [whole], [flagged] = client.receipts("good"), client.receipts("flagged")
    assert engine.text(good) == ANSWER
    assert engine.accepted_drafts > len(WISH) / 2
    assert (whole.ending, whole.tokens, whole.unmeasured_tokens) == (receipt_pb2.ENDING_FINISHED, len(WISH), 0)
    assert not any(field.flagged for field in whole.fields)
    assert (flagged.unmeasured_tokens, flagged.fields[1].path, flagged.fields[1].flagged) == (0, "/colour", True)
    assert engine.stop_reasons[bad.request_id].startswith("logitgate: abstained")
    assert '{"colour":"'.startswith(engine.manager.tokenizer.decode(engine.outputs[bad.request_id]))


@resident
def test_a_new_sidecar_gets_the_prompt_again(make, sidecar, chat_model):
    engine = make()
    request = engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH)
    engine.run_until_all_have(ANSWER.index("description"))
    sidecar.restart(chat_model)
    before = engine.passes
    engine.run()
    assert engine.text(request) == ANSWER
    assert engine.passes - before < len(SENTENCE) / 2


@resident
def test_an_outage_fails_only_the_constrained_requests(make, sidecar, monkeypatch):
    monkeypatch.setenv("LOGITGATE_TIMEOUT", "1")
    engine = make()
    constrained, free = engine.add({"json": PLACE}, wish=WISH), engine.add(wish=WISH)
    engine.run_until_all_have(2)
    sidecar.freeze()
    engine.run()
    assert engine.stop_reasons[constrained.request_id].startswith("logitgate: unavailable")
    assert ANSWER.startswith(engine.manager.tokenizer.decode(engine.outputs[constrained.request_id]))
    assert engine.text(free) == ANSWER


@resident
def test_a_large_batch_has_no_drafts(make):
    engine = make(batch=1024)
    for _ in range(LARGEST_BATCH):
        engine.add(wish=WISH, max_tokens=12)
    request = engine.add({"json": PLACE}, wish=WISH, max_tokens=12)
    request.structured_output_request._grammar.result()
    engine.run()
    assert engine.outputs[request.request_id] == WISH[:12]
    assert (engine.accepted_drafts, engine.rejected_drafts) == (0, 0)


@only_async
@overlapping
@pytest.mark.parametrize("case", ["unconstrained", "reasoning", "nothing to propose", "one among many"])
def test_passes_overlap_where_waiting_would_not_pay(make, case):
    engine = make(reasoning_parser="deepseek_r1" if case == "reasoning" else "")
    unrepeated = [*range(33, 127), STOP]
    if case in ("reasoning", "nothing to propose"):
        engine.add({"regex": ".*"}, prompt=[THINK], wish=unrepeated[:-1], max_tokens=90)
    else:
        for _ in range(8):
            engine.add(wish=unrepeated)
    if case == "one among many":
        engine.add({"json": PLACE}, prompt=PROMPT, wish=WISH)
    engine.run()
    assert engine.overlapped_passes > 0.8 * engine.passes


def test_a_draft_model_keeps_its_drafts(proposing, chat_model, make_engine):
    config = configure(chat_model)
    arguments = EngineArgs(model=str(chat_model), speculative_config={"method": "ngram", "num_speculative_tokens": 3})
    config.speculative_config = arguments.create_speculative_config(config.model_config, config.parallel_config)
    assert (config.speculative_config.method, config.num_speculative_tokens) == ("ngram", 3)
    assert not _speculation.proposes(config)

    engine = make_engine(drafts=3)
    request = engine.add(wish=WISH)
    engine.run()
    assert engine.text(request) == ANSWER
    assert engine.accepted_drafts > 0


def test_start_up_refuses_what_cannot_work(proposing, chat_model, monkeypatch):
    with pytest.raises(logitgate.Error, match="the model runner, Runner, is not known"):
        ProposingEngine(chat_model, workers=Workers)
    with pytest.raises(logitgate.Error, match="--max-num-seqs 7936"):
        ProposingEngine(chat_model, batch=8000)

    config = configure(chat_model)
    if not HAS_SPECULATORS:
        arguments = EngineArgs(model=str(chat_model), async_scheduling=True)
        with pytest.raises(logitgate.Error, match="leave out --async-scheduling"):
            arguments.create_speculative_config(config.model_config, config.parallel_config)
    config.parallel_config.pipeline_parallel_size = 2
    with pytest.raises(logitgate.Error, match="use tensor parallelism"):
        EngineArgs(model=str(chat_model)).create_speculative_config(config.model_config, config.parallel_config)

    for wrong in "yes", "-1", "33":
        monkeypatch.setenv("LOGITGATE_PROPOSALS", wrong)
        with pytest.raises(ValueError, match="LOGITGATE_PROPOSALS"):
            logitgate_vllm.register()
