"""Logits in memory that the sidecar can reach too."""

import mmap
import os
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._cuda import DeviceMemory
from ._errors import DeviceError
from .v1 import logitgate_pb2 as pb

if TYPE_CHECKING:
    import torch

Tensor: TypeAlias = "npt.NDArray[Any] | torch.Tensor"

# The array interfaces have no bfloat16, so its bits show as integers.
_TYPES: dict[str, tuple[pb.LogitType, np.dtype[Any]]] = {
    "float32": (pb.LOGIT_TYPE_F32, np.dtype("<f4")),
    "float16": (pb.LOGIT_TYPE_F16, np.dtype("<f2")),
    "bfloat16": (pb.LOGIT_TYPE_BF16, np.dtype("<i2")),
}


class LogitsBuffer:
    """A matrix of logits on the sidecar's device, made by `Stream.buffer`. Steps use it without a copy."""

    def __init__(self, buffer_id: int, rows: int, width: int, dtype: str, device: str) -> None:
        if dtype not in _TYPES:
            raise TypeError(f"the logits are {dtype}, not one of {', '.join(_TYPES)}")
        if rows < 1 or width < 1:
            raise ValueError(f"a buffer of {rows} by {width} logits is empty")
        self.shape = (rows, width)
        self.dtype = dtype
        self.device = device
        """"cpu", or a GPU such as "cuda:0"."""
        self._id = buffer_id
        self._memory: mmap.mmap | DeviceMemory

    def numpy(self) -> npt.NDArray[Any]:
        """Returns a view of a buffer on the CPU. NumPy has no bfloat16, and shows its bits as int16."""
        if isinstance(self._memory, DeviceMemory):
            raise DeviceError(f"the buffer is on {self.device}, which NumPy cannot reach")
        return np.frombuffer(self._memory, _TYPES[self.dtype][1]).reshape(self.shape)

    def torch(self) -> "torch.Tensor":
        """Returns a view for PyTorch."""
        import torch

        # A view made in inference mode could not be written outside it.
        with torch.inference_mode(False):
            bits = torch.as_tensor(self.numpy() if self.device == "cpu" else self, device=self.device)
            return bits.view(getattr(torch, self.dtype))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not isinstance(self._memory, DeviceMemory):
            raise AttributeError("the buffer is not on a GPU")
        typestr = _TYPES[self.dtype][1].str
        return {"version": 2, "shape": self.shape, "typestr": typestr, "data": (self._memory.pointer, False)}

    def _share(self, folder: str, register: Callable[[pb.Buffer], object]) -> None:
        logit_type, element = _TYPES[self.dtype]
        rows, width = self.shape
        size = rows * width * element.itemsize
        message = pb.Buffer(id=self._id, rows=rows, width=width, type=logit_type)
        if self.device != "cpu":
            self._memory = DeviceMemory(size, int(self.device.removeprefix("cuda:")))
            message.cuda_ipc_handle = self._memory.handle
            register(message)
            return
        try:
            # The file has a name only until both sides have mapped it, so a crash leaves nothing behind.
            with tempfile.NamedTemporaryFile(dir=folder, prefix="logits-") as file:
                os.fchmod(file.fileno(), 0o660)
                # In a full folder, writing fails here, where a sparse file would end in SIGBUS.
                file.write(bytes(size))
                file.flush()
                self._memory = mmap.mmap(file.fileno(), size)
                message.shared_file = os.path.basename(file.name)
                register(message)
        except OSError as error:
            raise DeviceError(f"cannot share {size} bytes of logits through {folder}: {error}") from None


def device_of(logits: Tensor) -> str:
    return "cpu" if isinstance(logits, np.ndarray) else str(logits.device)


def dtype_of(logits: Tensor) -> str:
    return str(logits.dtype).removeprefix("torch.")


def copy(destination: Tensor, source: Tensor) -> None:
    if isinstance(destination, np.ndarray) or isinstance(source, np.ndarray):
        np.copyto(destination, source)
    else:
        destination.detach().copy_(source.detach())


def synchronize(logits: "Tensor | LogitsBuffer") -> None:
    """Waits for this process's writes, since the sidecar's kernels are not ordered after them."""
    if isinstance(logits, LogitsBuffer):
        if isinstance(logits._memory, DeviceMemory):
            logits._memory.synchronize()
    elif not isinstance(logits, np.ndarray) and logits.is_cuda:
        import torch

        torch.cuda.current_stream(logits.device).synchronize()


def quarantine(buffer: LogitsBuffer) -> None:
    """Makes a late write harmless. A file needs nothing: its pages live until both sides have unmapped them."""
    if isinstance(memory := getattr(buffer, "_memory", None), DeviceMemory):
        memory.leak()
