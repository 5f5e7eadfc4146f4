"""Times xgrammar's CPU mask kernel and top-p in PyTorch on the trials that main.go sends."""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from common.peers.xgrammar import mask_logits

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def sample_top_p(logits: torch.Tensor, temperature: float, top_p: float) -> torch.Tensor:
    """Draws as engines do in plain PyTorch: sort, cut the tail, then race exponentials."""
    ordered, tokens = (logits.float() / temperature).sort(dim=-1, descending=True)
    weights = ordered.softmax(dim=-1)
    weights.masked_fill_(weights.cumsum(dim=-1) - weights >= top_p, 0)
    winners = weights.div_(torch.empty_like(weights).exponential_()).argmax(dim=-1, keepdim=True)
    return tokens.gather(-1, winners)


def measure(request: dict[str, Any], trial: dict[str, Any]) -> float:
    """Returns the mean microseconds a batch in the best round, as fastest in measure.go does."""

    def load(name: str, dtype: torch.dtype) -> tuple[torch.Tensor, ...]:
        content = bytearray(Path(request["folder"], name).read_bytes())
        rows = torch.frombuffer(content, dtype=dtype).view(request["steps"], -1)
        return tuple(torch.split(rows, trial["batch"]))

    torch.set_num_threads(trial["threads"])
    masks = load("masks", torch.int32)
    batches = load(f"{trial['logits']}.{trial['type']}", TYPES[trial["type"]])
    logits = torch.empty_like(batches[0])
    totals = []
    # A round of sorting takes seconds, so one is enough.
    for _ in range(1 if trial["sample"] else request["rounds"]):
        spent = 0.0
        for fresh, bitmask in zip(batches, masks, strict=True):
            logits.copy_(fresh)
            start = time.perf_counter()
            mask_logits(logits, bitmask)
            if trial["sample"]:
                sample_top_p(logits, request["temperature"], request["top_p"])
            spent += time.perf_counter() - start
        totals.append(spent)
    return min(totals) * 1e6 / len(batches)


def main() -> None:
    request = json.load(sys.stdin)
    with torch.inference_mode():
        times = [measure(request, trial) for trial in request["trials"]]
    versions = ", ".join(f"{name} {version(name)}" for name in ("xgrammar", "torch"))
    json.dump({"versions": versions, "times": times}, sys.stdout)


if __name__ == "__main__":
    main()
