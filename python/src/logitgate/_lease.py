"""Keeps GPU memory allocated for as long as a sidecar may write to it.

A step that timed out may still run. Memory that was freed meanwhile could by then hold something else, and memory that
is never freed is a leak at each timeout. A sidecar ends its side of a stream only after it has let go of the stream's
buffers, so a thread waits for that end. A shared file needs none of this: its pages live until both sides unmap them.
"""

import threading
from collections.abc import Callable

from ._cuda import DeviceMemory
from ._transport import StepCall

# A lease whose stream was cut before its end stays here for good.
_leases: set["Lease"] = set()


class Lease:
    """The GPU memory that one stream has registered."""

    def __init__(self, call: StepCall) -> None:
        self._call = call
        self._memory: set[DeviceMemory] = set()
        self._watcher: threading.Thread | None = None

    def add(self, memory: DeviceMemory) -> None:
        """Call this before the sidecar hears of the memory."""
        self._memory.add(memory)
        if self._watcher is None:
            _leases.add(self)
            wait_for_end = self._call.linger()
            self._watcher = threading.Thread(
                target=self._watch, args=[wait_for_end], name="logitgate-lease", daemon=True
            )
            self._watcher.start()

    def remove(self, memory: object) -> None:
        """Forgets memory that the sidecar has refused or released."""
        self._memory.discard(memory)

    def wait(self, timeout: float) -> bool:
        """Waits for the sidecar's end of a stream that has ended here, and tells whether the memory is safe."""
        if self._watcher is not None:
            self._watcher.join(min(timeout, threading.TIMEOUT_MAX))
        return not self._memory

    def _watch(self, wait_for_end: Callable[[], bool]) -> None:
        if wait_for_end():
            self._memory.clear()
            _leases.discard(self)
