"""Asks one model the same prompts in stock vLLM and with logitgate, greedily and with no option set.

A model wrote prompts.jsonl and its expected values. An extraction's prompt does not show the schema, since no client
adds it. A call's request has all the tools, without `strict`. The answers go to files in --out, for reading.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import grade
import models
import openai
from harness import Sidecar
from served import TOOL_MODEL, serve

CONCURRENT, MAX_TOKENS = 32, 200
INSTRUCTION = "Extract the data from the user's text as JSON."


@dataclass
class Answer:
    prompt: str
    text: str
    right: int
    fields: int
    invented: list[str]
    cut_off: bool
    tokens: int


class Benchmark:
    def __init__(self, zod: Path) -> None:
        self.cases = [json.loads(line) for line in Path(__file__).with_name("prompts.jsonl").read_text().splitlines()]
        self._schemas = json.loads(zod.read_text())
        for name in {case["type"] for case in self.cases} - self._schemas.keys():
            self._schemas[name] = getattr(models, name).model_json_schema()
        names = dict.fromkeys(case["type"] for case in self.cases if case["kind"] == "call")
        self._tools = [self._tool(name) for name in names]

    def run(self, client: openai.OpenAI, xargs: dict[str, str]) -> list[Answer]:
        with ThreadPoolExecutor(CONCURRENT) as pool:
            return list(pool.map(lambda case: self._ask(client, case, xargs), self.cases))

    def _tool(self, name: str) -> dict[str, Any]:
        schema = self._schemas[name]
        function = {"name": name, "description": schema.get("description", f"Makes a {name}."), "parameters": schema}
        return {"type": "function", "function": function}

    def _ask(self, client: openai.OpenAI, case: dict[str, Any], xargs: dict[str, str]) -> Answer:
        name, schema = case["type"], self._schemas[case["type"]]
        messages = [{"role": "user", "content": case["prompt"]}]
        request: dict[str, Any] = {"tools": self._tools}
        if case["kind"] == "extraction":
            messages.insert(0, {"role": "system", "content": INSTRUCTION})
            request = {"response_format": {"type": "json_schema", "json_schema": {"name": name, "schema": schema}}}
        if xargs:
            request["extra_body"] = {"vllm_xargs": xargs}
        reply = client.chat.completions.create(
            model=TOOL_MODEL, messages=messages, temperature=0, max_tokens=MAX_TOKENS, timeout=1800, **request
        )

        choice = reply.choices[0]
        text = choice.message.content or ""
        picked = []  # for a call, one mark for the choice of the tool
        if case["kind"] == "call":
            call = choice.message.tool_calls[0].function if choice.message.tool_calls else None
            picked = [call is not None and call.name == name]
            if call:
                text = call.arguments
        value = _parsed(text) if all(picked) else None
        # Without an answer, even the keys that should be missing are wrong.
        marks = picked + [right and value is not None for right in grade.fields(value, case["expected"])]
        invented = list(grade.invented_keys(value, [schema], schema))
        cut_off = choice.finish_reason == "length"
        return Answer(case["prompt"], text, sum(marks), len(marks), invented, cut_off, reply.usage.completion_tokens)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def report(name: str, answers: list[Answer], out: Path) -> None:
    (out / f"{name}.jsonl").write_text("".join(json.dumps(asdict(answer)) + "\n" for answer in answers))
    right, fields = sum(a.right for a in answers), sum(a.fields for a in answers)
    counts = [sum(len(a.invented) for a in answers), sum(a.cut_off for a in answers), sum(a.tokens for a in answers)]
    print(f"| {name} | {right} of {fields}, {right / fields:.1%} | {' | '.join(map(str, counts))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True)
    parser.add_argument("--zod", required=True, type=Path)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--orders", nargs="*", default=[], help="key orders to try beside the default")
    args = parser.parse_args()
    benchmark = Benchmark(args.zod)

    print(
        f"| {len(benchmark.cases)} prompts | Right fields | Invented keys | Cut off | Tokens |\n|---|--:|--:|--:|--:|"
    )
    with serve(model=TOOL_MODEL, LOGITGATE_ADDRESS="") as client:
        report("stock", benchmark.run(client, {}), args.out)
    with (
        Sidecar(args.sidecar, TOOL_MODEL) as sidecar,
        serve(model=TOOL_MODEL, LOGITGATE_ADDRESS=sidecar.address) as client,
    ):
        report("logitgate", benchmark.run(client, {}), args.out)
        for order in args.orders:
            report(f"logitgate-{order}", benchmark.run(client, {"logitgate_order": order}), args.out)


if __name__ == "__main__":
    main()
