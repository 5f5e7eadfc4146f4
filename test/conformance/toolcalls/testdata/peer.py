"""Answers the Go tests' questions with Jinja or xgrammar: a JSON list in, a JSON list out."""

import json
import sys


def render(question):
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


def builtin(question):
    """Returns one of xgrammar's built-in tags, as JSON text."""
    from xgrammar.builtin_structural_tag import get_model_structural_tag

    return get_model_structural_tag(**question).model_dump_json()


def judge(question):
    """Returns xgrammar's verdict on each text."""
    import xgrammar
    from xgrammar.testing import _is_grammar_accept_string

    grammar = xgrammar.Grammar.from_structural_tag(question["tag"])
    return [_is_grammar_accept_string(grammar, text) for text in question["texts"]]


if __name__ == "__main__":
    answer = {"render": render, "builtin": builtin, "judge": judge}[sys.argv[1]]
    json.dump([answer(question) for question in json.load(sys.stdin.buffer)], sys.stdout)
