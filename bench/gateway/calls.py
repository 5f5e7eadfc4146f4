"""How often a real model calls a tool on BFCL prompts: with tools alone, and with a response schema beside them."""

import argparse
import json
import math
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jsonschema
import openai
from common import corpus
from common.shares import Z_95, share
from gateways import MODEL, engine, gateway

CONCURRENT, MAX_TOKENS = 64, 128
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


def load(count: int) -> list[Item]:
    """Draws prompts, of which a third have no tool that fits."""
    items = []
    for name, size in [("simple_python", count - count // 3), ("irrelevance", count // 3)]:
        for task in random.Random(0).sample(corpus.bfcl(name), size):
            items.append(Item(task.messages, task.tools, needs_tool=name != "irrelevance"))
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


def change(hits: list[bool], base: list[bool]) -> str:
    """Returns a paired difference in points, with the interval of Agresti and Min."""
    pairs = Counter(zip(hits, base, strict=True))
    gained, lost, n = pairs[True, False] + 0.5, pairs[False, True] + 0.5, len(hits) + 2
    centre, half = (gained - lost) / n, Z_95 * math.sqrt(gained + lost - (gained - lost) ** 2 / n) / n
    points = 100 * (sum(hits) - sum(base)) / len(hits)
    return f"{points:+.0f} ({100 * max(-1, centre - half):+.0f} to {100 * min(1, centre + half):+.0f})"


def row(name: str, items: list[Item], steps: list[list[str]], base: list[list[str]]) -> str:
    """Returns a set-up's line of the table. Steps are what `converse` gave for each item, and base the tools alone."""
    called = [did[0] == "call" for did in steps]
    by_fit = [
        share([call for call, item in zip(called, items, strict=True) if item.needs_tool == fits])
        for fits in (True, False)
    ]
    if steps is base:
        cells = [share(called), "", *by_fit, "", "", ""]
    else:
        cells = [share(called), change(called, [did[0] == "call" for did in base]), *by_fit, *answers(steps)]
    return f"| {name} | {' | '.join(cells)} |"


def answers(steps: list[list[str]]) -> list[str]:
    """Returns the shares of valid answers, direct and after a result, and a count of the other endings."""
    valid = [
        share([did[turn] == "valid" for did in steps if turn < len(did) and did[turn] != "call"]) for turn in (0, 1)
    ]
    others = Counter("called again" if did[1:] == ["call"] else did[-1] for did in steps if did[-1] != "valid")
    return [*valid, ", ".join(f"{count} {what}" for what, count in others.most_common()) or "none"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--prompts", type=int, default=60)
    args = parser.parse_args()
    items = load(args.prompts)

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
