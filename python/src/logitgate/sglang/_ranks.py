"""The schedulers that run one batch between them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from .._errors import Error

_Result = TypeVar("_Result")


class Ranks:
    """`groups` are SGLang's: the tensor-parallel one, and under context parallelism another across it."""

    def __init__(self, groups: list[Any]) -> None:
        self._groups = [group for group in groups if group is not None and group.world_size > 1]
        self.is_first = all(group.is_first_rank for group in self._groups)

    def decide(self, question: Callable[[], _Result]) -> _Result:
        """Returns on every rank what the first one finds, or raises on all. Each must call it at the same point."""
        if not self._groups:
            return question()
        if not self.is_first:
            answer, fault = self._share(None)
            if fault is not None:
                raise Error(f"on the first rank: {fault}")
            return cast(_Result, answer)
        try:
            result = question()
        except Exception as error:
            self._share((None, str(error)))
            raise
        self._share((result, None))
        return result

    def _share(self, message: Any) -> Any:
        for group in self._groups:
            message = group.broadcast_object(message, src=0)
        return message
