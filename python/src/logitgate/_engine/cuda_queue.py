"""Queues work in an engine's current CUDA stream, through the driver alone, and owns the memory that the work needs."""

import ctypes
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from .. import _cuda
from .._errors import DeviceError

_HOST_ALLOC_DEVICE_MAP = 2
_EVENT_DISABLE_TIMING = 2


class Pinned(NamedTuple):
    """Host memory that the GPU reads or writes. Its event is reached when the GPU is done with it."""

    bytes: memoryview
    host: int
    device: int
    event: ctypes.c_void_p


class Kernel:
    """A kernel with its one parameter. A launch copies the parameter, which may then be filled again."""

    def __init__(self, function: ctypes.c_void_p, threads: int, parameter_bytes: int) -> None:
        self.function = function
        self.threads = threads
        parameter = (ctypes.c_char * parameter_bytes)()
        self.parameter = memoryview(parameter).cast("B")
        self.parameters = (ctypes.c_void_p * 1)(ctypes.addressof(parameter))


class Queue:
    """Works in a GPU's primary context, which is the one that PyTorch uses.

    Only `wait` and `close` may be called outside `with queue:`, and only `wait` by a second thread.
    """

    def __init__(self, gpu: int, current_stream: Callable[[], int]) -> None:
        self.bytes_sent = 0
        self._current_stream = current_stream
        self._stream = ctypes.c_void_p(current_stream())
        self._context = ctypes.c_void_p()
        self._popped = ctypes.byref(ctypes.c_void_p())
        self._handover: ctypes.c_void_p | None = None

        # Every step calls these, and a look-up by name costs more than the call.
        driver = _cuda.driver()
        self._push = driver.cuCtxPushCurrent_v2
        self._pop = driver.cuCtxPopCurrent_v2
        self._launch = driver.cuLaunchKernel

        device = ctypes.c_int()
        _cuda.call("cuInit", 0)
        _cuda.call("cuDeviceGet", ctypes.byref(device), gpu)
        _cuda.call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), device)
        self._owned = ExitStack()
        self._finalizer = weakref.finalize(self, _release, device, self._context, self._owned)
        self._finalizer.atexit = False

    def close(self) -> None:
        """Waits for the GPU, and frees everything."""
        self._finalizer()

    def __enter__(self) -> None:
        stream = self._current_stream()
        if not self._context:
            raise DeviceError("the table is closed")
        if stream != (self._stream.value or 0):
            self._follow(ctypes.c_void_p(stream))
        if status := self._push(self._context):
            raise _cuda.failure("cuCtxPushCurrent_v2", status)

    def __exit__(self, *_: object) -> None:
        self._pop(self._popped)

    def allocate(self, size: int) -> int:
        """Returns the address of device memory, which holds zeros."""
        pointer = ctypes.c_uint64()
        _cuda.call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(size))
        self._owned.callback(_cuda.call, "cuMemFree_v2", pointer)
        _cuda.call("cuMemsetD8Async", pointer, 0, ctypes.c_size_t(size), self._stream)
        return pointer.value

    def pin(self, count: int, size: int) -> list[Pinned]:
        host, device = ctypes.c_void_p(), ctypes.c_uint64()
        _cuda.call("cuMemHostAlloc", ctypes.byref(host), ctypes.c_size_t(count * size), _HOST_ALLOC_DEVICE_MAP)
        self._owned.callback(_cuda.call, "cuMemFreeHost", host)
        _cuda.call("cuMemHostGetDevicePointer_v2", ctypes.byref(device), host, 0)
        address = host.value or 0
        whole = memoryview((ctypes.c_char * (count * size)).from_address(address)).cast("B")
        return [
            Pinned(whole[start : start + size], address + start, device.value + start, self._event())
            for start in range(0, count * size, size)
        ]

    def load(self, image: bytes) -> Callable[[str, int, int], Kernel]:
        """Loads a fatbin. Returns what finds a kernel in it, given its name, its threads and its parameter's size."""
        module = ctypes.c_void_p()
        # The driver wants the image aligned, and may read it for as long as the module is loaded.
        aligned = (ctypes.c_uint64 * (len(image) // 8 + 1))()
        ctypes.memmove(aligned, image, len(image))
        _cuda.call("cuModuleLoadData", ctypes.byref(module), aligned)
        self._owned.callback(_unload, module, aligned)

        def find(name: str, threads: int, parameter_bytes: int) -> Kernel:
            function = ctypes.c_void_p()
            _cuda.call("cuModuleGetFunction", ctypes.byref(function), module, name.encode())
            return Kernel(function, threads, parameter_bytes)

        return find

    def launch(self, kernel: Kernel, grid_x: int, grid_y: int = 1) -> None:
        status = self._launch(
            kernel.function, grid_x, grid_y, 1, kernel.threads, 1, 1, 0, self._stream, kernel.parameters, None
        )
        if status:
            raise _cuda.failure("cuLaunchKernel", status)
        self.bytes_sent += len(kernel.parameter)

    def upload(self, destination: int, source: Pinned, size: int) -> None:
        addresses = ctypes.c_uint64(destination), ctypes.c_void_p(source.host)
        _cuda.call("cuMemcpyHtoDAsync_v2", *addresses, ctypes.c_size_t(size), self._stream)
        self.bytes_sent += size

    def record(self, event: ctypes.c_void_p) -> None:
        _cuda.call("cuEventRecord", event, self._stream)

    def wait(self, event: ctypes.c_void_p) -> None:
        """Waits for the work that was queued before the event was last recorded, if it ever was."""
        if not self._context:
            raise DeviceError("the table is closed")
        with _cuda.current(self._context):
            _cuda.call("cuEventSynchronize", event)

    def _event(self) -> ctypes.c_void_p:
        event = ctypes.c_void_p()
        _cuda.call("cuEventCreate", ctypes.byref(event), _EVENT_DISABLE_TIMING)
        self._owned.callback(_cuda.call, "cuEventDestroy_v2", event)
        return event

    def _follow(self, stream: ctypes.c_void_p) -> None:
        """Moves to another stream, behind all that was queued in the last one."""
        with _cuda.current(self._context):
            self._handover = self._handover or self._event()
            self.record(self._handover)
            _cuda.call("cuStreamWaitEvent", stream, self._handover, 0)
        self._stream = stream


def _unload(module: ctypes.c_void_p, _image: object) -> None:
    _cuda.call("cuModuleUnload", module)


def _release(device: ctypes.c_int, context: ctypes.c_void_p, owned: ExitStack) -> None:
    # A broken context refuses every call, and its memory goes with it.
    with suppress(DeviceError), _cuda.current(context), owned:
        _cuda.call("cuCtxSynchronize")
    context.value = None
    with suppress(DeviceError):
        _cuda.call("cuDevicePrimaryCtxRelease_v2", device)
