"""What the bundle's PyTorch benchmarks share: their inputs, their clocks, and the way that they report.

On the emulated driver they are only rehearsed. Tensors are then on the CPU, whose memory the emulator can reach.
"""

import os
import statistics
import sys
import time
import traceback

import torch
from gpus import EmulatedGpu, TorchGpu

EMULATED = os.environ["LOGITGATE_TEST_GPU"] == "emulated"
DEVICE = "cpu" if EMULATED else "cuda"
gpu = EmulatedGpu() if EMULATED else TorchGpu()

# As in cuda/bench_test.go. Triton's interpreter needs less.
VOCABULARY = 8192 if EMULATED else 128256
BATCHES = (1, 2) if EMULATED else (1, 64, 256)
SHARES = {"sparse": 0.002, "half": 0.5, "dense": 0.96}
SHAPES = ("peaked", "flat")

WARM_UPS, LEAST_CALLS, SECONDS = (0, 1, 0) if EMULATED else (3, 10, 0.1)
QUEUED_CALLS = 20

failures = []


def random_logits(batch, shape="peaked"):
    """Returns bf16 rows that are normal, with or without a few likely tokens."""
    logits = torch.randn(batch, VOCABULARY, device=DEVICE)
    if shape == "peaked":
        peaks = torch.randint(VOCABULARY, (batch, 12), device=DEVICE)
        logits.mul_(2).scatter_(1, peaks, 12 + 5 * torch.rand(batch, 12, device=DEVICE))
    return logits.bfloat16()


def random_bitmask(batch, share):
    allowed = torch.rand(batch, VOCABULARY // 32, 32, device=DEVICE) < share
    return (allowed.long() << torch.arange(32, device=DEVICE)).sum(-1).int()


def time_call(call):
    """Returns the median nanoseconds until the call returns, and until its work is done too."""
    for _ in range(WARM_UPS):
        call()
    gpu.synchronize()
    returned, done = [], []
    deadline = time.perf_counter() + SECONDS
    while len(done) < LEAST_CALLS or time.perf_counter() < deadline:
        start = time.perf_counter_ns()
        call()
        returned.append(time.perf_counter_ns() - start)
        gpu.synchronize()
        done.append(time.perf_counter_ns() - start)
    return statistics.median(returned), statistics.median(done)


def time_kernels(call):
    """Returns the GPU's nanoseconds for a call. The calls queue behind other work, so Python's time is left out."""
    if EMULATED:
        return time_call(call)[1]
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    gpu.fall_behind()
    start.record()
    for _ in range(QUEUED_CALLS):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1e6 / QUEUED_CALLS


def report(name, nanoseconds):
    print(f"Benchmark{name:72} {nanoseconds:12.0f} ns/op")


def working(builders):
    """Returns what each builder makes. One that raises fails the run, but not the timing of the others."""
    built = {}
    for name, build in builders.items():
        try:
            made = build()
            gpu.synchronize()
        except Exception as error:  # a peer may fail to import or to compile, in any way
            traceback.print_exc()
            print(f"FAILED {name}: {type(error).__name__}: {str(error).partition(chr(10))[0]}")
            failures.append(name)
        else:
            built[name] = made
    return built


def run(main):
    torch.manual_seed(1)
    print(f"PyTorch {torch.__version__} on {'the CPU' if EMULATED else torch.cuda.get_device_name()}")
    main()
    sys.exit(bool(failures))
