"""Times what a Sample step adds for a Python caller whose logits are on the GPU, as step/main.go does for Go."""

import argparse
import ctypes
import json
import time
from pathlib import Path

import numpy as np

import logitgate

# Stands for the forward pass, during which the sidecar prepares its next masks.
MODEL_SECONDS = 0.002


def random_logits(rows, width):
    """Returns the bits of bf16 rows, each normal but for a few likely tokens."""
    random = np.random.default_rng(1)
    logits = 2 * random.standard_normal((rows, width), np.float32)
    logits[np.arange(rows)[:, None], random.integers(width, size=(rows, 12))] = random.uniform(12, 17, (rows, 12))
    return (logits.view(np.int32) >> 16).astype(np.int16)


def through_driver(stream, bits):
    """The model writes straight to the stream's buffer. Returns the logits, and the model's work for one step."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    buffer = stream.buffer(*bits.shape, "bfloat16")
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

    logits = torch.from_numpy(bits).cuda().view(torch.bfloat16)

    def forward():
        logits.mul_(1)
        torch.cuda.synchronize()

    return logits, forward


def measure(client, grammar, caller, batch, steps):
    with client.stream(timeout=60) as stream:
        logits, forward = caller(stream, random_logits(batch, client.info.vocabulary_size))

        def start(seed):
            return stream.start(grammar, sampling=logitgate.Sampling(temperature=0.8, top_p=0.9, seed=seed))

        rows, times = [start(seed) for seed in range(batch)], []
        for _ in range(steps + steps // 5):
            time.sleep(MODEL_SECONDS)
            forward()
            before = time.perf_counter()
            samples = stream.sample(rows, logits)
            times.append(time.perf_counter() - before)
            samples.raise_for_errors()
            for row in np.flatnonzero(np.isin(samples.tokens, client.info.stop_tokens)).tolist():
                stream.release(rows[row])
                rows[row] = start(row)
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
        for batch in (batch for batch in (1, 64, 256) if batch <= arguments.max_batch):
            median, p99 = measure(client, grammar, callers[arguments.caller], batch, arguments.steps)
            print(f"{f'Step/{arguments.caller}/batch={batch}':44} median {median:9.1f} us   p99 {p99:9.1f} us")


if __name__ == "__main__":
    main()
