"""A worker's side of `sidecar` mode, with its exchange buffer on the emulated driver.

PyTorch cannot use that driver. Its memory is this process's own, though, so a tensor on the CPU shows the buffer.
"""

import ctypes
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from gpus import emulated_gpu
from harness import ROOT, STOP, WIDTH, Sidecar, random_logits

import logitgate
from logitgate import _buffer, _cuda
from logitgate._engine import exchange, sidecar
from logitgate._engine.constraint import PLAIN, Constraint, Window
from logitgate._engine.handover import Batch, Handover
from logitgate.v1.receipt_pb2 import ReceiptOptions

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulated driver needs Linux")

DIGITS = set(b"0123456789")
EVERYTHING = set(range(WIDTH))


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run([ROOT / "cuda/emulator/build.sh", folder], check=True)
    return folder


class Gpu:
    """Counts what a step costs."""

    def __init__(self, emulated, environment):
        self.calls, self.environment = emulated.calls, environment
        self.waits = 0

    def wait(self, _=None):
        self.waits += 1


class BoundsOnGpu:
    device = "cuda:0"

    def __init__(self, gpu, values):
        self._gpu, self._values = gpu, values

    def tolist(self):
        self._gpu.wait()
        return self._values


def view_of(buffer):
    memory = (ctypes.c_char * (np.prod(buffer.shape) * _buffer.logit_bytes(buffer.dtype))).from_address
    return torch.frombuffer(memory(buffer._memory.pointer), dtype=getattr(torch, buffer.dtype)).view(buffer.shape)


@pytest.fixture
def gpu(emulator, monkeypatch):
    # The last of a test's memory goes after the emulator has.
    monkeypatch.setattr(_cuda, "_free", lambda *_: None)
    monkeypatch.setattr(_buffer.LogitsBuffer, "torch", view_of)
    monkeypatch.setattr(sidecar, "_PROBE_PAUSE", 0)
    monkeypatch.setattr(sidecar, "_PROBE_SECONDS", 30)
    with emulated_gpu() as emulated:
        gpu = Gpu(emulated, os.environ | {"LD_LIBRARY_PATH": str(emulator)})
        monkeypatch.setattr(_buffer, "synchronize", gpu.wait)
        yield gpu


@pytest.fixture
def served(binary, model, gpu):
    with Sidecar(binary, model, "auto", gpu.environment) as running:
        yield running


@pytest.fixture
def digits(served):
    with logitgate.Client(served.address) as client:
        return client.compile(logitgate.Regex("[0-9]{20}"))


def start(served, positions=16, width=WIDTH):
    return Handover(sidecar.Sidecar(sidecar.Settings(served.address, "sidecar", 30, None)), positions, width, "cuda:0")


def step(handover, gpu, requests, dtype=torch.bfloat16, *, bounds_on_gpu=True):
    """Takes (rows, constraint, window) for each request, and returns the tokens that each row is left with."""
    starts = np.cumsum([0, *(rows for rows, _, _ in requests)]).tolist()
    before = torch.from_numpy(random_logits(starts[-1])).to(dtype)
    logits = before.clone()
    ids = [constraint.request_id if constraint else "free" for _, constraint, _ in requests]
    constrained = [request for request in reversed(requests) if request[1]]
    batch = Batch([request[1] for request in constrained], [request[2] for request in constrained], STOP)
    handover.mask(batch, ids, logits, BoundsOnGpu(gpu, starts) if bounds_on_gpu else np.array(starts))
    left = [set(row.isfinite().nonzero().flatten().tolist()) for row in logits]
    for row, tokens in enumerate(map(list, left)):
        assert len(tokens) == 1 or torch.equal(logits[row, tokens], before[row, tokens])
    return left


@pytest.mark.parametrize("bounds_on_gpu", [True, False])
def test_a_step_waits_once_and_copies_twice(served, gpu, digits, bounds_on_gpu):
    handover = start(served)
    requests = [
        (1, Constraint("plain", digits), PLAIN),
        (2, None, None),
        (2, Constraint("trimmed", digits), Window(drafts=b"123")),
        (1, Constraint("thinking", digits, reasoning_bans=[5, 6]), Window(free=1, answers=False)),
    ]
    gpu.waits = 0
    allocations = gpu.calls("cuMemAlloc_v2")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
        logits = torch.zeros(6, WIDTH, dtype=torch.bfloat16)
        batch = Batch([r[1] for r in requests if r[1]], [r[2] for r in requests if r[1]], STOP)
        starts = [0, 1, 3, 5, 6]
        bounds = BoundsOnGpu(gpu, starts) if bounds_on_gpu else np.array(starts)
        handover.mask(batch, ["plain", "free", "trimmed", "thinking"], logits, bounds)
    names = [event.name for event in profile.events() if event.input_shapes and event.input_shapes[0][-1:] == [WIDTH]]
    assert (gpu.waits, names.count("aten::copy_"), gpu.calls("cuMemAlloc_v2")) == (1, 2, allocations)
    assert not {"aten::index", "aten::index_select", "aten::clone"} & set(names)
    assert logits.isfinite().sum(dim=1).tolist() == [10, WIDTH, WIDTH, 10, 10, WIDTH - 2]


