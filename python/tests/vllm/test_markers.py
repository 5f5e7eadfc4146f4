"""Calls whose strings spell markers, through vLLM's own parsers, whole and as a stream."""

import json
import re
from collections import defaultdict

import pytest
from parsers import PARSERS, make_parser, read_calls, request_for
from random_calls import FORMATS, PIECES, has_escapes, markers

from logitgate.vllm._markers import ARGUMENTS, Escaper

pytestmark = pytest.mark.usefixtures("attached_without_sidecar")

SCHEMAS = {"write": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}}
# Harmony's parser reads token ids, and the one for Mistral misreads any call with an id.
READERS = [
    (name, parser)
    for name, parsers in PARSERS.items()
    for parser in parsers
    if has_escapes(name) and markers(name) and name not in ("harmony", "mistral-ids")
]


# A format, its tool parser, and the parser of its model's reasoning.
REASONERS = [
    ("qwen3", "hermes", "qwen3"),
    ("qwen3", "hermes", "deepseek_r1"),
    ("deepseek-v3.1", "deepseek_v31", "deepseek_r1"),
    ("kimi-k2", "kimi_k2", "kimi_k2"),
    ("plamo3", "plamo3", "plamo3"),
]


def tokens_of_calls(name, texts):
    """Returns a call for each text. The format's markers are tokens of their own, and those in a string are spelled."""
    call, calls = FORMATS[name]["call"], FORMATS[name].get("calls", {})

    def markup(pattern):
        text = pattern if isinstance(pattern, str) else pattern[0]
        text = text.replace("{name}", "write").replace("{blanks}", "").replace("{index}", "0")
        words = re.split(f"({'|'.join(map(re.escape, markers(name)))})", text)
        return [token for n, word in enumerate(words) for token in ([word] if n % 2 else word)]

    tokens = markup(calls.get("begin", ""))
    for n, text in enumerate(texts):
        arguments = f"text={text!r}" if "style" in call else json.dumps({"text": text}, ensure_ascii=False)
        tokens += [*markup(calls["separator"] if n else ""), *markup(call["begin"]), *arguments, *markup(call["end"])]
    return tokens + markup(calls.get("end", ""))


def stream_calls(parser, name, request, tokens, step, reasoner=None):
    reader = make_parser(parser, name, request, reasoner)
    arguments = defaultdict(str)
    for start in range(0, len(tokens), step):
        words = tokens[start : start + step]
        ids = [i for word in words for i in ([PIECES.index(word.encode())] if len(word) > 1 else word.encode())]
        delta = reader.parse_delta("".join(words), ids, request, [], finished=start + step >= len(tokens))
        for call in (delta and delta.tool_calls) or ():
            arguments[call.index] += (call.function and call.function.arguments) or ""
    return list(arguments.values())


def cases(name):
    for marker in markers(name):
        texts = [f"a{marker} b", f"\\\"it's {marker}{marker}\\"]
        yield texts if "separator" in FORMATS[name].get("calls", {}) else texts[1:]


@pytest.mark.parametrize(("name", "parser"), READERS)
def test_a_marker_in_a_string_is_read_as_it_was_written(name, parser):
    request = request_for(SCHEMAS, tool_choice="auto")
    for texts in cases(name):
        calls = read_calls(parser, name, request, "".join(tokens_of_calls(name, texts)))
        assert [json.loads(call.arguments)["text"] for call in calls] == texts


def read(arguments):
    try:
        return [json.loads(one)["text"] for one in arguments]
    except (ValueError, KeyError):
        return arguments


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize(("name", "parser"), READERS)
def test_a_marker_in_a_string_is_streamed_as_it_was_written(name, parser, step):
    request = request_for(SCHEMAS, tool_choice="auto")
    for texts in cases(name):
        plain = [re.sub(r"[<>\[\]]", "x", text) for text in texts]
        if read(stream_calls(parser, name, request, tokens_of_calls(name, plain), step)) != plain:
            pytest.skip("this parser cannot stream such a call without markers either")
        assert read(stream_calls(parser, name, request, tokens_of_calls(name, texts), step)) == texts


@pytest.mark.parametrize(("name", "parser", "reasoner"), REASONERS)
def test_so_it_is_after_reasoning(name, parser, reasoner):
    request, reasoning = request_for(SCHEMAS, tool_choice="auto"), FORMATS[name]["reasoning"]
    # The others take the start of a call for the end of the reasoning.
    thought = '<tool_call> takes a ".' if reasoner == "deepseek_r1" else 'A " or so.'
    for texts in cases(name):
        tokens = [reasoning["start"], *thought, reasoning["end"], *tokens_of_calls(name, texts)]
        _, _, calls = make_parser(parser, name, request, reasoner).parse("".join(tokens), request, True)
        assert read([call.arguments for call in calls]) == texts
        assert read(stream_calls(parser, name, request, tokens, 1, reasoner)) == texts


@pytest.mark.parametrize(
    "output",
    [
        'He said "</tool_call>". <tool_call>{"a": "<b>[1]</b>"}</tool_call> "so <tool_call>{}',
        '<tool_call>{"a": "lost a quote}\n</tool_call>',
        '<tool_call>{"a": "' + "\\" * 200 + '"}</tool_call>',
        '<tool_call>{"a": "' + "\\" * 201 + '"@"}</tool_call>',
        """<tool_call>{"it's @": "'@"}</tool_call>""",
    ],
)
def test_only_markers_in_a_calls_strings_change_however_the_text_is_cut(output):
    text, want = output.replace("@", "</tool_call>"), output.replace("@", r"</tool_call\u003e")
    for step in (1, 2, 7, 1000):
        escaper = Escaper(ARGUMENTS["Hermes2ProToolParser"])
        assert "".join(escaper.escape(text[at : at + step]) for at in range(0, len(text), step)) == want
