"""Reads MaskBench, BFCL and GSM8K from the folder that LOGITGATE_CORPORA names."""

import hashlib
import json
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

VARIABLE = "LOGITGATE_CORPORA"
# BFCL gives some types their Python names.
BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def folder(name: str) -> Path:
    """Returns a folder of the corpora. Ends the program if there is none."""
    root = os.environ.get(VARIABLE)
    if not root or not Path(root, name).is_dir():
        raise SystemExit(f"set {VARIABLE} to the folder of the unpacked corpora, which holds {name}/")
    return Path(root, name).resolve()


def llama_folder() -> Path:
    return folder("tokenizers/llama3.1")


def json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().decode("utf-8-sig").split("\n") if line.strip()]


class Instance(NamedTuple):
    text: str  # spaced as Python writes it, which is how MaskBench feeds it to an engine
    valid: bool


class Case(NamedTuple):
    """One file of MaskBench."""

    schema: Any
    instances: list[Instance]

    @property
    def valid_texts(self) -> list[str]:
        return [instance.text for instance in self.instances if instance.valid]


def maskbench_files(count: int | None = None) -> list[str]:
    """Returns the first names by their SHA-256, so that a sample is the same everywhere and starts every larger one."""
    names = (path.name for path in folder("maskbench").glob("*.json"))
    return sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())[:count]


def maskbench_case(name: str) -> Case:
    content = json.loads((folder("maskbench") / name).read_bytes())
    tests = content.get("tests", [])
    return Case(content["schema"], [Instance(json.dumps(t["data"], ensure_ascii=False), t["valid"]) for t in tests])


def shuffled_maskbench() -> Iterator[Case]:
    """Yields every case, in the same random order each time."""
    names = sorted(maskbench_files())
    random.Random(0).shuffle(names)
    return map(maskbench_case, names)


class Task(NamedTuple):
    """One prompt of BFCL."""

    id: str
    messages: list[dict[str, str]]
    functions: list[dict[str, Any]]  # as BFCL writes them
    # The right calls, by function. Each argument has a list of accepted values, in which "" lets it be left out.
    calls: list[tuple[str, dict[str, list[Any]]]]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Returns the functions as the tools of a chat request."""
        functions = (function | {"parameters": json_schema(function["parameters"])} for function in self.functions)
        return [{"type": "function", "function": function} for function in functions]


def bfcl(category: str) -> list[Task]:
    """Returns the tasks of simple_python, multiple or irrelevance. In the last no call is right."""
    root, name = folder("tasks/bfcl"), f"BFCL_v4_{category}.json"
    answers = [] if category == "irrelevance" else json_lines(root / "possible_answer" / name)
    calls = {line["id"]: [pair for call in line["ground_truth"] for pair in call.items()] for line in answers}
    return [
        Task(line["id"], line["question"][0], line["function"], calls.get(line["id"], []))
        for line in json_lines(root / name)
    ]


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Returns one of BFCL's schemas with JSON's names for its types."""
    result = {key: value for key, value in schema.items() if key != "optional" and (key, value) != ("type", "any")}
    if "type" in result:
        result["type"] = BFCL_TYPES.get(result["type"], result["type"])
    if "properties" in result:
        result["properties"] = {name: json_schema(member) for name, member in result["properties"].items()}
    elif result.get("type") == "object":
        result["additionalProperties"] = True
    if "items" in result:
        result["items"] = json_schema(result["items"])
    return result


class Problem(NamedTuple):
    """One word problem of GSM8K."""

    question: str
    answer: int


def gsm8k() -> list[Problem]:
    # A worked solution ends as in "#### 1,200".
    return [
        Problem(line["question"], int(line["answer"].rpartition("####")[2].replace(",", "")))
        for line in json_lines(folder("tasks/gsm8k") / "test.jsonl")
    ]
