"""Tokens per second, and time to first token on new schemas, of a real `vllm serve` with xgrammar and logitgate."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai
from harness import Sidecar
from served import MODEL, chat, serve

CONCURRENT, TOKENS, NEW_SCHEMAS = 16, 48, 15
PROMPT = "Describe a long journey as JSON."


def schema(name: str) -> dict[str, Any]:
    """Returns a schema that no output of TOKENS tokens completes, so that all requests are equally long."""
    kinds = [{"type": "string"}, {"type": "integer"}, {"enum": [f"{name} a", f"{name} b"]}, {"type": "boolean"}]
    fields = {f"{name}_{n}": kinds[n % len(kinds)] for n in range(16)}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def tokens_per_second(client: openai.OpenAI, constrained: bool) -> float:
    def ask(seed: int) -> int:
        options = {} if constrained else {"extra_body": {"ignore_eos": True}}
        answer = chat(client, PROMPT, schema("stage") if constrained else None, max_tokens=TOKENS, seed=seed, **options)
        return answer.usage.completion_tokens

    ask(0)
    start = time.perf_counter()
    with ThreadPoolExecutor(CONCURRENT) as pool:
        return sum(pool.map(ask, range(CONCURRENT))) / (time.perf_counter() - start)


def first_token_seconds(client: openai.OpenAI, constrained: bool) -> float:
    times = []
    for n in range(NEW_SCHEMAS):
        start = time.perf_counter()
        chat(client, PROMPT, schema(f"new{n}") if constrained else None, max_tokens=1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(name: str, client: openai.OpenAI, constrained: bool = True) -> None:
    speed, first = tokens_per_second(client, constrained), first_token_seconds(client, constrained)
    print(f"| {name} | {speed:.1f} | {1e3 * first:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True)
    parser.add_argument("--modes", nargs="+", choices=["engine", "sidecar"], default=["engine", "sidecar"])
    args = parser.parse_args()

    print(f"| {CONCURRENT} requests at once | Tokens per second | Median first token, alone, ms |\n|---|--:|--:|")
    with serve("--structured-outputs-config.backend", "xgrammar", LOGITGATE_ADDRESS="") as client:
        report("unconstrained", client, constrained=False)
        report("xgrammar", client)
    for mode in args.modes:
        with (
            Sidecar(args.sidecar, MODEL, device="auto") as sidecar,
            serve(LOGITGATE_ADDRESS=sidecar.address, LOGITGATE_MODE=mode) as client,
        ):
            report(f"logitgate, {mode} mode", client)


if __name__ == "__main__":
    main()
