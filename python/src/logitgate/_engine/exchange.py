"""The one buffer through which a worker hands logits to the sidecar, from its start to its end."""

import contextlib
from typing import Any

from .. import _buffer
from .._buffer import LogitsBuffer
from .._cuda import DeviceMemory
from .._errors import StepTimeoutError, UnavailableError
from .._lease import Lease
from .._transport import StepCall
from ..v1 import logitgate_pb2 as pb
from .sidecar import Sidecar

BUFFER_ID = 1

# About 512 rows of 128k bfloat16 logits. The engine wants the rest of the GPU for its cache.
_MOST_GPU_BYTES = 128 << 20
# Half of a container's default /dev/shm. On a CPU, a step in parts costs only a round trip for each.
_MOST_FILE_BYTES = 32 << 20
# Every request of the engine waits meanwhile, so this is far shorter than a step's timeout.
_RELEASE_SECONDS = 1.0


class Exchange:
    """On a GPU its memory is allocated here, once, and each new stream registers the same memory again."""

    def __init__(self, sidecar: Sidecar, positions: int, width: int, device: str) -> None:
        self._sidecar = sidecar
        self._positions = positions
        self._width = width
        self._device = device
        self._dtype = "bfloat16"
        self._check_device()
        most = _MOST_FILE_BYTES if device == "cpu" else _MOST_GPU_BYTES
        self._bytes = min(positions * width * _buffer.logit_bytes("float32"), most)
        self._memory = None if device == "cpu" else DeviceMemory(self._bytes, _buffer.gpu_of(device))
        # Of the last stream.
        self._call: StepCall | None = None
        self._lease: Lease | None = None
        self._view: Any = None

    @property
    def capacity(self) -> int:
        """How many rows it holds."""
        return min(self._positions, self._bytes // (self._width * _buffer.logit_bytes(self._dtype)))

    def view(self) -> Any:
        """Returns the buffer as a tensor, or None while no stream has it."""
        return None if self._call is None or self._call.ended else self._view

    def fit(self, logits: Any) -> None:
        """Takes the type and width of a model's logits. A change ends the stream, so that the next registers them."""
        dtype, width = _buffer.dtype_of(logits), logits.shape[1]
        if (dtype, width) == (self._dtype, self._width):
            return
        self._dtype = dtype
        self._width = width
        if self._call is not None:
            with contextlib.suppress(UnavailableError):
                self._call.finish()

    def register(self, call: StepCall) -> None:
        """Gives the buffer to a new stream, once no late write of the last stream can reach it."""
        if self._lease is not None and not self._lease.wait(_RELEASE_SECONDS):
            raise StepTimeoutError("the sidecar is still at a step that timed out")
        info = self._check_device()
        self._call = call
        self._lease = Lease(call)
        buffer = LogitsBuffer(BUFFER_ID, self.capacity, self._width, self._dtype, self._device)

        def send(message: pb.Buffer) -> None:
            call.exchange(pb.StepRequest(register_buffers=[message]))

        buffer._share(info.shared_folder, self._lease, send, self._memory)
        self._view = buffer.torch()

    def _check_device(self) -> pb.InfoResponse:
        info = self._sidecar.call(lambda client: client._info)
        _buffer.check_device(self._device, info)
        return info
