"""The table on a GPU against the one in host memory.

They run on the emulated driver. The GPU bundle gives them the host's libcuda.so.1 instead, by setting
LOGITGATE_TEST_GPU to "real" or "emulated".
"""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from gpus import EmulatedGpu, TorchGpu, emulated_gpu
from harness import SIZE, STOP, TICKET, WIDTH
from test_resident import SPECS, assert_close, make_planner

from logitgate import DeviceError
from logitgate._engine import cuda_queue, cuda_table, device_check
from logitgate._engine.constraint import Constraint
from logitgate._engine.cuda_table import CudaTable
from logitgate._engine.device_check import Trial, check, open_cuda_table, random_logits, to_bits
from logitgate._engine.host_table import HostTable
from logitgate._engine.replica import Replica
from logitgate._engine.table import BAN, MEASURED, NOT_FINITE, ONLY, SKIPPED
from logitgate.v1 import logitgate_pb2 as pb
from logitgate.v1.receipt_pb2 import ReceiptOptions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulated driver needs Linux")

SLOTS = 24
DTYPES = ("float32", "float16", "bfloat16")
ONE_ROW = np.array([0, 1], np.int32)
NO_PROBES = np.empty((0, 5), np.int32)


@pytest.fixture(scope="module")
def gpu():
    if kind := os.environ.get("LOGITGATE_TEST_GPU"):
        yield {"real": TorchGpu, "emulated": EmulatedGpu}[kind]()
        return
    with emulated_gpu() as gpu:
        yield gpu


@pytest.fixture
def emulator(gpu):
    gc.collect()  # or the tables of earlier tests might be freed among this one's counted calls
    if not isinstance(gpu, EmulatedGpu):
        pytest.skip("it needs the emulated driver")
    return gpu


@pytest.fixture
def small_ring(monkeypatch):
    """A few masks fill a buffer, and a few steps the ring."""
    monkeypatch.setattr(cuda_table, "_STAGING_BUFFERS", 3)
    monkeypatch.setattr(cuda_table, "_STAGING_BYTES", 4096)
    monkeypatch.setattr(cuda_table, "_MEASURED_STEPS_IN_FLIGHT", 2)


def tables(gpu, size, positions=16):
    return CudaTable(size, SLOTS, positions, 0, gpu.current_stream), HostTable(size, SLOTS)


def lines(*rows):
    return np.array(rows, np.int32)


