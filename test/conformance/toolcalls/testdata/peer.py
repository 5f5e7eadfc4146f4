"""Answers the Go tests' questions with Jinja or xgrammar: a JSON list in, a JSON list out."""

import contextlib
import itertools
import json
import re
import sys
import time
from typing import Any


def chat_template(source: str) -> Any:
    """Returns a template in the environment that transformers sets up."""
    import jinja2.sandbox

    def tojson(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    def raise_exception(message: str) -> None:
        raise jinja2.TemplateError(message)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals.update(raise_exception=raise_exception, strftime_now=time.strftime)
    # The generation block only marks text for training, and renders it as it is.
    source = re.sub(r"(\{%-?\s*)endgeneration\b", r"\1endif", source)
    return environment.from_string(re.sub(r"(\{%-?\s*)generation\b", r"\1if true", source))


def render(question: dict[str, Any]) -> list[str]:
    """Returns the prompt for the last message, and the whole conversation, as transformers renders them."""
    template = chat_template(question["template"])
    messages, settings = question["messages"], question["settings"]
    return [
        template.render(messages=messages[:-1], add_generation_prompt=True, **settings),
        template.render(messages=messages, **settings),
    ]


def calls(question: dict[str, Any]) -> list[str]:
    """Returns the conversation for each list of calls, or "" if the template will not write them."""
    template, tools = chat_template(question["template"]), question["tools"]
    settings = {
        "tools": tools,
        "functions": json.dumps(tools),
        "datetime": "",
        "bos_token": "",
        "eos_token": "</s>",
    }

    def conversation(turn: list[dict[str, Any]]) -> str:
        for content, spell in itertools.product(["", None], [json.loads, str]):
            made = [
                {
                    "id": f"abcdefgh{i}",
                    "type": "function",
                    "function": {"name": f["name"], "arguments": spell(f["arguments"])},
                }
                for i, f in enumerate(call["function"] for call in turn)
            ]
            reply = {
                "role": "assistant",
                "content": content,
                "reasoning_content": "",
                "tool_calls": made,
            }
            with contextlib.suppress(Exception):
                text: str = template.render(messages=[{"role": "user", "content": "Well?"}, reply], **settings)
                text = text.partition("Well?")[2]
                wrote_a_dict = "{'days'" in text or "{'files'" in text
                if all(call["function"]["name"] in text for call in turn) and not wrote_a_dict:
                    return text
        return ""

    return [conversation(turn) for turn in question["turns"]]


def builtin(question: dict[str, Any]) -> str:
    """Returns one of xgrammar's built-in tags, as JSON text."""
    from common.peers.xgrammar import builtin_tag

    return builtin_tag(**question)


def judge(question: dict[str, Any]) -> list[bool]:
    """Returns xgrammar's verdict on each text."""
    from common.peers import BYTES
    from common.peers.xgrammar import XGrammar

    peer = XGrammar(BYTES, dynamic=True)  # it is asked for no mask, so it need build none
    grammar = peer.compile(question["tag"], "tags")
    return [peer.accepts(grammar, text) for text in question["texts"]]


if __name__ == "__main__":
    answer = {"render": render, "calls": calls, "builtin": builtin, "judge": judge}[sys.argv[1]]
    json.dump([answer(question) for question in json.load(sys.stdin.buffer)], sys.stdout)
