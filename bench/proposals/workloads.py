"""The outputs that are replayed, each with its spec and its prompt, in Qwen3's tokens."""

import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jinja2.sandbox
from common import corpus
from tokenizers import Tokenizer
from tools.styles import WRITERS, as_json

import logitgate

MAX_SCHEMA_BYTES = 4096


class Request(NamedTuple):
    spec: Any
    prompt: list[int]
    output: list[int]  # with its stop token


class Qwen:
    """Qwen3's tokenizer, and the chat templates of Qwen3 and Qwen3-Coder."""

    def __init__(self) -> None:
        self.folder = corpus.folder("tokenizers/qwen3")
        self._tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        templates = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        templates.filters["tojson"] = as_json
        folder = corpus.folder("chat-templates")
        self.chat = templates.from_string((folder / "Qwen-Qwen3-0.6B.jinja").read_text())
        self.coder = templates.from_string((folder / "Qwen3-Coder.jinja").read_text())

    def request(self, spec: Any, template: jinja2.Template, output: str, **variables: Any) -> Request:
        prompt = template.render(add_generation_prompt=True, enable_thinking=False, **variables)
        return Request(spec, self._encode(prompt), self._encode(output + "<|im_end|>"))

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


def first_accepted(value: Any) -> Any:
    """Returns BFCL's arguments with the first accepted value of each. Where that is "", the argument is left out."""
    if isinstance(value, dict):
        return {key: first_accepted(choices[0]) for key, choices in value.items() if choices and choices[0] != ""}
    return [first_accepted(item) for item in value] if isinstance(value, list) else value


def calls(half: int) -> Iterator[tuple[corpus.Task, str, dict[str, Any]]]:
    """Yields every second task of BFCL, from the first or the second, with the name and the arguments of its call."""
    for task in (corpus.bfcl("simple_python") + corpus.bfcl("multiple"))[half::2]:
        [(name, arguments)] = task.calls
        yield task, name, first_accepted(arguments)


def hermes(qwen: Qwen, half: int) -> Iterator[Request]:
    for task, name, arguments in calls(half):
        output = f"<tool_call>\n{as_json({'name': name, 'arguments': arguments})}\n</tool_call>"
        spec = logitgate.Tools(task.tools, format="hermes")
        yield qwen.request(spec, qwen.chat, output, messages=task.messages, tools=task.tools)


def qwen_xml(qwen: Qwen, half: int) -> Iterator[Request]:
    for task, name, arguments in calls(half):
        spelled = {key: str(value) if isinstance(value, bool) else value for key, value in arguments.items()}
        lines = ["<tool_call>", f"<function={name}>", WRITERS["qwen_xml"](spelled), "</function>", "</tool_call>"]
        spec = logitgate.Tools(task.tools, format="qwen3-coder", reasoning=False)
        output = "\n".join(filter(None, lines))
        yield qwen.request(spec, qwen.coder, output, messages=task.messages, tools=task.tools)


def styled(qwen: Qwen, style: str, half: int) -> Iterator[Request]:
    """Yields calls whose arguments are in a style, under a structural tag."""
    for task, name, arguments in calls(half):
        tags = [
            {
                "begin": f"<tool_call>{tool['function']['name']}\n",
                "content": {"type": "json_schema", "json_schema": tool["function"]["parameters"], "style": style},
                "end": "</tool_call>",
            }
            for tool in task.tools
        ]
        tag = {
            "type": "structural_tag",
            "format": {"type": "triggered_tags", "triggers": ["<tool_call>"], "tags": tags},
        }
        output = f"<tool_call>{name}\n{WRITERS[style](arguments)}</tool_call>"
        yield qwen.request(logitgate.StructuralTag(tag), qwen.chat, output, messages=task.messages, tools=task.tools)


def documents(qwen: Qwen, schemas: int, write: Callable[[Any], str]) -> Iterator[Request]:
    """Yields the valid instances of MaskBench's schemas that have several. The prompt has the schema, and no value."""
    repeated = (case for case in corpus.shuffled_maskbench() if len(set(case.valid_texts)) > 1)
    small = (case for case in repeated if len(as_json(case.schema)) <= MAX_SCHEMA_BYTES)
    for case in itertools.islice(small, schemas):
        messages = [{"role": "user", "content": f"{as_json(case.schema)}\n\nWrite one JSON value for this schema."}]
        for text in dict.fromkeys(case.valid_texts):
            yield qwen.request(as_json(case.schema), qwen.chat, write(json.loads(text)), messages=messages)
