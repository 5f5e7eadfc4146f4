"""Prints a seeded draw of GSM8K and BFCL as input for `logitgate eval`.

GSM8K is OpenAI's (MIT), and BFCL the Gorilla project's (Apache-2.0). The questions and their answers are theirs.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

# With no room to reason in its answer, an unconstrained model would be an easy baseline to beat.
SOLUTION = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "answer": {"type": "number"}},
    "required": ["reasoning", "answer"],
}
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
BFCL = "BFCL_v4_simple_python.json"


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def gsm8k(folder: Path) -> list[dict[str, Any]]:
    return [
        {
            "id": f"gsm8k_{index}",
            "group": "GSM8K",
            "prompt": item["question"] + "\nReason briefly.",
            "schema": SOLUTION,
            "answer": {"answer": int(item["answer"].rpartition("####")[2].replace(",", ""))},
        }
        for index, item in enumerate(read(folder / "test.jsonl"))
    ]


def standard(schema: dict[str, Any]) -> dict[str, Any]:
    """Returns one of BFCL's schemas with JSON's names for its types."""
    result = {key: value for key, value in schema.items() if key != "optional" and (key, value) != ("type", "any")}
    if "type" in result:
        result["type"] = JSON_TYPES.get(result["type"], result["type"])
    if "properties" in result:
        result["properties"] = {name: standard(member) for name, member in result["properties"].items()}
    elif result.get("type") == "object":
        result["additionalProperties"] = True
    if "items" in result:
        result["items"] = standard(result["items"])
    return result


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


def bfcl(folder: Path) -> list[dict[str, Any]]:
    accepted = {item["id"]: item["ground_truth"] for item in read(folder / "possible_answer" / BFCL)}
    return [
        {
            "id": item["id"],
            "group": "BFCL",
            "messages": item["question"][0],
            "tools": [
                {"type": "function", "function": function | {"parameters": standard(function["parameters"])}}
                for function in item["function"]
            ],
            "calls": [
                {"name": name, "arguments": pattern(arguments)}
                for call in accepted[item["id"]]
                for name, arguments in call.items()
            ],
        }
        for item in read(folder / BFCL)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("items", type=int, help="how many of each; a smaller draw is the start of a larger one")
    args = parser.parse_args()
    tasks = [gsm8k(args.tasks / "gsm8k"), bfcl(args.tasks / "bfcl")]
    if not 0 < args.items <= (most := min(map(len, tasks))):
        parser.error(f"items must be from 1 to {most}")
    for prompts in tasks:
        random.Random(0).shuffle(prompts)
    # In turns, so that a run that is cut short has as many of each.
    for index in range(args.items):
        for prompts in tasks:
            print(json.dumps(prompts[index]))


if __name__ == "__main__":
    main()
