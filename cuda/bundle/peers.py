"""Times xgrammar's mask kernels, alone and before a sampler, on inputs shaped like those of cuda/bench_test.go.

The bitmask is already on the GPU, which favours the peers. resident.py times their path with its upload.
"""

import functools
import importlib.util
import itertools

import peer_code
import timing
import torch
from timing import BATCHES, DEVICE, EMULATED, SHAPES, SHARES, VOCABULARY, random_bitmask, random_logits, report

TEMPERATURE, TOP_P = 0.8, 0.9
TOP_KS = {"top-p": 0, "top-k-top-p": 50}


def draw(probabilities):
    """An exponential race, because torch.multinomial waits for the GPU."""
    return probabilities.div_(torch.empty_like(probabilities).exponential_()).argmax(-1, keepdim=True)


def sample_with_pytorch(logits, top_k):
    ranked, tokens = (logits.float() / TEMPERATURE).topk(top_k or VOCABULARY)
    probabilities = ranked.softmax(-1)
    probabilities.masked_fill_(probabilities.cumsum(-1) - probabilities >= TOP_P, 0)
    return tokens.gather(-1, draw(probabilities))


@functools.cache
def for_each_row(value, rows, dtype):
    return torch.full((rows,), value, dtype=dtype, device=DEVICE)


def sample_with_vllm(logits, top_k):
    top_ks = for_each_row(top_k, len(logits), torch.int32) if top_k else None
    top_ps = for_each_row(TOP_P, len(logits), torch.float32)
    return draw(peer_code.vllm_top_k_top_p()(logits.float().div_(TEMPERATURE), top_ks, top_ps).softmax(-1))


def sample_with_flashinfer(logits, top_k):
    from flashinfer import sampling

    if top_k:
        return sampling.top_k_top_p_sampling_from_logits(logits.float() / TEMPERATURE, top_k, TOP_P)
    return sampling.top_p_sampling_from_probs(sampling.softmax(logits.float(), TEMPERATURE), TOP_P)


def samplers():
    if EMULATED:
        peer_code.vllm_top_k_top_p()  # it must at least load
        print("SKIPPED vLLM's top-p, FlashInfer and xgrammar's CUDA kernel: they need a real GPU")
        return {"pytorch": sample_with_pytorch}
    found = {"pytorch": sample_with_pytorch, "vllm": sample_with_vllm}
    if importlib.util.find_spec("flashinfer"):
        found["flashinfer"] = sample_with_flashinfer
    else:
        print("SKIPPED FlashInfer: it is too large for the bundle, and the host does not have it")
    return found


def try_masker(backend):
    masker = peer_code.xgrammar_kernel(backend)
    masker(random_logits(1), random_bitmask(1, 0.5))
    return masker


def try_sampler(sampler):
    for top_k in TOP_KS.values():
        sampler(random_logits(1), top_k)
    return sampler


def step(mask, sampler, logits, top_k):
    mask()
    return sampler(logits, top_k).cpu()


def main():
    backends = peer_code.XGRAMMAR_BACKENDS
    maskers = timing.working({f"xgrammar-{name}": functools.partial(try_masker, name) for name in backends})
    drawers = timing.working({name: functools.partial(try_sampler, sampler) for name, sampler in samplers().items()})
    for batch, shape, allowed, masker in itertools.product(BATCHES, SHAPES, SHARES, maskers):
        logits, bitmask = random_logits(batch, shape), random_bitmask(batch, SHARES[allowed])
        mask = functools.partial(maskers[masker], logits, bitmask)
        case = f"{shape}/{allowed}/batch={batch}/{masker}"
        if shape == "peaked":
            report(f"Call/mask/{case}", timing.time_call(mask)[1])
            report(f"Kernels/mask/{case}", timing.time_kernels(mask))
        for job, drawer in itertools.product(TOP_KS, drawers):
            call = functools.partial(step, mask, drawers[drawer], logits, TOP_KS[job])
            report(f"Call/{job}/{case}+{drawer}", timing.time_call(call)[1])


if __name__ == "__main__":
    timing.run(main)
