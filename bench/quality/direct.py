"""Asks vLLM the GSM8K questions of `run` in two ways that `eval` has no mode for: in prose, and within a budget."""

import argparse
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import Request, urlopen

from prompts import SOLUTION, gsm8k

WITHIN_BUDGET = {
    "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": SOLUTION}},
    "vllm_xargs": {"logitgate_budget": 1},
}


def ask(backend: str, prompts: list[dict[str, Any]], options: dict[str, Any]) -> list[dict[str, Any]]:
    def choice(prompt: dict[str, Any]) -> Any:
        body = {"messages": [{"role": "user", "content": prompt["prompt"]}], "temperature": 0, "max_tokens": 256}
        headers = {"Content-Type": "application/json"}
        with urlopen(Request(f"{backend}/v1/chat/completions", json.dumps(body | options).encode(), headers)) as reply:
            return json.load(reply)["choices"][0]

    with ThreadPoolExecutor(64) as pool:
        return list(pool.map(choice, prompts))


def last_number(text: str) -> float | None:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", ""))
    return float(numbers[-1]) if numbers else None


def valid_answer(text: str) -> float | None:
    try:
        solution = json.loads(text)
    except ValueError:
        return None
    match solution:
        case {"reasoning": str(), "answer": int(answer) | float(answer)}:
            return answer
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", help="the engine's URL, without /v1")
    parser.add_argument("--items", type=int, default=60)
    args = parser.parse_args()
    prompts = gsm8k()
    random.Random(0).shuffle(prompts)
    prompts = prompts[: args.items]

    print(f"| Of {len(prompts)} | With an answer | Right | Cut off | Force-closed |\n|---|--:|--:|--:|--:|")
    for name, options, read in (("Prose", {}, last_number), ("Within a budget", WITHIN_BUDGET, valid_answer)):
        choices = ask(args.backend, prompts, options)
        cut = [choice["finish_reason"] == "length" for choice in choices]
        answers = [None if c else read(choice["message"]["content"]) for c, choice in zip(cut, choices, strict=True)]
        right = sum(answer == prompt["answer"]["answer"] for answer, prompt in zip(answers, prompts, strict=True))
        closed = sum(choice["stop_reason"] == "force_closed" for choice in choices)
        print(f"| {name} | {len(answers) - answers.count(None)} | {right} | {sum(cut)} | {closed} |", flush=True)


if __name__ == "__main__":
    main()
