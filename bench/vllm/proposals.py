"""Tokens per second and forward passes of a real `vllm serve`: unconstrained, with xgrammar, and with proposals.

The calls are a seeded draw of BFCL, each with a tool that is new to the sidecar. The extractions are those of
bench/parity that have a Pydantic model. Every set-up has its own engine, with the same flags and warm-up, and answers
the same prompts greedily, once. A batch is that many requests sent at once, and the next begins when all have ended.

The engines all run at once, and need about 4 GB each. "Decoding" leaves out prefill: it counts from the moment when
every request of a batch has its first token.
"""

import argparse
import contextlib
import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import openai
from common import corpus
from harness import Sidecar
from parity import models
from served import TOOL_MODEL, forward_passes, serve

DRAFTS, MAX_TOKENS, WARM_UPS = 8, 96, 2
# The fewest requests for one line of the table.
REQUESTS = 8
INSTRUCTION = "Extract the data from the user's text as JSON."
NGRAM = {"method": "ngram", "num_speculative_tokens": DRAFTS, "prompt_lookup_min": 2, "prompt_lookup_max": 4}
XGRAMMAR = ["--structured-outputs-config.backend", "xgrammar", "--tool-strict-level", "parameter"]
# Numba, which finds the n-grams, would otherwise reset the number of the model's OpenMP threads in that engine alone.
ENVIRONMENT = {"NUMBA_THREADING_LAYER": "workqueue", "VLLM_CPU_KVCACHE_SPACE": "1"}

Request = dict[str, Any]


class SetUp(NamedTuple):
    flags: list[str]
    constrains: bool = True
    proposals: int | None = None
    """None for an engine without logitgate."""


SET_UPS = {
    "unconstrained": SetUp([], constrains=False),
    "xgrammar": SetUp(XGRAMMAR),
    "xgrammar+ngram": SetUp([*XGRAMMAR, "--speculative-config", json.dumps(NGRAM)]),
    "logitgate": SetUp([], proposals=0),
    "logitgate+proposals": SetUp([], proposals=DRAFTS),
}


class Reply(NamedTuple):
    text: str
    tokens: int
    first: float
    """When the first token came."""
    last: float


def calls() -> list[Request]:
    return [{"messages": task.messages, "tools": task.tools} for task in corpus.bfcl("simple_python")]


def extractions() -> list[Request]:
    requests = []
    for case in corpus.json_lines(Path(models.__file__).with_name("prompts.jsonl")):
        if case["kind"] == "extraction" and hasattr(models, case["type"]):
            schema = {"name": case["type"], "schema": getattr(models, case["type"]).model_json_schema()}
            messages = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": case["prompt"]}]
            requests.append({"messages": messages, "response_format": {"type": "json_schema", "json_schema": schema}})
    return requests


WORKLOADS = {"calls": calls, "extraction": extractions}


@contextlib.contextmanager
def engine(set_up: SetUp, binary: str, dtype: str) -> Iterator[openai.OpenAI]:
    with contextlib.ExitStack() as stack:
        settings = {"LOGITGATE_ADDRESS": ""}
        if set_up.proposals is not None:
            sidecar = stack.enter_context(Sidecar(binary, TOOL_MODEL))
            settings = {"LOGITGATE_ADDRESS": sidecar.address, "LOGITGATE_PROPOSALS": str(set_up.proposals)}
        # One pass can take all the prompts of a batch, so that decoding begins for all at once.
        flags = ["--dtype", dtype, "--max-num-batched-tokens", "16384", *set_up.flags]
        yield stack.enter_context(serve(*flags, model=TOOL_MODEL, **ENVIRONMENT, **settings))


def ask(client: openai.OpenAI, request: Request) -> Reply:
    options = {"temperature": 0, "max_tokens": MAX_TOKENS, "stream": True, "stream_options": {"include_usage": True}}
    times, text, tokens = [], "", 0
    for chunk in client.chat.completions.create(model=TOOL_MODEL, timeout=1800, **options, **request):
        times.append(time.perf_counter())
        if chunk.usage:
            tokens = chunk.usage.completion_tokens
        for choice in chunk.choices:
            text += choice.delta.content or ""
            for call in choice.delta.tool_calls or ():
                text += (call.function.name or "") + (call.function.arguments or "")
    return Reply(text, tokens, times[0], times[-1])


def measure(client: openai.OpenAI, requests: list[Request], batch: int) -> tuple[list[Reply], str]:
    """Returns the replies, and their cells of the table."""
    replies: list[Reply] = []
    whole = decoding = 0.0
    passes = -forward_passes(client)
    with ThreadPoolExecutor(batch) as pool:
        for first in range(0, len(requests), batch):
            start = time.perf_counter()
            together = list(pool.map(lambda request: ask(client, request), requests[first : first + batch]))
            end = max(reply.last for reply in together)
            whole += end - start
            decoding += end - max(reply.first for reply in together)
            replies += together
    passes += forward_passes(client)
    tokens = sum(reply.tokens for reply in replies)
    return replies, f"{tokens} | {passes} | {tokens / whole:.1f} | {(tokens - len(replies)) / decoding:.1f}"


def as_sent(requests: list[Request], set_up: SetUp) -> list[Request]:
    """Stock vLLM leaves tools without `strict` free, so only a response format needs to go."""
    if set_up.constrains:
        return requests
    return [{key: value for key, value in request.items() if key != "response_format"} for request in requests]


def compare(clients: dict[str, openai.OpenAI], workload: str, batches: list[int], out: Path) -> None:
    unused = WORKLOADS[workload]()
    random.Random(0).shuffle(unused)
    warm_ups = [unused.pop() for _ in range(WARM_UPS)]
    for name, client in clients.items():
        measure(client, as_sent(warm_ups, SET_UPS[name]), WARM_UPS)

    for batch in batches:
        count = -(-REQUESTS // batch) * batch
        requests, unused = unused[:count], unused[count:]
        if len(requests) < count:
            raise SystemExit(f"{workload} has too few prompts for these batches")
        for name, client in clients.items():
            replies, cells = measure(client, as_sent(requests, SET_UPS[name]), batch)
            print(f"| {workload} | {batch} | {name} | {cells} |", flush=True)
            texts = "".join(json.dumps(reply.text) + "\n" for reply in replies)
            (out / f"{workload}-{batch}-{name}.jsonl").write_text(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sidecar", required=True)
    parser.add_argument("--set-ups", nargs="+", choices=SET_UPS, default=list(SET_UPS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16])
    parser.add_argument("--dtype", default="bfloat16", help="float32 is faster on a CPU that lacks bfloat16")
    parser.add_argument("--out", type=Path, default=Path("build/proposals"), help="the folder for the answers")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    with contextlib.ExitStack() as stack:
        # All start first and take turns, so that a machine's drift falls on each alike.
        with ThreadPoolExecutor(len(args.set_ups)) as pool:
            engines = [engine(SET_UPS[name], args.sidecar, args.dtype) for name in args.set_ups]
            clients = dict(zip(args.set_ups, pool.map(stack.enter_context, engines), strict=True))
        print("| Workload | Batch | Set-up | Tokens | Forward passes | Tokens a second | The same, decoding |")
        print("|---|--:|---|--:|--:|--:|--:|", flush=True)
        for workload in args.workloads:
            compare(clients, workload, args.batches, args.out)


if __name__ == "__main__":
    main()
