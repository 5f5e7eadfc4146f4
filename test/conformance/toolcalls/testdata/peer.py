"""Answers the Go tests' questions with Jinja or xgrammar: a JSON list in, a JSON list out."""

import json
import sys
from typing import Any


def render(question: dict[str, Any]) -> list[str]:
    """Returns the prompt for the last message, and the whole conversation, as transformers renders them."""
    import jinja2.sandbox

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = environment.from_string(question["template"])
    messages, settings = question["messages"], question["settings"]
    return [
        template.render(messages=messages[:-1], add_generation_prompt=True, **settings),
        template.render(messages=messages, **settings),
    ]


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
    answer = {"render": render, "builtin": builtin, "judge": judge}[sys.argv[1]]
    json.dump([answer(question) for question in json.load(sys.stdin.buffer)], sys.stdout)
