"""How often a real model calls a tool on BFCL prompts: with tools alone, and with a response schema beside them."""

import argparse
import json
import math
import os
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema
import openai
from gateways import MODEL, engine, gateway
from prompts import standard

CONCURRENT, MAX_TOKENS, Z_95 = 64, 128, 1.96
ANSWER = {
    "type": "object",
    "properties": {"answer": {"type": "string", "maxLength": 80}, "confidence": {"enum": ["low", "medium", "high"]}},
    "required": ["answer", "confidence"],
    "additionalProperties": False,
}
WITH_SCHEMA = {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": ANSWER}}}
AS_STOCK = {"extra_body": {"vllm_xargs": {"logitgate_strict_only": 1}}}
TOOL_RESULT = '{"status": "done", "result": 42}'


class Item(NamedTuple):
    messages: list[Any]
    tools: list[Any]
    needs_tool: bool


def load(folder: Path, count: int) -> list[Item]:
    """Draws prompts, of which a third have no tool that fits."""
    items = []
    for name, size in [("simple_python", count - count // 3), ("irrelevance", count // 3)]:
        lines = (folder / f"BFCL_v4_{name}.json").read_text().splitlines()
        for case in map(json.loads, random.Random(0).sample(lines, size)):
            functions = [function | {"parameters": standard(function["parameters"])} for function in case["function"]]
            tools = [{"type": "function", "function": function} for function in functions]
            items.append(Item(case["question"][0], tools, name != "irrelevance"))
    return items


def step(client: openai.OpenAI, messages: list[Any], tools: list[Any], options: dict[str, Any]) -> tuple[str, Any]:
    """Returns what the model did, and its message."""
    try:
        completion = client.chat.completions.create(
            model=MODEL, messages=messages, tools=tools, temperature=0, max_tokens=MAX_TOKENS, **options
        )
    except openai.APIStatusError as error:
        return f"error {error.status_code}", None
    choice = completion.choices[0]
    if choice.message.tool_calls:
        return "call", choice.message
    if choice.finish_reason == "length":
        return "truncated", choice.message
    try:
        jsonschema.validate(json.loads(choice.message.content or ""), ANSWER)
    except (ValueError, jsonschema.ValidationError):
        return "invalid", choice.message
    return "valid", choice.message


def converse(client: openai.OpenAI, item: Item, options: dict[str, Any]) -> list[str]:
    """Returns what the model did first and, under a schema, after the results of its calls."""
    first, message = step(client, item.messages, item.tools, options)
    if first != "call" or not options:
        return [first]
    results = [{"role": "tool", "tool_call_id": call.id, "content": TOOL_RESULT} for call in message.tool_calls]
    made = {"role": "assistant", "tool_calls": [call.to_dict() for call in message.tool_calls]}
    return [first, step(client, [*item.messages, made, *results], item.tools, options)[0]]


def share(hits: list[bool]) -> str:
    """Returns a proportion with its Wilson interval."""
    if not hits:
        return "none"
    n, p, z2 = len(hits), statistics.mean(hits), Z_95**2
    centre, half = (
        (p + z2 / (2 * n)) / (1 + z2 / n),
        Z_95 * math.sqrt(p * (1 - p) / n + z2 / (4 * n * n)) / (1 + z2 / n),
    )
    return f"{sum(hits)}/{n}, {p:.0%} ({max(0, centre - half):.0%} to {centre + half:.0%})"


def change(hits: list[bool], base: list[bool]) -> str:
    """Returns a paired difference in points, with the interval of Agresti and Min."""
    pairs = Counter(zip(hits, base, strict=True))
    gained, lost, n = pairs[True, False] + 0.5, pairs[False, True] + 0.5, len(hits) + 2
    centre, half = (gained - lost) / n, Z_95 * math.sqrt(gained + lost - (gained - lost) ** 2 / n) / n
    points = 100 * (sum(hits) - sum(base)) / len(hits)
    return f"{points:+.0f} ({100 * max(-1, centre - half):+.0f} to {100 * min(1, centre + half):+.0f})"


def row(name: str, items: list[Item], steps: list[list[str]], base: list[list[str]]) -> str:
    called = [did[0] == "call" for did in steps]
    cells = [share(called), "" if steps is base else change(called, [did[0] == "call" for did in base])]
    cells += [share([c for c, i in zip(called, items, strict=True) if i.needs_tool == fits]) for fits in (True, False)]
    if steps is base:
        cells += [""] * 3
    else:
        for turn in (0, 1):
            cells.append(share([did[turn] == "valid" for did in steps if did[turn:] and did[turn] != "call"]))
        others = Counter("called again" if did[1:] == ["call"] else did[-1] for did in steps if did[-1] != "valid")
        cells.append(", ".join(f"{count} {what}" for what, count in others.most_common()) or "none")
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--prompts", type=int, default=60)
    args = parser.parse_args()
    if not os.environ.get("LOGITGATE_CORPORA"):
        parser.error("set LOGITGATE_CORPORA")
    items = load(Path(os.environ["LOGITGATE_CORPORA"], "tasks/bfcl"), args.prompts)

    with (
        engine(args.binary) as url,
        gateway(args.binary, url, "--joint", "grammar", "--format", "hermes") as grammar,
        gateway(args.binary, url, "--joint", "two-pass") as two_pass,
        ThreadPoolExecutor(CONCURRENT) as pool,
    ):
        bare = openai.OpenAI(base_url=url, api_key="key", max_retries=0, timeout=600)
        print(f"{MODEL}, greedy, at most {MAX_TOKENS} tokens a pass. Intervals are of 95%.\n")
        print("| Set-up | Calls | Change, points | Where a tool fits | Where none fits | Valid direct answers", end="")
        print(" | Valid answers after a result | Other endings |\n|---|--:|--:|--:|--:|--:|--:|---|")
        base = None
        for name, client, options in [
            ("Tools alone", bare, {}),
            ("Tools and schema, joined as in stock vLLM", bare, WITH_SCHEMA | AS_STOCK),
            ("Tools and schema, bare backend", bare, WITH_SCHEMA),
            ("Gateway, grammar", grammar.client, WITH_SCHEMA),
            ("Gateway, two-pass", two_pass.client, WITH_SCHEMA),
        ]:
            start = time.monotonic()
            steps = [future.result() for future in [pool.submit(converse, client, item, options) for item in items]]
            base = base or steps
            print(row(name, items, steps, base), flush=True)
            print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
