"""Which grammar backend serves.

SGLang turns some features on only for a backend named "xgrammar", such as the tags of tool calls. So ours runs under
that name, and what the operator has typed tells the two apart.
"""

from collections.abc import Callable
from typing import Any

from sglang.srt.arg_groups import overrides

NAME = "logitgate"
RUNS_AS = "xgrammar"


def is_ours(server_args: Any) -> bool:
    """SGLang keeps its decisions apart from these fields, which stay as they were given."""
    return server_args.grammar_backend in (None, NAME)


def resolve(server_args: Any, previous: Callable[[Any], None]) -> None:
    previous(server_args)
    if server_args.grammar_backend == NAME:
        overrides.declare_resolution(server_args, NAME, grammar_backend=RUNS_AS)
