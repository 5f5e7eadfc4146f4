"""The engine-neutral core against a real sidecar: one planner, and the replicas of several workers."""

import pickle
import random
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from harness import SIZE, STOP, TICKET, WIDTH, encode, random_logits, unpack

import logitgate
from logitgate._engine.constraint import Constraint, Window
from logitgate._engine.dense import DenseMasks
from logitgate._engine.host_table import HostTable
from logitgate._engine.link import Link
from logitgate._engine.planner import Planner
from logitgate._engine.proposals import Wanted
from logitgate._engine.replica import Replica
from logitgate._engine.sidecar import Settings, Sidecar
from logitgate._slots import SlotTable
from logitgate.v1.receipt_pb2 import ReceiptOptions

ALARM = SIZE - 1
REQUESTS, DRAFTS = 6, 2
# Just enough for one step, so that nearly every step evicts.
SLOTS = REQUESTS * (1 + DRAFTS)
SPECS = [TICKET, {"type": "string", "maxLength": 9}, logitgate.Regex("(w[0-9]{1,3} ){4}"), logitgate.Regex("[a-z]{12}")]


def make_planner(sidecar, slots=SLOTS):
    return Planner(Sidecar(Settings(sidecar.address, "engine", 10, None)), slots, ALARM, measures=True)