def random_masks(random, size, count):
    allowed = random.random((count, -(-size // 32) * 32)) < random.choice([0, 0.002, 0.5, 0.99, 1], (count, 1))
    allowed[:, size:] = False
    return np.packbits(allowed, axis=1, bitorder="little").view("<u4")


def random_updates(random, size):
    words = -(-size // 32)
    slots = random.permutation(SLOTS)
    dense, copied, cleared, kept = np.split(slots, np.cumsum(random.integers(0, 6, 3)))
    patched = np.concatenate([copied, cleared])
    offsets = patched[:, None] * words + np.arange(words)
    chosen = random.random(offsets.shape) < random.choice([0, 0.02, 0.9])
    return pb.SlotUpdates(
        dense_slots=dense,
        dense_words=random_masks(random, size, len(dense)).tobytes(),
        copy_slots=copied,
        copy_sources=random.choice(np.concatenate([dense, kept[:2]]), len(copied)),
        clear_slots=cleared,
        patch_offsets=offsets[chosen].astype("<u4").tobytes(),
        patch_words=random_masks(random, size, len(patched))[chosen].tobytes(),
    )


def random_step(gpu, random, size):
    """Returns a trial, its rows and its probes. Some name places, slots and tokens that do not exist."""
    bounds = np.cumsum([0, *random.integers(0, 4, 4)]).astype(np.int32)
    width = max(size + int(random.choice([-9, 0, 0, 71])), 1)
    values = random_logits(random, max(bounds[-1] - random.integers(2), 1), width)
    values[random.random(values.shape) < random.choice([0, 0.3, 0.999])] = -np.inf
    rows, probes = [], []
    for place in [(request, position) for request in range(-1, 5) for position in range(-1, 3)]:
        slot, value_slot, kind = random.integers(SLOTS + 1), random.integers(-1, SLOTS + 1), random.integers(6)
        token = random.integers(-1, width + 1)
        if kind == 0:
            rows += [(*place, BAN, token + apart) for apart in range(3)]
        elif kind < 5:
            rows.append((*place, ONLY if kind == 1 else slot, token))
        if random.random() < 0.25:
            probes.append((*place, slot, value_slot, random.integers(2)))
    trial = Trial(gpu, values, random.choice(DTYPES), random.choice([0, 0, 1, 4]), bounds, random.random() < 0.5)
    return trial, random.permutation(lines(*rows))[: random.choice([12, 99])], lines(*probes).reshape(-1, 5)


def run_steps(gpu, seed, size, in_flight, change_streams=False, measure=True):
    """Queues several steps before it waits for any, twice over."""
    random = np.random.default_rng(seed)
    table, reference = tables(gpu, size)
    for _ in range(2):
        steps = [random_step(gpu, random, size) for _ in range(in_flight)]
        gpu.synchronize()
        gpu.fall_behind()
        comparisons = []
        for trial, rows, probes in steps:
            updates = random_updates(random, size)
            table.update(updates)
            reference.update(updates)
            if change_streams:
                gpu.change_stream()
            comparisons.append(trial.run(table, reference, rows, probes if measure else NO_PROBES))
        for compare in reversed(comparisons):
            compare()


@pytest.mark.parametrize("size", [1, 33, 1000, 9001, 20000])
def test_two_steps_in_flight_equal_the_hosts(gpu, size):
    for seed in range(3):
        run_steps(gpu, size + seed, size, 2)


# Reusing a buffer of results waits for an earlier step, which would hide a missing wait for a staging buffer.
@pytest.mark.parametrize(("seed", "measure"), [(0, False), (1, False), (2, True), (3, True)])
def test_more_steps_and_masks_than_the_ring_holds(gpu, small_ring, seed, measure):
    run_steps(gpu, seed, 9001, 6, measure=measure)


def test_the_engine_may_change_its_stream(gpu):
    run_steps(gpu, 0, 9001, 4, change_streams=True)


def test_steps_go_wrong_without_the_rings_events(emulator, small_ring, monkeypatch):
    monkeypatch.setattr(cuda_queue.Queue, "wait", lambda *_: None)
    with pytest.raises(DeviceError, match="masked"):
        run_steps(emulator, 0, 9001, 6, measure=False)


def test_steps_go_wrong_unless_a_new_stream_waits_for_the_old(emulator, monkeypatch):
    monkeypatch.setattr(cuda_queue.Queue, "_follow", lambda queue, stream: setattr(queue, "_stream", stream))
    with pytest.raises(DeviceError, match="wrongly"):
        run_steps(emulator, 0, 9001, 4, change_streams=True)


def test_more_lines_than_one_launch_takes(gpu):
    random = np.random.default_rng(0)
    table, reference = tables(gpu, 100, positions=300)
    updates = pb.SlotUpdates(dense_slots=range(SLOTS), dense_words=random_masks(random, 100, SLOTS).tobytes())
    table.update(updates)
    reference.update(updates)
    trial = Trial(gpu, random_logits(random, 300, 100), "bfloat16", 0, np.arange(301, dtype=np.int32), True)
    rows = lines(*[(row, 0, row % SLOTS, 0) for row in range(300)])
    probes = lines(*[(row, row < 250, row % SLOTS, 3, 0) for row in range(270)])
    trial.run(table, reference, rows, probes)()


def test_a_planner_drives_the_table_with_two_steps_in_flight(gpu, sidecar, client, stream):
    """Two batches take turns, as under pipeline parallelism. The sidecar's own Mask says what is right."""
    random = np.random.default_rng(0)
    # So few slots that the second step overwrites masks which the first has yet to use.
    planner, replica = make_planner(sidecar, 4), Replica(CudaTable(SIZE, 4, 2, 0, gpu.current_stream))
    requests, sequences = {}, {}
    for number, spec in enumerate([TICKET, SPECS[2], SPECS[1], TICKET]):
        name, grammar = f"in-flight-{number}", client.compile(spec)
        receipt = ReceiptOptions(request_id=name, threshold=0.5) if spec is TICKET else None
        requests[name] = Constraint(name, grammar, frozenset([STOP]), receipt=receipt)
        sequences[name] = stream.start(grammar, receipt=receipt and ReceiptOptions(threshold=0.5))

    def prepare(names):
        """Returns the worker's logits and bounds, and what the sidecar makes of the same logits."""
        values = random_logits(random, len(names), WIDTH)
        logits = gpu.upload(to_bits(values, "bfloat16"), "bfloat16")
        tokens = [requests[name].tokens[-1:] for name in names]
        stream.mask([sequences[name] for name in names], values, tokens=tokens).raise_for_errors()
        return logits, gpu.upload(np.arange(len(names) + 1, dtype=np.int32), "int32"), values

    def queue(names, logits, bounds):
        plan = planner.plan([requests[name] for name in reversed(names)])
        replica.follow(plan)
        return replica.mask(plan, names, logits, bounds)

    def finish(names, logits, expected, wait):
        if wait:
            planner.record(wait(), requests.get)
        assert np.array_equal(gpu.download(logits), to_bits(expected, "bfloat16"))
        for name, row in zip(names, expected, strict=True):
            requests[name].tokens.append(int(row.argmax()))
            planner.judge(requests[name], 1)
            assert not requests[name].failure

    while running := [name for name, request in requests.items() if request.tokens[-1:] != [STOP]]:
        steps = [(names, *prepare(names)) for names in (running[::2], running[1::2]) if names]
        gpu.fall_behind()
        waits = [queue(names, logits, bounds) for names, logits, bounds, _ in steps]
        for (names, logits, _, expected), wait in zip(steps, waits, strict=True):
            finish(names, logits, expected, wait)

    for name in ("in-flight-0", "in-flight-3"):
        planner.end(requests[name])
        [receipt], expected = client.receipts(name), stream.receipt(sequences[name], tokens=[STOP])
        expected.request_id = name
        assert receipt.unmeasured_tokens == 0
        assert any(field.enum.splits for field in receipt.fields)
        assert_close(receipt, expected)


def test_statuses_and_masses_come_to_another_thread(gpu):
    table, _ = tables(gpu, 4)
    table.update(pb.SlotUpdates(dense_slots=[0, 1], dense_words=np.array([0b0011, 0b1000], "<u4").tobytes()))
    values = np.log(np.array([[1, 4, 2, 3, 1000]] * 4, np.float32))
    values[1, 2], values[2, :2], values[3, 4] = np.nan, -np.inf, np.nan
    logits = gpu.upload(to_bits(values, "float32"), "float32")
    wait = table.measure(logits, np.array([0, 4]), lines(*[(0, position, 0, 1, 1) for position in range(5)]))
    with ThreadPoolExecutor() as threads:
        measures = threads.submit(wait).result()
    assert measures["status"].tolist() == [MEASURED, NOT_FINITE, SKIPPED, MEASURED, SKIPPED]
    assert measures[0]["structure"].tolist() == pytest.approx((0.2, 2, 0.2), rel=1e-5)
    assert measures[0]["value"].tolist() == pytest.approx((0.3, 3, 0.3), rel=1e-5)
    assert measures[0]["tokens"][: measures[0]["ranked"]].tolist() == [1, 0]
    assert np.exp(measures[0]["logprobs"][:2]) == pytest.approx([0.8, 0.2], rel=1e-5)
    assert wait().tobytes() == measures.tobytes()


def test_updates_outside_the_table_touch_nothing_and_allow_nothing(gpu):
    table, _ = tables(gpu, 32)
    every = b"\xff" * 4
    table.update(pb.SlotUpdates(dense_slots=[0, 1, SLOTS, 2**32 - 1], dense_words=4 * every))
    offsets = np.array([SLOTS, 2**32 - 1], "<u4").tobytes()
    outside = pb.SlotUpdates(copy_slots=[1, 2**31], copy_sources=[2**31, 0], clear_slots=[SLOTS + 9999])
    outside.patch_offsets, outside.patch_words = offsets, 2 * every
    table.update(outside)
    logits = gpu.upload(np.zeros((3, 32), np.int32), "float32")
    far = 2**31 - 1
    rows = lines((0, 0, 0, 0), (0, 1, 1, 0), (0, 2, far, 0), (0, 0, BAN, far), (0, far, 1, 0), (1, 0, 1, 0))
    table.mask(logits, np.array([0, far - 1, far], np.int32), rows)
    assert np.isinf(gpu.download(logits).view(np.float32)).sum(axis=1).tolist() == [0, 32, 32]


def test_bad_input_is_refused(gpu):
    table, _ = tables(gpu, 64)
    for updates in (
        pb.SlotUpdates(dense_slots=[0], dense_words=bytes(4)),
        pb.SlotUpdates(copy_slots=[0]),
        pb.SlotUpdates(patch_offsets=bytes(4)),
    ):
        with pytest.raises(ValueError, match="lengths"):
            table.update(updates)
    logits, rows = gpu.upload(np.zeros((1, 64), np.int32), "float32"), lines((0, 0, 0, 0))
    with pytest.raises(ValueError, match="logits must be"):
        table.mask(logits[:, ::2], ONE_ROW, rows)
    with pytest.raises(ValueError, match="logits must be"):
        table.mask(gpu.upload(np.zeros((1, 64), np.int64), "float64"), ONE_ROW, rows)
    with pytest.raises(ValueError, match="bounds must be"):
        table.mask(logits, gpu.upload(np.arange(2), "int64"), rows)
    wait = table.measure(logits, ONE_ROW, lines((0, 0, 0, -1, 0)))
    table.close()
    for call in (wait, lambda: table.mask(logits, ONE_ROW, rows)):
        with pytest.raises(DeviceError, match="closed"):
            call()


def test_a_usual_step_is_two_launches_and_nothing_else(emulator):
    table, _ = tables(emulator, 9001)
    logits = emulator.upload(np.zeros((1, 9001), np.int16), "bfloat16")
    table.mask(logits, ONE_ROW, lines((0, 0, 0, 0)))
    functions = ["cuLaunchKernel", "cuMemcpyHtoDAsync_v2", "cuMemAlloc_v2", "cuMemHostAlloc", "cuCtxCreate_v2"]
    functions += ["cuEventSynchronize", "cuStreamSynchronize", "cuCtxSynchronize"]
    before, sent = np.array([emulator.calls(function) for function in functions]), table.bytes_sent
    table.update(pb.SlotUpdates(clear_slots=[1], patch_offsets=bytes(4), patch_words=bytes(4)))
    table.mask(logits, ONE_ROW, lines((0, 0, 1, 0)))
    assert ([emulator.calls(function) for function in functions] - before).tolist() == [2, 0, 0, 0, 0, 0, 0, 0]
    assert table.bytes_sent - sent == 2096 + 320


@pytest.mark.parametrize("function", ["cuModuleLoadData", "cuMemHostAlloc", "cuEventCreate"])
def test_a_table_that_cannot_be_made_frees_what_it_took(emulator, function):
    free, pinned = emulator.free_bytes(), emulator.calls("cuMemFreeHost")
    emulator.plan_fault(function, 0 if function == "cuModuleLoadData" else 1, 2)
    with pytest.raises(DeviceError, match=f"{function} failed with CUDA_ERROR_OUT_OF_MEMORY"):
        tables(emulator, 9001)
    assert emulator.free_bytes() == free
    assert emulator.calls("cuMemFreeHost") - pinned == (function != "cuModuleLoadData")


@pytest.mark.parametrize("size", [40, 20000])
def test_the_start_up_check_passes_and_leaves_the_table_empty(gpu, size):
    table, reference = tables(gpu, size)
    check(table, size, SLOTS, gpu)
    trial = Trial(gpu, np.zeros((SLOTS, size), np.float32), "float32", 0, np.array([0, SLOTS], np.int32), True)
    trial.run(table, reference, lines(*[(0, slot, slot, 0) for slot in range(SLOTS)]), NO_PROBES)()


def without(*fields):
    def spoil(updates):
        spoiled = pb.SlotUpdates()
        spoiled.CopyFrom(updates)
        for field in fields:
            spoiled.ClearField(field)
        return (spoiled,)

    return spoil


@pytest.mark.parametrize(
    ("method", "spoil"),
    [
        ("update", without("dense_slots", "dense_words")),
        ("update", without("copy_slots", "copy_sources")),
        ("update", without("clear_slots")),
        ("update", without("patch_offsets", "patch_words")),
        ("mask", lambda logits, bounds, rows: (logits, bounds, rows[rows[:, 2] != BAN])),
        ("mask", lambda logits, bounds, rows: (logits, bounds, rows[rows[:, 2] != ONLY])),
        ("mask", lambda logits, bounds, rows: (logits[:, :-1], bounds, rows)),
        ("measure", lambda logits, bounds, probes: (logits[:, :-9], bounds, probes)),
        ("measure", lambda logits, bounds, probes: (logits, bounds, probes * [1, 1, 1, 1, 0])),
    ],
)
def test_the_start_up_check_finds_a_wrong_table(gpu, monkeypatch, method, spoil):
    table, _ = tables(gpu, 3000)
    right = getattr(table, method)
    monkeypatch.setattr(table, method, lambda *arguments: right(*spoil(*arguments)))
    with pytest.raises(DeviceError, match="wrongly"):
        check(table, 3000, SLOTS, gpu)


def test_opening_frees_a_table_that_fails_its_check(emulator, monkeypatch):
    pytorch = SimpleNamespace(_C=SimpleNamespace(_cuda_getCurrentRawStream=lambda _: emulator.current_stream()))
    monkeypatch.setitem(sys.modules, "torch", pytorch)
    monkeypatch.setattr(device_check, "TorchTensors", lambda _: emulator)
    open_cuda_table(3000, SLOTS, 16, 0).close()
    for mask, cause in ((lambda *_: None, "masked bfloat16 wrongly"), (None, "does not work on GPU 0: TypeError")):
        monkeypatch.setattr(CudaTable, "mask", mask)
        unloaded = emulator.calls("cuModuleUnload")
        # The exception keeps the table alive, so only closing it can have freed it.
        with pytest.raises(DeviceError, match=cause) as _kept:
            open_cuda_table(3000, SLOTS, 16, 0)
        assert emulator.calls("cuModuleUnload") == unloaded + 1


def test_no_gpu_is_a_device_error():
    program = "from logitgate._engine.device_check import open_cuda_table; open_cuda_table(100, 8, 1, 0)"
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert "\nlogitgate._errors.DeviceError: " in result.stderr


@pytest.mark.parametrize("size", [50257, 151936, 262144])
def test_a_table_opens_under_pytorch(gpu, size):
    if not isinstance(gpu, TorchGpu):
        pytest.skip("it needs a real GPU")
    assert open_cuda_table(size, 4096, 1024, 0).bytes_sent > 0
    run_steps(gpu, 0, size, 3)
