"""The host time that constraints add to a step of vLLM's real scheduler, with xgrammar and with logitgate.

Every request replays a valid document, so both do the same work, and one that ends is replaced. A step is `schedule`,
`get_grammar_bitmask` and `update_from_output`. Compilation and the masking of logits are outside it.
"""

import argparse
import gc
import json
import multiprocessing
import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from harness import Sidecar

WARM_UP_STEPS = 100
WORDS = ["order", "arrived", "late", "and", "the", "box", "was", "open", "please", "send", "another", "kettle", "soon"]
ITEM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["name", "count"],
    "additionalProperties": False,
}
FIELDS = {
    "summary": {"type": "string"},
    "priority": {"enum": ["low", "normal", "high"]},
    "items": {"type": "array", "items": ITEM},
    "refund": {"type": "boolean"},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}


def document(rng):
    items = [{"name": rng.choice(WORDS), "count": rng.randrange(1000)} for _ in range(rng.randint(1, 6))]
    summary = " ".join(rng.choices(WORDS, k=rng.randint(5, 40)))
    return json.dumps({"summary": summary, "priority": "high", "items": items, "refund": rng.random() < 0.5})


def measure(model, backend, address, batch, steps):
    """Returns the seconds of each step. It runs in a process of its own, because the plugin cannot be detached."""
    os.environ.update(LOGITGATE_ADDRESS=address if backend == "logitgate" else "", VLLM_LOGGING_LEVEL="ERROR")
    from scheduled import Engine, model_output
    from vllm.plugins import load_general_plugins

    load_general_plugins()
    engine = Engine(model, batch=batch, blocks=32 * batch, backend="xgrammar")
    scheduler, rng, scripts, times = engine.scheduler, random.Random(0), {}, []
    params = engine.params(None if backend == "unconstrained" else {"json": SCHEMA})
    gc.freeze()  # as the engine does once it has started
    for _ in range(WARM_UP_STEPS + steps):
        while len(scheduler.requests) < batch:
            request = engine.add(params=params)
            tokens = engine.manager.tokenizer.encode(document(rng), add_special_tokens=False)
            scripts[request.request_id] = iter([*tokens, engine.stop])
            while request.use_structured_output and not request.structured_output_request.is_grammar_ready:
                time.sleep(0.001)
        start = time.perf_counter()
        scheduled = scheduler.schedule()
        scheduler.get_grammar_bitmask(scheduled)
        elapsed = time.perf_counter() - start
        ids = list(scheduled.num_scheduled_tokens)
        output = model_output(ids, [[next(scripts[request_id])] for request_id in ids])
        start = time.perf_counter()
        results = scheduler.update_from_output(scheduled, output)
        times.append(elapsed + time.perf_counter() - start)
        if len(ids) != batch or any(str(one.finish_reason) == "error" for one in results[0].outputs):
            raise RuntimeError(f"{backend} did not keep the whole batch running")
    return times[WARM_UP_STEPS:]


def write_model(folder, tokenizer):
    """Gives the Llama 3.1 tokenizer a configuration that vLLM takes. There are no weights."""
    shutil.copy(tokenizer / "tokenizer.json", folder)
    for name, content in {
        "config": {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": 128256},
        "generation_config": {"eos_token_id": 128009},
        "tokenizer_config": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|eot_id|>"},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--steps", type=int, default=500)
    args = parser.parse_args()
    if "LOGITGATE_CORPORA" not in os.environ:
        parser.error("set LOGITGATE_CORPORA to the folder of the unpacked corpora")

    print(f"| Batch {args.batch} | Median step, ms | Mean step, ms | Mean added, ms |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as model:
        write_model(Path(model), Path(os.environ["LOGITGATE_CORPORA"], "tokenizers", "llama3.1"))
        with Sidecar(args.sidecar, model) as sidecar:
            means = {}
            for backend in ("unconstrained", "xgrammar", "logitgate"):
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    times = pool.apply(measure, (model, backend, sidecar.address, args.batch, args.steps))
                means[backend] = mean = 1e3 * statistics.mean(times)
                median, added = 1e3 * statistics.median(times), mean - means["unconstrained"]
                print(f"| {backend} | {median:.2f} | {mean:.2f} | {added:.2f} |", flush=True)


if __name__ == "__main__":
    main()