def test_random_steps_through_a_small_buffer(served, gpu, digits, monkeypatch):
    monkeypatch.setattr(exchange, "_MOST_GPU_BYTES", 3 * WIDTH * 4)
    handover, chance = start(served, 64), random.Random(1)
    allocations = gpu.calls("cuMemAlloc_v2")
    kinds = [
        # A window, the tokens so far, and what each of its positions is left with.
        (None, [], [EVERYTHING] * 3),
        (Window(drafts=b"12"), [], [DIGITS] * 3),
        (Window(drafts=b"12", free=1), [], [EVERYTHING - {7}, DIGITS, DIGITS]),
        (Window(origin=2, free=2), [], [EVERYTHING - {7}, EVERYTHING - {7}, DIGITS]),
        (Window(free=3, answers=False, last_thought=(1, 9)), [], [EVERYTHING - {7}, {9}, EVERYTHING - {7}]),
        (Window(drafts=b"12"), list(b"x"), [{STOP}, EVERYTHING, EVERYTHING]),
    ]
    for number in range(40):
        requests, expected = [], []
        for index in range(chance.randint(1, 8)):
            (window, tokens, left), rows = chance.choice(kinds), chance.randint(1, 3)
            receipt = chance.choice([None, ReceiptOptions()])
            constraint = Constraint(str(index), digits, tokens=tokens, reasoning_bans=[7], receipt=receipt)
            requests.append((rows, window and constraint, window))
            expected += left[:rows]
        dtype = [torch.bfloat16, torch.float32, torch.float16][number // 14]
        assert step(handover, gpu, requests, dtype, bounds_on_gpu=chance.random() < 0.5) == expected
    assert gpu.calls("cuMemAlloc_v2") == allocations


def test_logits_may_be_wider_than_the_engine_said(served, gpu, digits):
    assert step(start(served, width=WIDTH - 8), gpu, [(1, Constraint("a", digits), PLAIN)]) == [DIGITS]


def test_a_failure_keeps_its_cause(served, gpu, digits):
    wrong = Constraint("wrong", digits, tokens=list(b"x"))
    assert step(start(served), gpu, [(1, wrong, PLAIN)]) == [{STOP}]
    assert "token_not_allowed" in wrong.failure.message


def test_the_buffer_is_bounded(served, gpu):
    assert start(served, 30_000)._exchange.view().nbytes <= 128 << 20


@pytest.mark.parametrize("flags", [[], ["--no-step-channel"]], ids=["channel", "grpc"])
def test_timeouts_and_restarts_keep_the_one_buffer(binary, model, gpu, flags):
    with Sidecar(binary, model, "auto", gpu.environment, flags) as served, logitgate.Client(served.address) as client:
        digits, letters = (client.compile(logitgate.Regex(pattern)) for pattern in ("[0-9]+", "[ab]+"))
        handover = start(served)
        allocations = gpu.calls("cuMemAlloc_v2")
        for recover in (served.thaw, served.thaw, lambda: served.restart(model)):
            late = Constraint("late", digits)
            assert step(handover, gpu, [(1, late, PLAIN)]) == [DIGITS]
            handover._link._call._wire._timeout = 0.2
            served.freeze()
            assert step(handover, gpu, [(1, late, PLAIN)]) == [{STOP}]
            assert late.failure.kind == "unavailable"
            recover()
            # The step that timed out masks this same row, and would leave no letter.
            assert step(handover, gpu, [(1, Constraint("next", letters), PLAIN)]) == [set(b"ab")]
        assert gpu.calls("cuMemAlloc_v2") == allocations


def test_the_buffer_waits_for_a_step_that_still_runs(served, gpu, digits, monkeypatch):
    monkeypatch.setattr(exchange, "_RELEASE_SECONDS", 0.1)
    handover = start(served)
    # The sidecar answers new streams, and has not yet seen the end of the old one.
    call = handover._link._call
    call.ended = True
    early = Constraint("early", digits)
    assert step(handover, gpu, [(1, early, PLAIN)]) == [{STOP}]
    assert early.failure == ("unavailable", "the sidecar is still at a step that timed out")
    call._wire.close()
    monkeypatch.setattr(exchange, "_RELEASE_SECONDS", 30)
    assert step(handover, gpu, [(1, Constraint("later", digits), PLAIN)]) == [DIGITS]


@pytest.mark.parametrize(
    ("device", "variables", "message"),
    [
        ("auto", {"LOGITGATE_EMULATOR_GPU": "1"}, "the same GPU, with --gpu"),
        ("auto", {"LOGITGATE_EMULATOR_FAULT": "cuIpcOpenMemHandle_v2:0:205"}, "cannot mask .*MAP_FAILED"),
        ("auto", {"LOGITGATE_EMULATOR_FAULT": "cuLaunchKernel:0:719"}, "cannot mask logits on cuda:0"),
        ("cpu", {}, "the matching --device"),
    ],
)
def test_start_up_stops_at_a_buffer_that_cannot_work(binary, model, gpu, device, variables, message):
    with (
        Sidecar(binary, model, device, gpu.environment | variables) as served,
        pytest.raises(logitgate.DeviceError, match=message),
    ):
        start(served)


def test_start_up_sees_memory_that_is_not_shared(served, gpu, monkeypatch):
    monkeypatch.setattr(_buffer.LogitsBuffer, "torch", lambda buffer: view_of(buffer).clone())
    with pytest.raises(logitgate.DeviceError, match="do not show"):
        start(served)
