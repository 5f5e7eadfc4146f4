"""The request that a thread's calls of the sidecar are made for, which the sidecar names in its log and its spans."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

# The sidecar ignores any other id, and gRPC would refuse some.
_PLAIN = re.compile(r"[!#-\[\]-~]{1,200}")

_metadata: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("logitgate_metadata", default=())


@contextlib.contextmanager
def about(request_id: str, trace_headers: Mapping[str, str] | None = None) -> Iterator[None]:
    """Makes the calls inside it carry a request's id, and the trace that it is part of."""
    given = {"x-request-id": request_id, "traceparent": (trace_headers or {}).get("traceparent", "")}
    token = _metadata.set(tuple((key, value) for key, value in given.items() if _PLAIN.fullmatch(value)))
    try:
        yield
    finally:
        _metadata.reset(token)


def metadata() -> tuple[tuple[str, str], ...]:
    return _metadata.get()


def request_id() -> str:
    """Returns the id that the innermost `about` was given, or "" if there is none that a log can hold."""
    return dict(metadata()).get("x-request-id", "")
