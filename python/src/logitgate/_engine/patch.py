"""Replacing a function of an engine's, or saying why that cannot be done."""

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from .._errors import Error


def has_parameters(function: Callable[..., Any], names: list[str]) -> bool:
    """Returns whether a function's parameters begin with these. A hook passes any others on."""
    return list(inspect.signature(function).parameters)[: len(names)] == names


class Release(NamedTuple):
    """The installed release of an engine."""

    engine: str
    module: ModuleType
    tested: tuple[str, ...]
    """This decides nothing but a line in the log, and the advice when the plugin cannot attach."""

    @property
    def version(self) -> str:
        return str(self.module.__version__)

    def is_tested(self) -> bool:
        return ".".join(self.version.split(".")[:2]) in self.tested

    def unsupported(self, reason: str) -> Error:
        return Error(
            f"logitgate cannot attach to {self.engine} {self.version}: {reason}. "
            f"Upgrade logitgate, install {self.engine} {self.tested[-1]}, or unset LOGITGATE_ADDRESS"
        )

    def replace(self, path: str, name: str, hook: Callable[..., Any]) -> None:
        """Puts a hook in place of a function of the class or module at a path.

        The hook gets the original function, and then its arguments. The two must agree on the names of those.
        """
        module, _, member = path.partition(":")
        try:
            owner: Any = importlib.import_module(module)
            owner = getattr(owner, member) if member else owner
            original = getattr(owner, name)
        except (ImportError, AttributeError) as error:
            raise self.unsupported(f"it has no {path}.{name}") from error
        original = getattr(original, "logitgate_original", original)

        named = [p.name for p in inspect.signature(hook).parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
        if not has_parameters(original, named[1:]):
            raise self.unsupported(f"{path}.{name} has other parameters")

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        vars(replacement)["logitgate_original"] = original
        setattr(owner, name, replacement)
