"""A stand-in for an engine's first process. It runs each line of its input as Python, and prints the value as JSON.

It loads logitgate only when it is told to use the sidecar.
"""

import json
import multiprocessing
import os
import queue
import sys
import threading
import time
from types import SimpleNamespace
from typing import Any

children: list[Any] = []
pipes: list[Any] = []
_pauses: queue.SimpleQueue[float] = queue.SimpleQueue()
_pause_ends = threading.Semaphore(0)


def use() -> dict[str, Any]:
    """Takes a step on the embedded sidecar, and says which that is."""
    from harness import allowed, listener_of

    import logitgate

    with logitgate.Client("embedded") as client, client.stream() as stream:
        sequence = stream.start(client.compile(logitgate.Regex("[ab]")))
        assert allowed(stream.masks([sequence])) == [{ord("a"), ord("b")}]
        path = client._channel._socket_path
        pid = listener_of(path)
        return {"pid": pid, "folder": os.path.dirname(path), "memory": client._info.limits.max_memory_bytes}


def mask_shared_logits() -> dict[str, Any]:
    import numpy as np
    from harness import random_logits

    import logitgate

    with logitgate.Client("embedded") as client, client.stream() as stream:
        logits = random_logits(1)
        stream.mask([stream.start(client.compile(logitgate.Regex("a")))], logits)
        return {"folder": client._info.shared_folder, "allowed": np.flatnonzero(np.isfinite(logits)).tolist()}


def gate_pauses() -> None:
    """Stops the clock of the thread that restarts the sidecar, and makes each of its pauses last until `end_pause`."""
    from logitgate import _embedded

    def sleep(seconds: float) -> None:
        if threading.current_thread() is threading.main_thread():
            time.sleep(seconds)
            return
        _pauses.put(seconds)
        _pause_ends.acquire()

    _embedded.time = SimpleNamespace(sleep=sleep, monotonic=time.monotonic, time=lambda: 0)


def next_pause() -> float:
    return _pauses.get()


def end_pause() -> None:
    _pause_ends.release()


def start_children(method: str, count: int) -> list[int]:
    context = multiprocessing.get_context(method)
    for _ in range(count):
        ours, theirs = context.Pipe()
        children.append(context.Process(target=_obey, args=(theirs,), daemon=True))
        children[-1].start()
        pipes.append(ours)
    return [child.pid for child in children]


def ask_children(line: str, first: int = 0) -> list[Any]:
    """They all run the line at once."""
    for pipe in pipes[first:]:
        pipe.send(line)
    return [pipe.recv() for pipe in pipes[first:]]


def _run(line: str) -> Any:
    try:
        return eval(line)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}


def _obey(pipe: Any) -> None:
    while True:
        pipe.send(_run(pipe.recv()))


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(_run(line)), flush=True)
