"""Times xgrammar's mask kernels, alone and before a sampler, on inputs shaped like those of cuda/bench_test.go.

The bitmask is already on the GPU, which favours the peers: an engine uploads it at every step.
"""

import functools
import importlib
import importlib.util
import itertools
import sys
import time
from pathlib import Path

import torch

VOCABULARY = 128256
SHARES = {"sparse": 0.002, "half": 0.5, "dense": 0.96}
TEMPERATURE, TOP_P = 0.8, 0.9
SECONDS = 0.1
GRAPH_CALLS = 20


def xgrammar(backend):
    """Loads one kernel's module by itself, since the package around it needs libraries that a host may lack."""
    sys.path.append(str(Path(importlib.util.find_spec("xgrammar").origin).with_name("kernels")))
    name = f"apply_token_bitmask_inplace_{backend}"
    return getattr(importlib.import_module(name), name)


def sample_with_pytorch(logits, top_k):
    ranked, tokens = (logits.float() / TEMPERATURE).topk(top_k or VOCABULARY)
    probabilities = ranked.softmax(-1)
    probabilities.masked_fill_(probabilities.cumsum(-1) - probabilities >= TOP_P, 0)
    # An exponential race, because torch.multinomial waits for the GPU.
    winner = probabilities.div_(torch.empty_like(probabilities).exponential_()).argmax(-1, keepdim=True)
    return tokens.gather(-1, winner)


def sample_with_flashinfer(logits, top_k):
    from flashinfer import sampling

    if top_k:
        return sampling.top_k_top_p_sampling_from_logits(logits.float() / TEMPERATURE, top_k, TOP_P)
    return sampling.top_p_sampling_from_probs(sampling.softmax(logits.float(), TEMPERATURE), TOP_P)


def inputs(batch, share):
    logits = 2 * torch.randn(batch, VOCABULARY, device="cuda")
    peaks = torch.randint(VOCABULARY, (batch, 12), device="cuda")
    logits.scatter_(1, peaks, 12 + 5 * torch.rand(batch, 12, device="cuda"))
    allowed = torch.rand(batch, VOCABULARY // 32, 32, device="cuda") < share
    return logits.bfloat16(), (allowed.long() << torch.arange(32, device="cuda")).sum(-1).int()


def nanoseconds(call):
    """Returns the mean time of a call and the wait for it."""
    for _ in range(3):
        call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for count in itertools.count(1):
        call()
        torch.cuda.synchronize()
        if (elapsed := time.perf_counter() - start) > SECONDS:
            return elapsed / count * 1e9


def kernel_nanoseconds(call):
    """Replays a CUDA graph, which leaves Python's cost of a launch out."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(GRAPH_CALLS):
            call()
    return nanoseconds(graph.replay) / GRAPH_CALLS


def working(candidates):
    """Returns the candidates that pass their trial, and names the others."""
    passed = {}
    for name, trial in candidates.items():
        try:
            passed[name] = trial()
            torch.cuda.synchronize()
        except Exception as error:  # a peer may fail to import or to compile, in any way
            print(f"SKIPPED {name}: {type(error).__name__}: {str(error).partition(chr(10))[0]}")
    return passed


def try_masker(backend):
    masker = xgrammar(backend)
    masker(*inputs(1, 0.5))
    return masker


def try_sampler(sampler):
    for top_k in (0, 50):
        sampler(inputs(1, 0.5)[0], top_k)
    return sampler


def step(mask, sampler, logits, top_k):
    mask()
    return sampler(logits, top_k).cpu()


def main():
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    maskers = working({f"xgrammar-{name}": functools.partial(try_masker, name) for name in ("triton", "cuda")})
    samplers = {"pytorch": sample_with_pytorch, "flashinfer": sample_with_flashinfer}
    samplers = working({name: functools.partial(try_sampler, sampler) for name, sampler in samplers.items()})
    for batch, (allowed, share), (masker_name, masker) in itertools.product(
        (1, 64, 256), SHARES.items(), maskers.items()
    ):
        logits, bitmask = inputs(batch, share)
        mask, case = functools.partial(masker, logits, bitmask), f"{allowed}/batch={batch}/{masker_name}"
        times = {f"Call/mask/{case}": nanoseconds(mask), f"Kernels/mask/{case}": kernel_nanoseconds(mask)}
        for (job, top_k), name in itertools.product({"top-p": 0, "top-k-top-p": 50}.items(), samplers):
            times[f"Call/{job}/{case}+{name}"] = nanoseconds(
                functools.partial(step, mask, samplers[name], logits, top_k)
            )
        for name, value in times.items():
            print(f"Benchmark{name:64} {value:12.0f} ns/op")


if __name__ == "__main__":
    main()
