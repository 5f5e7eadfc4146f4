"""How often the gateway retries a right call of BFCL as overruled, and how often it finds a value that a limit cut."""

import argparse
import copy
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from common import corpus
from common.records import Records
from common.shares import share
from gateways import MODEL, engine_and_sidecar, quiet_gateway

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
MAX_TOKENS = 128
REPORTING = Path(__file__).with_name("reporting.yaml")
ROWS = {
    "name": "query",
    "description": "Reads rows from a table.",
    "parameters": {
        "type": "object",
        "properties": {"table": {"type": "string"}, "limit": {"type": "integer", "minimum": 1, "maximum": 1000}},
        "required": ["table", "limit"],
    },
}


class Limited(NamedTuple):
    """A prompt that asks for a value which its tool does not allow."""

    messages: list[Any]
    tools: list[Any]
    name: str
    asked: int


def request(messages: list[Any], tools: list[Any]) -> dict[str, Any]:
    body = {"model": MODEL, "messages": messages, "tools": tools, "temperature": 0, "max_tokens": MAX_TOKENS}
    return body | {"logitgate": {"receipt": True}}


def calls_of(reply: Any) -> list[tuple[str, Any]]:
    made = reply["choices"][0]["message"].get("tool_calls") or [] if "choices" in reply else []
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in made]


def matches(value: Any, accepted: Any) -> bool:
    """As in BFCL, strings are compared without case, blanks and punctuation, and "" lets a member be left out."""
    if isinstance(accepted, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= accepted.keys()
            and all(any(matches(value.get(name, ""), one) for one in values) for name, values in accepted.items())
        )
    if isinstance(accepted, list):
        return isinstance(value, list) and len(value) == len(accepted) and all(map(matches, value, accepted))
    if isinstance(accepted, str) and isinstance(value, str):
        return re.sub(r"[ ,./_*^-]", "", value).lower() == re.sub(r"[ ,./_*^-]", "", accepted).lower()
    return bool(value == accepted)


def is_right(task: corpus.Task, reply: Any) -> bool:
    [(name, accepted)], made = task.calls, calls_of(reply)
    return len(made) == 1 and made[0][0] == name and matches(made[0][1], accepted)


def most_removed(reply: Any) -> float:
    """Returns the most mass that the value of any one argument lost."""
    fields = reply["logitgate"]["receipts"][0]["receipt"].get("fields", [])
    arguments = [field for field in fields if field.get("path", "").startswith("/arguments/")]
    return max((field.get("value", {}).get("mass", 0) for field in arguments), default=0)


def limited(task: corpus.Task, made: dict[str, Any], *, from_above: bool) -> Limited | None:
    """Bounds an integer that the model got right, at about a fifth of it or five times it."""
    tools = copy.deepcopy(task.tools)
    properties = tools[0]["function"]["parameters"]["properties"]
    for name, value in made.items():
        if properties[name].get("type") == "integer" and value >= 10 and str(value) in task.messages[-1]["content"]:
            properties[name] |= {"maximum": value // 5} if from_above else {"minimum": value * 5}
            return Limited(task.messages, tools, name, value)
    return None


def out_of_range(right: list[tuple[corpus.Task, Any]], count: int) -> list[Limited]:
    """Returns the request for 5,000 rows, and tasks of BFCL of which every third gets a minimum."""
    messages = [{"role": "user", "content": "Get me 5000 rows from the orders table."}]
    prompts = [Limited(messages, [{"type": "function", "function": ROWS}], "limit", 5000)]
    for task, reply in right:
        if prompt := limited(task, calls_of(reply)[0][1], from_above=len(prompts) % 3 != 0):
            prompts.append(prompt)
    return prompts[:count]


def value_of(prompt: Limited, reply: Any) -> Any:
    return next((arguments.get(prompt.name) for _, arguments in calls_of(reply)), None)


def ending(prompt: Limited, reply: Any) -> str:
    """Says what a client of the default gateway gets."""
    report, value = reply["logitgate"], value_of(prompt, reply)
    if "choices" not in reply:
        return f"422 {report['outcome']}"
    parameter = prompt.tools[0]["function"]["parameters"]["properties"][prompt.name]
    if not calls_of(reply):
        what = "no call"
    elif value is None:
        what = "a call without the argument"
    else:
        what = (
            "a call with the limit" if value == parameter.get("maximum", parameter.get("minimum")) else "another value"
        )
    return f"{what}, {'after a retry' if report.get('retries') else 'with no retry'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument(
        "--records", type=Path, default="build/overruled.jsonl", help="kept replies; remove it to ask anew"
    )
    parser.add_argument("--prompts", type=int, default=400, help="of simple_python")
    parser.add_argument("--out-of-range", type=int, default=30)
    args = parser.parse_args()
    records, tasks = Records(args.records), corpus.bfcl("simple_python")[: args.prompts]

    with (
        engine_and_sidecar(args.binary) as (url, sidecar),
        quiet_gateway(args.binary, url, "--sidecar", sidecar, "--policy", REPORTING) as reporting,
        quiet_gateway(args.binary, url, "--sidecar", sidecar) as default,
    ):
        replies = records.replies(reporting, "report", [request(task.messages, task.tools) for task in tasks])
        right = [(task, reply) for task, reply in zip(tasks, replies, strict=True) if is_right(task, reply)]
        prompts = out_of_range(right, args.out_of_range)
        requests = [request(prompt.messages, prompt.tools) for prompt in prompts]
        first = records.replies(reporting, "report", requests)
        final = records.replies(default, "default", [body | {"logitgate": {}} for body in requests])

    forced = [reply for prompt, reply in zip(prompts, first, strict=True) if value_of(prompt, reply) is not None]
    wrong = [reply for task, reply in zip(tasks, replies, strict=True) if calls_of(reply) and not is_right(task, reply)]
    print(f"{MODEL}, greedy, {len(tasks)} prompts of BFCL and {len(prompts)} out of range. Intervals are of 95%.\n")
    print("| Threshold | Right calls retried | Wrong calls retried | Values out of range found |\n|--:|--:|--:|--:|")
    for threshold in THRESHOLDS:
        groups = ([reply for _, reply in right], wrong, forced)
        cells = [share([most_removed(reply) > threshold for reply in group], digits=1) for group in groups]
        print(f"| {threshold} | {' | '.join(cells)} |")
    print("\n| Out of range, the client gets | Prompts |\n|---|--:|")
    for what, count in Counter(map(ending, prompts, final)).most_common():
        print(f"| {what} | {count} |")
    print(f"\n5,000 rows: at first {value_of(prompts[0], first[0])}, and in the end {ending(prompts[0], final[0])}")


if __name__ == "__main__":
    main()
