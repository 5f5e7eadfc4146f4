"""Logits in memory that the sidecar can reach too."""

import mmap
import os
import tempfile
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._cuda import DeviceMemory, uuid_of
from ._errors import DeviceError, RequestError
from ._lease import Lease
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
        logit_bytes(dtype)
        if rows < 1 or width < 1:
            raise ValueError(f"a buffer of {rows} by {width} logits is empty")
        self.shape = (rows, width)
        self.dtype = dtype
        self.device = device
        """"cpu", or a GPU such as "cuda:0"."""
        self._id = buffer_id
        self._memory: mmap.mmap | DeviceMemory
        self._tensor: torch.Tensor | None = None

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
            bits = torch.as_tensor(self.numpy() if self.device == "cpu" else self._exporter(), device=self.device)
            return bits.view(getattr(torch, self.dtype))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not isinstance(self._memory, DeviceMemory):
            raise AttributeError("the buffer is not on a GPU")
        typestr = _TYPES[self.dtype][1].str
        return {"version": 2, "shape": self.shape, "typestr": typestr, "data": (self._memory.pointer, False)}

    def _exporter(self) -> SimpleNamespace:
        """What a view keeps alive. Were that the buffer, the view that the buffer keeps would be a leak."""
        return SimpleNamespace(__cuda_array_interface__=self.__cuda_array_interface__, memory=self._memory)

    def _view(self, like: Tensor) -> Tensor:
        """Returns a view of the same library as a tensor. PyTorch's is kept, since making one asks the driver."""
        if isinstance(like, np.ndarray):
            return self.numpy()
        if self._tensor is None:
            self._tensor = self.torch()
        return self._tensor

    def _share(
        self, folder: str, lease: Lease, register: Callable[[pb.Buffer], object], memory: DeviceMemory | None = None
    ) -> None:
        """Gives the buffer its memory, which on a GPU may be the caller's, and has the sidecar open it."""
        rows, width = self.shape
        size = rows * width * logit_bytes(self.dtype)
        message = pb.Buffer(id=self._id, rows=rows, width=width, type=_TYPES[self.dtype][0])
        if self.device != "cpu":
            self._memory = memory or DeviceMemory(size, gpu_of(self.device))
            message.cuda_ipc_handle = self._memory.handle
            lease.add(self._memory)
            try:
                register(message)
            except RequestError:
                lease.remove(self._memory)
                raise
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


def check_device(device: str, info: pb.InfoResponse) -> None:
    """Raises DeviceError, with the fix, if the sidecar cannot reach logits on the device."""
    if info.remote:
        raise DeviceError("logits cannot be shared over TCP: use the sidecar's Unix socket, or take masks only")
    if device.partition(":")[0] not in info.devices:
        raise DeviceError(
            f"the logits are on {device} and the sidecar serves {' and '.join(info.devices)}: "
            "start it with the matching --device, or take masks only and apply them yourself"
        )
    if device == "cpu" or not info.gpu_uuid:
        return
    # The driver may open a handle from another GPU all the same, and every step would then cross the bus.
    ours = uuid_of(gpu_of(device))
    if ours != info.gpu_uuid:
        raise DeviceError(
            f"the logits are on {device}, which is {ours}, and the sidecar has {info.gpu_uuid}: "
            "give it the same GPU, with --gpu or CUDA_VISIBLE_DEVICES"
        )


def logit_bytes(dtype: str) -> int:
    if dtype not in _TYPES:
        raise TypeError(f"the logits are {dtype}, not one of {', '.join(_TYPES)}")
    return _TYPES[dtype][1].itemsize


def gpu_of(device: str) -> int:
    return int(device.partition(":")[2] or 0)


def device_of(logits: Tensor) -> str:
    return "cpu" if isinstance(logits, np.ndarray) else str(logits.device)


def dtype_of(logits: Tensor) -> str:
    return str(logits.dtype).removeprefix("torch.")


def upload(values: npt.NDArray[Any], like: "torch.Tensor") -> "torch.Tensor":
    """Puts a small array on a tensor's device. Indexing by a list would wait for the GPU, and this does not."""
    import torch

    return torch.from_numpy(values).to(like.device, non_blocking=True)


class Staged:
    """The rows of a caller's tensor that a step reads, as they lie in an exchange buffer. Each is copied once."""

    def __init__(self, exchange: LogitsBuffer, logits: Tensor, rows: Sequence[int]) -> None:
        """`rows` ascend, and there is at least one."""
        self._copy: Any = exchange._view(logits)[: len(rows)]
        self._logits: Any = logits if isinstance(logits, np.ndarray) else logits.detach()
        self._index: Any = None
        if rows[-1] - rows[0] == len(rows) - 1:
            self._logits = self._logits[rows[0] : rows[-1] + 1]
            self._copy[...] = self._logits
        elif isinstance(logits, np.ndarray):
            self._index = rows
            # The default mode would go through a copy of its own.
            np.take(logits, rows, axis=0, out=self._copy, mode="clip")
        else:
            import torch

            self._index = upload(np.array(rows, np.int64), logits)
            torch.index_select(self._logits, 0, self._index, out=self._copy)
        synchronize(self._copy)

    def copy_back(self) -> None:
        self._logits[... if self._index is None else self._index] = self._copy


def synchronize(logits: "Tensor | LogitsBuffer") -> None:
    """Waits for this process's writes, since the sidecar's kernels are not ordered after them."""
    if isinstance(logits, LogitsBuffer):
        if isinstance(logits._memory, DeviceMemory):
            logits._memory.synchronize()
    elif not isinstance(logits, np.ndarray) and logits.is_cuda:
        import torch

        torch.cuda.current_stream(logits.device).synchronize()
