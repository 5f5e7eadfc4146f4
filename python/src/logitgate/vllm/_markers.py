"""A marker inside a string of a call, such as `</tool_call>` in the text of a file that the model writes.

It is plain data there, but most parsers search the whole output for their markers, and would end the call. So the
marker's last character is escaped before the parser sees it. `</tool_call\\u003e` is the same string in JSON and in
Python, and nothing is held back from a stream. A style without escapes needs none of this: its masks keep markup out.
"""

import re
from typing import Any, NamedTuple


class Arguments(NamedTuple):
    after: tuple[str, ...]
    """The markers that they follow. They last until any other marker that is outside a string."""
    quotes: str = '"'


_HERMES = Arguments(("<tool_call>",))
_DEEPSEEK = Arguments(("<｜tool▁sep｜>",))
_PYTHON_QUOTES = "\"'"

# By the parser's class, for those that read JSON or Python. Its readings of calls that spell each marker are tested.
ARGUMENTS = {
    "ApertusToolParser": Arguments(("<|tools_prefix|>",)),
    "DeepSeekV3ToolParser": _DEEPSEEK,
    "DeepSeekV31ToolParser": _DEEPSEEK,
    "ErgoEngineToolParser": Arguments(("<ctrl3>",)),
    "Ernie45ToolParser": _HERMES,
    "GigaChat3ToolParser": Arguments(("<|function_call|>", "<|role_sep|>")),
    "Granite20bFCToolParser": Arguments(("<function_call>",)),
    "Granite4ToolParser": _HERMES,
    "GraniteEngineToolParser": Arguments(("<|tool_call|>", "<tool_call>")),
    "Hermes2ProToolParser": _HERMES,
    "HunyuanA13BToolParser": Arguments(("<tool_calls>",)),
    "InklingEngineToolParser": Arguments(("<|content_invoke_tool_json|>",)),
    "Internlm2ToolParser": Arguments(("<|plugin|>",)),
    "KimiK2ToolParser": Arguments(("<|tool_call_argument_begin|>",)),
    "Lfm2ToolParser": Arguments(("<|tool_call_start|>",), _PYTHON_QUOTES),
    "Llama4PythonicToolParser": Arguments(("<|python_start|>",), _PYTHON_QUOTES),
    "LongcatFlashToolParser": Arguments(("<longcat_tool_call>",)),
    "MistralToolParser": Arguments(("[TOOL_CALLS]", "[ARGS]")),
    "Olmo3PythonicToolParser": Arguments(("<function_calls>",), _PYTHON_QUOTES),
    "Plamo3EngineToolParser": Arguments(("<|plamo:msg|>",)),
    "RippleEngineToolParser": _HERMES,
}

# The shapes of those parsers' markers. HTML has none of them, and so keeps its spelling.
_MARKER = re.compile(
    r"""(?: <[|｜][\w:▁]+[|｜]> | </?\w*(?:tool_call|function_call|think)s?> | <ctrl\d+>
          | \[(?:TOOL_CALLS|ARGS|CALL_ID|/?THINK)\] )\Z""",
    re.VERBOSE,
)
_LONGEST_MARKER = 64
_TELLING_CHARACTER = re.compile(r"""[>\]"'\n]""")


class Escaper:
    """Follows one output, which may come in parts."""

    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self._is_in_arguments = False
        self._quote = ""  # of the open string
        self._backslashes = 0  # with which the output so far ends
        self._tail = ""

    def escape(self, part: str) -> str:
        """Returns the next part as the parser is to see it."""
        text = self._tail + part
        pieces, copied = [], len(self._tail)
        for found in _TELLING_CHARACTER.finditer(text, copied):
            at = found.start()
            if self._ends_marker_in_string(text, at):
                pieces += [text[copied:at], f"\\u{ord(found[0]):04x}"]
                copied = at + 1
        self._backslashes = self._backslashes_before(text, len(text))
        self._tail = text[-_LONGEST_MARKER:]
        return "".join(pieces) + text[copied:]

    def _ends_marker_in_string(self, text: str, at: int) -> bool:
        """Moves past one character."""
        character = text[at]
        is_closing_quote = character == self._quote and self._backslashes_before(text, at) % 2 == 0
        # No string has a line break, so a call that was not constrained has lost a quote before one.
        if is_closing_quote or character == "\n":
            self._quote = ""
        elif character in self._arguments.quotes and self._is_in_arguments:
            self._quote = self._quote or character
        elif marker := _MARKER.search(text, max(at - _LONGEST_MARKER, 0), at + 1):
            if self._quote:
                return True
            self._is_in_arguments = marker[0] in self._arguments.after
        return False

    def _backslashes_before(self, text: str, end: int) -> int:
        start = end
        while start > len(self._tail) and text[start - 1] == "\\":
            start -= 1
        return end - start + (self._backslashes if start == len(self._tail) else 0)


def _escaper_for(parser: Any) -> Escaper | None:
    arguments = ARGUMENTS.get(type(parser._tool_parser).__name__)
    return None if arguments is None else Escaper(arguments)


def parse(original: Any, self: Any, model_output: str, request: Any, *args: Any, **kwargs: Any) -> Any:
    """A parser of reasoning reads the calls too, and may drop its markers from them. Its own part has no strings."""
    if request.tools and (escaper := _escaper_for(self)):
        reasoning, _ = self.extract_reasoning(model_output, request)
        before, found, rest = model_output.partition(reasoning) if reasoning else ("", "", "")
        model_output = before + found + escaper.escape(rest) if found else escaper.escape(model_output)
    return original(self, model_output, request, *args, **kwargs)


def extract_tool_calls_streaming(
    original: Any, self: Any, previous_text: str, current_text: str, delta_text: str, *args: Any, **kwargs: Any
) -> Any:
    """Gets what follows the reasoning. vLLM makes a parser for each output, and gives some kinds no previous text."""
    if not hasattr(self, "logitgate_escaper"):
        self.logitgate_escaper = _escaper_for(self)
        self.logitgate_escaped = previous_text
    if self.logitgate_escaper is not None:
        delta_text = self.logitgate_escaper.escape(delta_text)
        previous_text = previous_text and self.logitgate_escaped
        current_text = self.logitgate_escaped = previous_text + delta_text
    return original(self, previous_text, current_text, delta_text, *args, **kwargs)
