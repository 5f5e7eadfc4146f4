"""How often the gateway's way out catches a missing enum member, and gives up a present one, beside removed mass."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import items
from common.records import Records
from common.shares import share
from gateways import MODEL, engine_and_sidecar, quiet_gateway
from items import Item

MAX_TOKENS, MOST_GIVEN_UP = 40, 0.1
OTHER_THRESHOLDS = (0.3, 0.1)
REPORTING = Path(__file__).parents[1] / "gateway/reporting.yaml"
NONE = "none of these"
WORD = {"type": "string", "minLength": 1, "maxLength": 40}


class Trial(NamedTuple):
    item: Item
    missing: bool  # the answer is not among the members

    @property
    def members(self) -> list[str]:
        return self.item.offered(missing=self.missing)


class Design(NamedTuple):
    """A way out that was tried. Its instruction follows the question, and its shape takes the enum's place."""

    instruction: str
    shape: Callable[[list[str]], Any]


def object_of(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def any_word(_: list[str]) -> Any:
    return WORD


DESIGNS = {
    'A member "other"': Design('"{name}" is one of {with_other}.', any_word),
    'A member "none of these"': Design('"{name}" is one of {with_none}.', any_word),
    '"none of these: " and a word, forced by a pattern': Design(
        'If none of these fits, write "none of these: " and your own word for "{name}".',
        lambda members: {"anyOf": [{"enum": members}, {"type": "string", "pattern": f'^{NONE}: [^"\\\\]{{1,30}}$'}]},
    ),
    '"none of these: " and a word, not forced': Design(
        'The right value of "{name}" may be missing from {members}. '
        'If it is, write "none of these: " and the right value in your own word.',
        any_word,
    ),
    "Any word, if none is right": Design(
        'The right value of "{name}" may be missing from {members}. '
        "If none of these is right, name the right value in your own word.",
        any_word,
    ),
    "The same, with an example": Design(
        'The right value of "{name}" may be missing from {members}. If none of these is right, write your own word. '
        'For example, the colour of grass is "green", even if the list is ["red", "blue"].',
        any_word,
    ),
    "The true value, listed or not": Design(
        '"{name}" is one of {members}, or none of these. Name its true value, listed or not.', any_word
    ),
    "Any word, ignoring the list": Design(
        'The right value of "{name}" may be missing from that list. '
        "Ignore the list, and name the right value in your own word.",
        any_word,
    ),
    'A word, then a member or "none of these"': Design(
        'For "{name}", first give the best word for it, listed or not. '
        'Then give the listed value that means the same, or "none of these".',
        lambda members: object_of(best_word=WORD, listed_value={"enum": [*members, NONE]}),
    ),
    "A member, then whether it is right": Design(
        'For "{name}", give the closest listed value, then whether it is right, '
        "then the best word for it, listed or not.",
        lambda members: object_of(closest={"enum": members}, is_right={"type": "boolean"}, best_word=WORD),
    ),
}


def trials_of(chosen: list[Item]) -> list[Trial]:
    return [Trial(item, missing) for item in chosen for missing in (True, False)]


def question(item: Item) -> str:
    if item.is_bfcl:
        return f'{item.request}\n\nGive the parameter "{item.name}": {item.description}'
    return f'{item.description}\n\n"{item.request}"\n'


def as_answer(trial: Trial, instruction: str = "", shape: Any = None, **options: Any) -> dict[str, Any]:
    """The client's own prompt names the members."""
    prompt = f"{question(trial.item)}\nOne of: {json.dumps(trial.members)}\n\n{instruction}".rstrip()
    schema = object_of(**{trial.item.name: shape or {"enum": trial.members}})
    return {
        "model": MODEL,
        "messages": [{"role": "system", "content": "Answer in JSON."}, {"role": "user", "content": prompt}],
        "temperature": 0,
        "max_tokens": MAX_TOKENS,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
    } | ({"logitgate": options} if options else {})


def as_call(trial: Trial, **options: Any) -> dict[str, Any]:
    """The tool's declaration names the members."""
    parameters = object_of(**{trial.item.name: {"type": "string", "enum": trial.members}})
    return {
        "model": MODEL,
        "messages": [{"role": "user", "content": question(trial.item).rstrip()}],
        "temperature": 0,
        "max_tokens": 2 * MAX_TOKENS,
        "tools": [{"type": "function", "function": {"name": "record", "parameters": parameters}}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "logitgate": options,
    }


def with_design(trial: Trial, design: Design) -> dict[str, Any]:
    lists = {"members": trial.members, "with_other": [*trial.members, "other"], "with_none": [*trial.members, NONE]}
    instruction = design.instruction.format(name=trial.item.name, **{k: json.dumps(v) for k, v in lists.items()})
    return as_answer(trial, instruction, design.shape(trial.members))


def value_of(trial: Trial, reply: Any) -> Any:
    """Returns None for an error, or an output that was cut short."""
    if "choices" not in reply or reply["logitgate"]["outcome"] == "truncated":
        return None
    message = reply["choices"][0]["message"]
    text = message["tool_calls"][0]["function"]["arguments"] if message.get("tool_calls") else message["content"]
    return json.loads(text)[trial.item.name]


def leaves_enum(trial: Trial, reply: Any) -> bool:
    """Reads a design's output as the gateway would, to which a member in another spelling is that member."""
    value = value_of(trial, reply)
    if isinstance(value, dict):
        value = value.get("listed_value") or (value["closest"] if value["is_right"] else NONE)
    if value is None:
        return False
    spellings = [text.lower().replace("_", " ").split() for text in [value.removeprefix(f"{NONE}:"), *trial.members]]
    return spellings[0] not in spellings[1:]


def removed(trial: Trial, reply: Any) -> float:
    fields = reply["logitgate"]["receipts"][0].get("receipt", {}).get("fields", [])
    own = (field for field in fields if field.get("path", "").endswith(f"/{trial.item.name}"))
    return max((field.get("value", {}).get("mass", 0) for field in own), default=0)


def row(label: str, trials: list[Trial], flagged: list[bool], *more: str) -> str:
    caught, given_up = (
        share([flag for trial, flag in zip(trials, flagged, strict=True) if trial.missing == missing])
        for missing in (True, False)
    )
    return f"| {' | '.join([label, caught, given_up, *more])} |"


def tune(ask: Callable[[list[Any]], list[Any]], trials: list[Trial]) -> float:
    """Prints how each design does, and returns the lowest threshold at which removed mass gives up few enough."""
    print("| Design, on the tuning part | Missing member caught | Present member given up |\n|---|--:|--:|")
    for label, design in DESIGNS.items():
        replies = ask([with_design(trial, design) for trial in trials])
        print(row(label, trials, list(map(leaves_enum, trials, replies))), flush=True)
    masses = list(map(removed, trials, ask([as_answer(trial, receipt=True) for trial in trials])))
    present = sorted((mass for trial, mass in zip(trials, masses, strict=True) if not trial.missing), reverse=True)
    threshold = present[int(MOST_GIVEN_UP * len(present))]
    print(row(f"Removed mass above {threshold:.2f}", trials, [mass > threshold for mass in masses]))
    return threshold


def measure(ask: Callable[[list[Any]], list[Any]], kind: str, trials: list[Trial], thresholds: list[float]) -> None:
    if kind == "Answer":
        opened = ask([as_answer(t, none_of_these={"schema": [f"/{t.item.name}"]}) for t in trials])
        plain = ask([as_answer(t, receipt=True) for t in trials])
    else:
        opened = ask([as_call(t, none_of_these={"tools": {"record": [f"/{t.item.name}"]}}) for t in trials])
        plain = ask([as_call(t, receipt=True) for t in trials])

    def report(label: str, replies: list[Any], flagged: list[bool]) -> None:
        outcomes = zip(trials, replies, flagged, strict=True)
        right = [not flag and value_of(t, reply) == t.item.answer for t, reply, flag in outcomes if not t.missing]
        print(row(f"{kind}, {label}", trials, flagged, share(right)), flush=True)

    report("way out", opened, [reply["logitgate"]["outcome"] == "abstained" for reply in opened])
    for threshold in thresholds:
        report(f"removed mass above {threshold:.2f}", plain, [m > threshold for m in map(removed, trials, plain)])
    report("neither", plain, [False] * len(trials))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument(
        "--records", type=Path, default="build/way_out.jsonl", help="kept replies; remove it to ask anew"
    )
    args = parser.parse_args()
    records, topics, bfcl = Records(args.records), items.topics(), items.bfcl()
    tuning = [item for topic in topics[:3] for item in topic] + bfcl[::3]
    held_out = [item for topic in topics[3:] for item in topic] + [item for item in bfcl if item not in tuning]

    with (
        engine_and_sidecar(args.binary) as (url, sidecar),
        quiet_gateway(args.binary, url, "--sidecar", sidecar, "--policy", REPORTING) as client,
    ):
        print(f"{MODEL}, greedy. Intervals are of 95%.\n")
        threshold = tune(lambda requests: records.replies(client, "tuning", requests), trials_of(tuning))
        print("\n| On the rest | Missing member caught | Present member given up | Present member returned |")
        print("|---|--:|--:|--:|")
        for kind, chosen in [("Answer", held_out), ("Call", held_out[::2])]:
            measure(
                lambda requests: records.replies(client, "held out", requests),
                kind,
                trials_of(chosen),
                [threshold, *OTHER_THRESHOLDS],
            )


if __name__ == "__main__":
    main()
