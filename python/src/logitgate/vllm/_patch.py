"""Replacing a function of vLLM's, or saying why that cannot be done."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import vllm

from .._errors import Error

TESTED = ("0.31", "0.32", "0.33", "0.35", "0.36")
"""This decides nothing but a line in the log, and the advice when the plugin cannot attach."""


def unsupported(reason: str) -> Error:
    return Error(
        f"logitgate cannot attach to vLLM {vllm.__version__}: {reason}. "
        f"Upgrade logitgate, install vLLM {TESTED[-1]}, or unset LOGITGATE_ADDRESS"
    )


def has_parameters(function: Callable[..., Any], names: list[str]) -> bool:
    """Returns whether a function's parameters begin with these. A hook passes any others on."""
    return list(inspect.signature(function).parameters)[: len(names)] == names


def replace(path: str, name: str, hook: Callable[..., Any]) -> None:
    """Puts a hook in place of a function of the class or module at a path.

    The hook gets the original function, and then its arguments. The two must agree on the names of those.
    """
    module, _, member = path.partition(":")
    try:
        owner: Any = importlib.import_module(module)
        owner = getattr(owner, member) if member else owner
        original = getattr(owner, name)
    except (ImportError, AttributeError) as error:
        raise unsupported(f"it has no {path}.{name}") from error
    original = getattr(original, "logitgate_original", original)

    named = [p.name for p in inspect.signature(hook).parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
    if not has_parameters(original, named[1:]):
        raise unsupported(f"{path}.{name} has other parameters")

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    vars(replacement)["logitgate_original"] = original
    setattr(owner, name, replacement)
