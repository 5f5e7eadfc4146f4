"""The grammars that are timed, each with valid outputs."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from common import corpus
from masks.options import ROOT

from . import languages

TOOL_COUNT = 100
TOOL_SETS = 3
TRIGGER, CALL_END = "<tool_call>", "}\n</tool_call>"
PREAMBLE = "I will look that up for you with one of my tools.\n"
REGEXES = {
    r"[a-z0-9._%+-]{1,64}@[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,12}": [
        "ada.lovelace@analytical-engine.co.uk",
        "support+billing2024@mail.example.com",
        "j_r_smith@students.university.edu",
    ],
    r"[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3])(:[0-5][0-9]){2}(Z|[+-][0-9]{2}:[0-9]{2})": [
        "2024-02-29T23:59:07Z",
        "1999-12-31T08:15:00+05:30",
        "2031-07-04T12:00:45-08:00",
    ],
    r"https?://[a-z0-9.-]+(:[0-9]{1,5})?(/[A-Za-z0-9._~%-]*)*(\?[A-Za-z0-9_=&%+-]*)?": [
        "https://docs.example.org/guides/getting-started/index.html?lang=en&page=2",
        "http://shop.example.com:8080/api/v2/orders/48213/items",
    ],
    r"Thought: [^\n]+\nAnswer: (yes|no|unsure)": [
        "Thought: The train leaves at nine and the trip takes three hours, so it arrives by one.\nAnswer: yes",
        "Thought: Nothing in the passage says where the letter was sent from, or by whom.\nAnswer: unsure",
    ],
    r"(- [A-Z][a-z]+( [a-z]+){0,11}\.\n){1,5}": [
        "- Preheat the oven.\n- Whisk the eggs with sugar until pale.\n- Fold in the flour and bake for an hour.\n",
        "- Revenue grew in every region.\n- Costs were flat despite higher wages.\n",
    ],
}


@dataclass(frozen=True)
class Grammar:
    row: str  # of the report
    kind: str  # as in a case of `logitgate check`
    spec: Any
    outputs: list[str]


def workloads() -> list[list[Grammar]]:
    """Returns lists of grammars. Each list is for one fresh engine, in order."""
    sql = ROOT / "examples" / "sql"
    queries = (sql / "queries.txt").read_text(encoding="utf-8").splitlines()
    return [
        [Grammar("Regex", "regex", regex, outputs) for regex, outputs in REGEXES.items()],
        [Grammar("SQL in Lark", "lark", (sql / "sql.lark").read_text(encoding="utf-8"), queries)],
        [Grammar("SQL in GBNF", "gbnf", (sql / "sql.gbnf").read_text(encoding="utf-8"), queries)],
        *([grammar] for grammar in language_grammars()),
        tool_grammars(),
    ]


def language_grammars() -> list[Grammar]:
    grammars = []
    for language, name in languages.NAMES.items():
        if text := languages.grammar(language):
            grammars.append(Grammar(f"SynCode's {name}", "lark", text, languages.programs(language)))
        else:
            print(f"Leaving out {name}: ${languages.VARIABLE} has no unpacked syncode", file=sys.stderr)
    return grammars


def call_begin(name: str) -> str:
    return f'{TRIGGER}\n{{"name": "{name}", "arguments": '


def tool_grammars() -> list[Grammar]:
    """Returns sets of tools that have none in common, each followed by itself with one tool replaced."""
    tools = bfcl_tools()

    def grammar(row: str, chosen: list[tuple[Any, str]], called: slice) -> Grammar:
        spec = {"tools": [tool for tool, _ in chosen], "format": "hermes", "arguments": {"order": "declared"}}
        calls = [call for _, call in chosen[called]]
        return Grammar(row, "tools", spec, [PREAMBLE * (i % 2) + call for i, call in enumerate(calls)])

    grammars = []
    for i in range(TOOL_SETS):
        chosen = tools[i * TOOL_COUNT : (i + 1) * TOOL_COUNT]
        grammars.append(grammar(f"{TOOL_COUNT} tools", chosen, slice(None, None, 5)))
        chosen[TOOL_COUNT // 2] = tools[-1 - i]
        grammars.append(grammar(f"{TOOL_COUNT} tools, one changed", chosen, slice(TOOL_COUNT // 2, None, 10)))
    return grammars


def bfcl_tools() -> list[tuple[Any, str]]:
    """Returns tools of distinct names, each with a call made from its accepted answer."""
    found: dict[str, tuple[Any, str]] = {}
    for task in corpus.bfcl("simple_python"):
        [function], [(_, accepted)] = task.functions, task.calls
        parameters = plain_schema(function["parameters"])
        arguments = first_answer(accepted, parameters)
        tool = {"type": "function", "function": function | {"parameters": parameters}}
        call = call_begin(function["name"]) + json.dumps(arguments, ensure_ascii=False) + CALL_END
        found.setdefault(function["name"], (tool, call))
    return list(found.values())


def plain_schema(bfcl: dict[str, Any]) -> dict[str, Any]:
    """Keeps the keywords that all engines read alike, and closes objects outright, so that no default counts."""
    schema = {key: bfcl[key] for key in ("description", "enum", "required") if key in bfcl}
    if bfcl["type"] != "any":
        schema["type"] = corpus.BFCL_TYPES.get(bfcl["type"], bfcl["type"])
    if "items" in bfcl:
        schema["items"] = plain_schema(bfcl["items"])
    if "properties" in bfcl:
        schema["properties"] = {name: plain_schema(value) for name, value in bfcl["properties"].items()}
        schema["additionalProperties"] = False
    return schema


def first_answer(accepted: Any, schema: dict[str, Any]) -> Any:
    """BFCL lists the accepted values of each key, with "" for leaving it out."""
    if isinstance(accepted, list):
        return [first_answer(item, schema.get("items", {})) for item in accepted]
    if not isinstance(accepted, dict):
        return accepted
    properties = schema.get("properties", {key: {} for key in accepted})
    given = {key: [value for value in accepted.get(key, []) if value not in ("", None)] for key in properties}
    return {key: first_answer(values[0], properties[key]) for key, values in given.items() if values}
