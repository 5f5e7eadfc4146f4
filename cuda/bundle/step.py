"""Times what a step adds for a Python caller whose logits are on the GPU, as step/main.go does for Go."""

import argparse
import ctypes
import itertools
import json
import time
from pathlib import Path

import numpy as np

import logitgate

# Stands for the forward pass, during which the sidecar prepares its next masks.
MODEL_SECONDS = 0.002


def random_logits(rows, width, shape):
    """Returns the bits of bf16 rows that are normal, with or without a few likely tokens."""
    random = np.random.default_rng(1)
    logits = random.standard_normal((rows, width), np.float32)
    if shape == "peaked":
        logits *= 2
        logits[np.arange(rows)[:, None], random.integers(width, size=(rows, 12))] = random.uniform(12, 17, (rows, 12))
    return (logits.view(np.int32) >> 16).astype(np.int16)


def through_driver(stream, bits):
    """The model writes straight to the stream's buffer. Returns the logits, and the model's work for one step."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    buffer = stream.buffer(*bits.shape, "bfloat16", gpu=0)
    pointer = ctypes.c_uint64(buffer.__cuda_array_interface__["data"][0])

    def call(function, *arguments):
        if status := driver[function](*arguments):
            raise RuntimeError(f"{function} failed with status {status}")

    def forward():
        call("cuMemcpyHtoD_v2", pointer, ctypes.c_void_p(bits.ctypes.data), ctypes.c_size_t(bits.nbytes))
        call("cuCtxSynchronize")

    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    return buffer, forward


def through_pytorch(_stream, bits):
    """The model has a tensor of its own, which the client copies to its exchange buffer at each step."""
    import torch
    from timing import DEVICE, gpu

    source = torch.from_numpy(bits).to(DEVICE).view(torch.bfloat16)
    logits = source.clone()

    def forward():
        logits.copy_(source)
        gpu.synchronize()

    return logits, forward


def sample(stream, rows, logits, _given):
    samples = stream.sample(rows, logits)
    samples.raise_for_errors()
    return samples.tokens


def mask(stream, rows, logits, given):
    """The time includes the caller's own greedy draw, which is also what waits for the masked logits."""
    stream.mask(rows, logits, tokens=given).raise_for_errors()
    return logits.argmax(-1).cpu().numpy()


# Each job's step, its logits, and its options for a receipt.
JOBS = {
    "sample/peaked": (sample, "peaked", None),
    "sample/flat": (sample, "flat", None),
    "receipts/peaked": (sample, "peaked", logitgate.ReceiptOptions()),
    "mask/peaked": (mask, "peaked", None),
}


def measure(client, grammar, caller, job, batch, steps):
    step, shape, receipt = JOBS[job]
    with client.stream(timeout=60) as stream:
        logits, forward = caller(stream, random_logits(batch, client.info.vocabulary_size, shape))
        seeds = itertools.count()

        def start():
            sampling = logitgate.Sampling(temperature=0.8, top_p=0.9, seed=next(seeds))
            return stream.start(grammar, sampling=sampling, receipt=receipt)

        rows, given, times = [start() for _ in range(batch)], None, []
        for _ in range(steps + steps // 5):
            time.sleep(MODEL_SECONDS)
            forward()
            before = time.perf_counter()
            tokens = step(stream, rows, logits, given)
            times.append(time.perf_counter() - before)
            given = [[token] for token in tokens.tolist()]
            for row in np.flatnonzero(np.isin(tokens, client.info.stop_tokens)).tolist():
                stream.release(rows[row])
                rows[row], given[row] = start(), []
    return np.percentile(times[steps // 5 :], [50, 99]) * 1e6


def main():
    callers = {"python": through_driver, "pytorch": through_pytorch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caller", choices=callers)
    parser.add_argument("--address", required=True)
    parser.add_argument("--schema", type=Path, default="schema.json")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--max-batch", type=int, default=256)
    arguments = parser.parse_args()
    with logitgate.Client(arguments.address) as client:
        grammar = client.compile(json.loads(arguments.schema.read_text()))
        batches = [batch for batch in (1, 64, 256) if batch <= arguments.max_batch]
        # Drawing from masked logits takes an array library.
        jobs = [job for job in JOBS if arguments.caller == "pytorch" or JOBS[job][0] is sample]
        for job, batch in itertools.product(jobs, batches):
            median, p99 = measure(client, grammar, callers[arguments.caller], job, batch, arguments.steps)
            print(f"{f'Step/{arguments.caller}/{job}/batch={batch}':44} median {median:9.1f} us   p99 {p99:9.1f} us")


if __name__ == "__main__":
    main()
