"""Prints a seeded draw of GSM8K and BFCL as input for `logitgate eval`.

GSM8K is OpenAI's (MIT), and BFCL the Gorilla project's (Apache-2.0). The questions and their answers are theirs.
"""

import argparse
import json
import random
from typing import Any

from common import corpus

# With no room to reason in its answer, an unconstrained model would be an easy baseline to beat.
SOLUTION = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "answer": {"type": "number"}},
    "required": ["reasoning", "answer"],
}


def gsm8k() -> list[dict[str, Any]]:
    return [
        {
            "id": f"gsm8k_{index}",
            "group": "GSM8K",
            "prompt": problem.question + "\nReason briefly.",
            "schema": SOLUTION,
            "answer": {"answer": problem.answer},
        }
        for index, problem in enumerate(corpus.gsm8k())
    ]


def pattern(accepted: Any) -> Any:
    """Returns what eval expects. BFCL gives each member a list of values, in which "" lets it be left out."""
    if isinstance(accepted, dict):
        return {name: alternatives(values) for name, values in accepted.items()}
    if isinstance(accepted, list):
        return [pattern(item) for item in accepted]
    return {"$like": accepted} if isinstance(accepted, str) else accepted


def alternatives(values: list[Any]) -> Any:
    options = [pattern(value) for value in values]
    one = options[0] if len(options) == 1 else {"$any": options}
    return {"$optional": one} if "" in values else one


def bfcl() -> list[dict[str, Any]]:
    return [
        {
            "id": task.id,
            "group": "BFCL",
            "messages": task.messages,
            "tools": task.tools,
            "calls": [{"name": name, "arguments": pattern(accepted)} for name, accepted in task.calls],
        }
        for task in corpus.bfcl("simple_python")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=int, help="how many of each; a smaller draw is the start of a larger one")
    args = parser.parse_args()
    tasks = [gsm8k(), bfcl()]
    most = min(map(len, tasks))
    if not 0 < args.items <= most:
        parser.error(f"items must be from 1 to {most}")
    for prompts in tasks:
        random.Random(0).shuffle(prompts)
    # In turns, so that a run that is cut short has as many of each.
    for index in range(args.items):
        for prompts in tasks:
            print(json.dumps(prompts[index]))


if __name__ == "__main__":
    main()
