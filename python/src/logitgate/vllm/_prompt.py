"""Tells a model the form of its answer, where a request lets it choose between that answer and a tool call.

vLLM shows a model its tools, and not its response schema. A model that means to answer then begins in prose, which is
masked, and its likeliest allowed token begins a call. So it calls at every turn, whether or not a tool fits.
"""

import json
from typing import Any

# The gateway says the same. The second sentence is for small models, which tend to fill in a copy of the schema.
_INSTRUCTION = "If you do not call a tool, answer with nothing but "
_SCHEMA = "JSON that follows the schema below. Write the data itself, and do not repeat the schema.\n"
# A longer form is only named. Spelled out, it could push a prompt that fits the model's context past it.
_MAX_FORM_CHARACTERS = 4000


def tell_answer_form(original: Any, self: Any, request: Any, messages: list[Any], *args: Any, **kwargs: Any) -> Any:
    parser_class = kwargs.get("parser")
    if parser_class is not None and getattr(request, "tools", None) and request.tool_choice == "auto":
        structured = request.extract_structured_outputs()
        form = _form(structured)
        if form is not None and _may_call(self, parser_class, request):
            if len(form) > _MAX_FORM_CHARACTERS:
                form = "the answer itself." if structured.json is None else "JSON."
            messages = _instructed(messages, _INSTRUCTION + form)
    return original(self, request, messages, *args, **kwargs)


def _form(structured: Any) -> str | None:
    """Returns a constraint in words, or None if there is none, or it is the client's own structural tag."""
    if structured is None:
        return None
    if structured.json is not None:
        return _SCHEMA + (structured.json if isinstance(structured.json, str) else _compact(structured.json))
    if structured.json_object:
        return "a JSON object."
    if structured.choice is not None:
        return f"exactly one of these strings, without its quotes: {_compact(structured.choice)}"
    if structured.regex is not None:
        return f"a text that matches this regular expression: {structured.regex}"
    if structured.grammar is not None:
        return f"a text that follows this grammar:\n{structured.grammar}"
    return None


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _may_call(renderer: Any, parser_class: Any, request: Any) -> bool:
    """Returns whether vLLM will join the tools to the answer's constraint. It decides after the prompt is made."""
    if not hasattr(parser_class, "_apply_structural_tag"):
        return False
    parser = parser_class(renderer.renderer.get_tokenizer(), request.tools, model_config=renderer.model_config)
    joined = parser._apply_structural_tag(request.model_copy()).structured_outputs
    return joined is not None and joined.structural_tag is not None


def _instructed(messages: list[Any], instruction: str) -> list[Any]:
    """Adds to the user's last message, since some templates take no system message, or no role twice in a row."""
    for index, message in reversed(list(enumerate(messages))):
        if message.get("role") != "user":
            continue
        content = message.get("content") or ""
        if isinstance(content, str):
            content = f"{content}\n\n{instruction}"
        else:
            content = [*content, {"type": "text", "text": instruction}]
        return [*messages[:index], {**message, "content": content}, *messages[index + 1 :]]
    return [*messages, {"role": "user", "content": instruction}]
