"""What the model is told, with vLLM's own requests and parsers."""

import copy
from types import SimpleNamespace

import pytest
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.parser_manager import ParserManager

from logitgate.vllm import _prompt

FUNCTION = {"name": "query", "parameters": {"type": "object", "properties": {"limit": {"type": "integer"}}}}
TOOLS = {"tools": [{"type": "function", "function": FUNCTION}]}
SCHEMA = {"type": "object", "properties": {"år": {"type": "integer"}}}
ANSWER = {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}}
IN_WORDS = '{"type":"object","properties":{"år":{"type":"integer"}}}'
MESSAGES = [
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Go."},
    {"role": "tool", "tool_call_id": "1", "content": "42"},
]


@pytest.fixture
def shown(attached, chat_model):
    """Returns the messages that vLLM would render for a request, and checks that the request is left as it was."""
    tokenizer = AutoTokenizer.from_pretrained(chat_model)
    renderer = SimpleNamespace(renderer=SimpleNamespace(get_tokenizer=lambda: tokenizer), model_config=None)

    def shown(request, messages=MESSAGES, parser="hermes"):
        before = copy.deepcopy((request.model_dump(), messages))
        parser_class = ParserManager.get_parser(parser, enable_auto_tools=True)
        result = _prompt.tell_answer_form(
            lambda *given, **_: given[2], renderer, request, messages, parser=parser_class
        )
        assert (request.model_dump(), messages) == before
        return result

    return shown


def chat(**body):
    return ChatCompletionRequest(messages=[{"role": "user", "content": "Go."}], **body)


@pytest.mark.parametrize(
    ("constraint", "ending"),
    [
        (ANSWER, IN_WORDS),
        ({"response_format": {"type": "json_object"}}, "a JSON object."),
        ({"structured_outputs": {"choice": ["yes", "no"]}}, '["yes","no"]'),
        ({"structured_outputs": {"json": {"enum": list(range(5000))}}}, "nothing but JSON."),
        ({"structured_outputs": {"choice": list(map(str, range(5000)))}}, "nothing but the answer itself."),
        ({"structured_outputs": {"regex": "[0-9]+"}}, "[0-9]+"),
        ({"structured_outputs": {"grammar": 'root ::= "a"'}}, 'root ::= "a"'),
    ],
)
def test_the_users_last_message_gains_the_form(shown, constraint, ending):
    messages = shown(chat(**TOOLS, **constraint))
    told = messages.pop(2)["content"]
    assert told.startswith("Go.\n\nIf you do not call a tool") and told.endswith(ending)
    assert messages == MESSAGES[:2] + MESSAGES[3:]


def test_a_message_in_parts_gains_a_part(shown):
    flat = {"type": "function", **FUNCTION}
    text = {"format": {"type": "json_schema", "name": "answer", "schema": SCHEMA}}
    part = {"type": "input_text", "text": "Go."}
    [message] = shown(ResponsesRequest(input="Go.", tools=[flat], text=text), [{"role": "user", "content": [part]}])
    first, added = message["content"]
    assert first == part and added["text"].endswith(IN_WORDS)


@pytest.mark.parametrize(
    "body",
    [
        TOOLS,
        ANSWER,
        TOOLS | ANSWER | {"tool_choice": "none"},
        TOOLS | ANSWER | {"tool_choice": "required"},
        TOOLS | ANSWER | {"vllm_xargs": {"logitgate_strict_only": 1}},
    ],
)
def test_a_model_with_no_choice_is_told_nothing(shown, body):
    assert shown(chat(**body)) == MESSAGES


def test_nothing_is_told_where_the_parser_has_no_grammar_for_calls(shown):
    assert shown(chat(**TOOLS, **ANSWER), parser="pythonic") == MESSAGES
