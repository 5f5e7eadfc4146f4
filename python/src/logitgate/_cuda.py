"""GPU memory that another process can open, straight from the driver.

PyTorch's own memory will not do: an IPC handle names a whole allocation, and expandable segments have none.
"""

import ctypes
import functools
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import DeviceError

_IPC_HANDLE_BYTES = 64
# The driver packs smaller allocations into shared blocks of this size, and a handle would expose the whole block.
_BLOCK_BYTES = 2 << 20


class DeviceMemory:
    """An allocation in a GPU's primary context, which is the one that PyTorch uses. It is freed with this object."""

    def __init__(self, size: int, gpu: int) -> None:
        pointer = ctypes.c_uint64()
        handle = ctypes.create_string_buffer(_IPC_HANDLE_BYTES)
        self._context = ctypes.c_void_p()
        call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), _device(gpu))
        with current(self._context):
            call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(size + -size % _BLOCK_BYTES))
            finalizer = weakref.finalize(self, _free, self._context, pointer)
            finalizer.atexit = False
            call("cuIpcGetMemHandle", handle, pointer)
        self.pointer = pointer.value
        self.handle = handle.raw

    def synchronize(self) -> None:
        """Waits for all the work that this process has queued on the GPU."""
        with current(self._context):
            call("cuCtxSynchronize")


def uuid_of(gpu: int) -> str:
    """Returns a GPU's name in the form of Info's `gpu_uuid`. It opens no context."""
    raw = ctypes.create_string_buffer(16)
    call("cuDeviceGetUuid_v2", raw, _device(gpu))
    return f"GPU-{uuid.UUID(bytes=raw.raw)}"


def _device(gpu: int) -> ctypes.c_int:
    device = ctypes.c_int()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), gpu)
    return device


def _free(context: ctypes.c_void_p, pointer: ctypes.c_uint64) -> None:
    with current(context):
        call("cuMemFree_v2", pointer)


@contextmanager
def current(context: ctypes.c_void_p) -> Iterator[None]:
    call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def call(function: str, *arguments: object) -> None:
    if status := getattr(driver(), function)(*arguments):
        raise failure(function, status)


def failure(function: str, status: int) -> DeviceError:
    name = ctypes.c_char_p(b"an unknown error")
    driver().cuGetErrorName(status, ctypes.byref(name))
    return DeviceError(f"{function} failed with {(name.value or b'').decode()} ({status})")


@functools.cache
def driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise DeviceError(f"this process has no CUDA driver: {error}") from None