def true_masks(stream, constraint, drafts):
    """Asks on a stream of its own, with a sequence of its own."""
    sequence = stream.start(constraint.grammar)
    masks = stream.masks([sequence], tokens=[constraint.tokens], drafts=[drafts])
    masks.raise_for_errors()
    stream.release(sequence)
    return unpack(masks.bitmask(np.empty((1 + len(drafts), (WIDTH + 31) // 32), np.int32)))[:, :WIDTH]


def left_by(replica, plan, windows, owned):
    """Returns, by request, which logits a worker leaves that has only the requests in `owned`."""
    sizes = [1 + len(windows[plan.request_ids.index(request_id)].drafts) for request_id in owned]
    bounds = np.cumsum([0, *sizes], dtype=np.int32)
    logits = np.zeros((bounds[-1], WIDTH), np.float32)
    replica.mask(plan, owned, logits, bounds)
    return dict(zip(owned, np.split(np.isfinite(logits), bounds[1:-1]), strict=True))


@pytest.mark.parametrize("ranks", range(2, 9))
def test_every_rank_holds_the_schedulers_table(sidecar, client, stream, ranks):
    rng = random.Random(ranks)
    grammars = [client.compile(spec) for spec in SPECS]
    planner, replicas = make_planner(sidecar), [Replica(HostTable(SIZE, SLOTS)) for _ in range(ranks)]
    dense = DenseMasks(SIZE, SLOTS, SLOTS, WIDTH)
    schedulers = SlotTable(SIZE, SLOTS)
    schedulers.reserve(SLOTS)
    running, seen = [], {"reconnects": 0, "idle ranks": 0, "lost": 0, "failed": 0, "masks": 0}
    missed = {}  # by rank, the epoch in which it missed an update

    for step in range(120):
        while len(running) < REQUESTS:
            running.append(Constraint(f"{step}-{len(running)}", rng.choice(grammars), frozenset([STOP])))
        if rng.random() < 0.05:
            planner.close()
            seen["reconnects"] += 1
        batch = rng.sample(running, rng.randint(1, REQUESTS))
        windows = [Window(rng.choices(encode('"w1a{'), k=rng.randint(0, DRAFTS))) for _ in batch]
        plan = planner.plan(batch, windows)
        wanted = {c.request_id: true_masks(stream, c, w.drafts) for c, w in zip(batch, windows, strict=True)}

        bitmask = dense.fill(plan, np.cumsum([0, *map(len, wanted.values())]))
        assert np.array_equal(unpack(bitmask)[:, :WIDTH], np.concatenate(list(wanted.values())))
        if plan.version == 0:
            held = np.zeros(SLOTS, bool)  # a new stream's table is empty
        for updates in plan.updates:
            schedulers.apply(updates)
            filled = [*updates.dense_slots, *updates.copy_slots, *updates.clear_slots]
            held[filled] = True
            seen["masks"] += len(filled)
        if plan.updates and rng.random() < 0.04:
            missed = dict.fromkeys(range(ranks), plan.epoch)  # the engine never sends this step
            seen["lost"] += 1
            continue

        owners, left = [rng.randrange(ranks) for _ in batch], {}
        for rank, replica in enumerate(replicas):
            received = pickle.loads(pickle.dumps(plan))
            replica.follow(received)
            owned = [c.request_id for c, owner in zip(batch, owners, strict=True) if owner == rank][::-1]
            seen["idle ranks"] += not owned
            if owned:
                left |= left_by(replica, received, windows, owned)
            if missed.get(rank) == plan.epoch:
                wanted |= {request_id: np.arange(WIDTH) == ALARM for request_id in owned}
            else:
                assert np.array_equal(replica.table._slots._masks[held], schedulers._masks[held])

        for constraint in batch:
            allowed = left[constraint.request_id]
            assert (allowed == wanted[constraint.request_id]).all()
            token = STOP if allowed[0, STOP] else int(rng.choice(np.flatnonzero(allowed[0])))
            constraint.tokens.append(token)
            planner.judge(constraint, 1)
            assert bool(constraint.failure) == (token == ALARM)
            seen["failed"] += token == ALARM
            if token in (STOP, ALARM):
                running.remove(constraint)
    assert min(seen.values()) > 0, seen
    assert seen["masks"] > 5 * SLOTS


@pytest.mark.parametrize("seed", range(3))
def test_a_workers_receipt_is_the_sidecars_own(sidecar, client, stream, seed):
    grammar, options = client.compile(TICKET), ReceiptOptions(request_id=f"resident-{seed}", threshold=0.5)
    constraint = Constraint("one", grammar, frozenset([STOP]), receipt=options)
    planner, replica = make_planner(sidecar), Replica(HostTable(SIZE, SLOTS))
    sequence = stream.start(grammar, receipt=ReceiptOptions(threshold=0.5))
    while constraint.tokens[-1:] != [STOP]:
        logits = 3 * random_logits(1, 1000 * seed + len(constraint.tokens))
        theirs = logits.copy()
        stream.mask([sequence], theirs, tokens=[constraint.tokens[-1:]]).raise_for_errors()
        plan = planner.plan([constraint])
        replica.follow(plan)
        wait = replica.mask(plan, ["one"], logits, np.array([0, 1], np.int32))
        assert np.array_equal(logits, theirs)
        planner.record(wait(), lambda _: constraint)
        constraint.tokens.append(int(logits.argmax()))
        planner.judge(constraint, 1)
    planner.end(constraint)

    [ours], expected = client.receipts(options.request_id), stream.receipt(sequence, tokens=[STOP])
    expected.request_id = options.request_id
    assert ours.unmeasured_tokens == 0
    assert any(field.enum.splits for field in ours.fields)
    assert_close(ours, expected)


def assert_close(ours, expected):
    if isinstance(ours, float):
        assert ours == pytest.approx(expected, abs=1e-5)
    elif hasattr(ours, "DESCRIPTOR"):
        for field in ours.DESCRIPTOR.fields:
            if not field.message_type or hasattr(getattr(ours, field.name), "append") or ours.HasField(field.name):
                assert_close(getattr(ours, field.name), getattr(expected, field.name))
            else:
                assert not expected.HasField(field.name)
    elif hasattr(ours, "append"):
        for one, other in zip(ours, expected, strict=True):
            assert_close(one, other)
    else:
        assert ours == expected


@pytest.mark.parametrize("fault", ["no readings", "NaN"])
def test_a_request_that_may_abstain_fails_where_it_is_not_measured(sidecar, client, fault):
    options = ReceiptOptions(threshold=0.99, abstain=True)
    constraint = Constraint("one", client.compile(TICKET), frozenset([STOP]), receipt=options)
    planner, replica = make_planner(sidecar), Replica(HostTable(SIZE, SLOTS))
    plan = planner.plan([constraint])
    replica.follow(plan)
    logits = random_logits(1)
    logits[0, 0] = np.nan
    wait = replica.mask(plan, ["one"], logits, np.array([0, 1], np.int32))
    if fault == "NaN":
        planner.record(wait(), lambda _: constraint)
    constraint.tokens += encode("{")
    planner.judge(constraint, 1)
    assert "could not be measured" in constraint.failure.message


def test_a_request_without_a_receipt_has_no_probe(sidecar, client):
    grammar = client.compile(TICKET)
    plain, measured = Constraint("plain", grammar), Constraint("measured", grammar, receipt=ReceiptOptions())
    planner = make_planner(sidecar)
    assert planner.plan([plain]).probes is None
    assert planner.plan([plain, measured]).probes.tokens == [("measured", 0)]


def test_the_core_imports_no_engine():
    code = "import sys, logitgate._engine.planner, logitgate._engine.replica, logitgate._engine.handover\n"
    subprocess.run([sys.executable, "-c", code + "assert not {'vllm', 'torch'} & set(sys.modules)"], check=True)


def test_one_slow_call_does_not_take_the_sidecar_for_down(sidecar):
    def too_slow(client):
        raise logitgate.UnavailableError("Deadline Exceeded")

    connection = Sidecar(Settings(sidecar.address, "engine", 10, None))
    with mock.patch("logitgate._engine.sidecar._PROBE_SECONDS", 10), pytest.raises(logitgate.UnavailableError):
        connection.call(too_slow)
    assert connection.call(lambda client: client.compile(TICKET)).id


@pytest.fixture
def trips(monkeypatch):
    """The requests that planners have sent."""
    sent, exchange = [], Link._exchange_once
    monkeypatch.setattr(Link, "_exchange_once", lambda *args: sent.append(args[2]) or exchange(*args))
    return sent


@pytest.mark.parametrize("change", ["none", "a cut draft", "another request", "a step between"])
def test_a_proposals_masks_serve_only_the_pass_that_it_was_made_for(sidecar, client, stream, trips, change):
    planner, grammar = make_planner(sidecar, slots=4), client.compile(logitgate.Regex("[a-c]defghij"))
    constraints = [Constraint("first", grammar, tokens=encode("a"))]
    [drafts] = planner.propose(constraints, Wanted(2, 0.5, [encode("a")]))
    assert drafts == encode("de")

    windows = [Window(drafts[:1] if change == "a cut draft" else drafts)]
    if change == "another request":
        constraints.append(Constraint("second", grammar))
        windows.append(Window())
    if change == "a step between":  # it takes the proposal's slots
        assert planner.allows(Constraint("other", client.compile(TICKET)), encode("{"))
    before = len(trips)
    plan, replica = planner.plan(constraints, windows), Replica(HostTable(SIZE, 4))
    assert len(trips) - before == (change != "none")
    replica.follow(plan)
    left = left_by(replica, plan, windows, plan.request_ids)
    for constraint, window in zip(constraints, windows, strict=True):
        assert np.array_equal(left[constraint.request_id], true_masks(stream, constraint, list(window.drafts)))


def test_long_prompts_go_once_and_a_few_at_a_time(sidecar, client, trips):
    planner, grammar = make_planner(sidecar), client.compile(TICKET)
    constraints = [Constraint(str(n), grammar) for n in range(3)]
    # An image's placeholders may lie outside the vocabulary.
    prompt = [1] * 70_000 + [WIDTH + 5, -1]
    for _ in range(3):
        planner.propose(constraints, Wanted(2, 0.5, [prompt] * 3))
    assert [[len(sent.tokens) for sent in trip.prompts] for trip in trips] == [[65_536, 65_536], [65_536], []]
    assert [constraint.failure for constraint in constraints] == [None] * 3
