"""A GPU for tests and benchmarks: the emulated driver in this process, or a real one through PyTorch.

    with emulated_gpu() as gpu:
        table = CudaTable(vocabulary_size, slots, positions, 0, gpu.current_stream)
        logits = gpu.upload(to_bits(values, "bfloat16"), "bfloat16")
        table.mask(logits, gpu.upload(bounds, "int32"), rows)
        gpu.download(logits)

The emulator runs queued work only when something waits for it, so a benchmark calls `synchronize` outside its timer.
"""

import ctypes
import hashlib
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from logitgate import _cuda
from logitgate._engine.device_check import TorchTensors

_NON_BLOCKING = 1


@contextmanager
def emulated_gpu():
    """Makes the emulator logitgate's driver, and nobody else's. It is built in build/emulator if it has changed."""
    root = Path(__file__).parents[2]
    sources = sorted([*root.glob("cuda/emulator/*"), *root.glob("cuda/kernels/*")])
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    library = root / "build/emulator" / f"lib{digest[:16]}.so"
    if not library.exists():
        subprocess.run([root / "cuda/emulator/build.sh", library.parent, library.name], check=True)
    driver = ctypes.CDLL(str(library))
    with mock.patch.object(_cuda, "driver", lambda: driver), mock.patch.dict("os.environ", CUDA_VISIBLE_DEVICES="0"):
        yield EmulatedGpu()


class Tensor:
    """As much of a PyTorch tensor as a table uses. It can be sliced."""

    def __init__(self, array, dtype):
        self.array, self.dtype, self.shape = array, dtype, array.shape
        self._pointer = array.ctypes.data
        self._stride = tuple(stride // array.itemsize for stride in array.strides)

    def data_ptr(self):
        return self._pointer

    def stride(self):
        return self._stride

    def __getitem__(self, index):
        return Tensor(self.array[index], self.dtype)


class EmulatedGpu:
    """Leaves no context current, and never uses the default stream, so that a table can rely on neither."""

    def __init__(self):
        self._driver = _cuda.driver()
        self._context = ctypes.c_void_p()
        _cuda.call("cuInit", 0)
        _cuda.call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), 0)
        self.change_stream()

    def current_stream(self):
        return self._stream.value

    def change_stream(self):
        self._stream = ctypes.c_void_p()
        self._call("cuStreamCreate", ctypes.byref(self._stream), _NON_BLOCKING)

    def upload(self, bits, dtype):
        """The emulator's memory is this process's own. It ends at a guard page, and is never freed."""
        pointer = ctypes.c_uint64()
        self._call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(max(bits.nbytes, 1)))
        memory = (ctypes.c_char * bits.nbytes).from_address(pointer.value)
        array = np.frombuffer(memory, bits.dtype).reshape(bits.shape)
        array[...] = bits
        return Tensor(array, dtype)

    def download(self, tensor):
        self.synchronize()
        return tensor.array.copy()

    def synchronize(self):
        self._call("cuStreamSynchronize", self._stream)

    def fall_behind(self):
        """The emulator is always as far behind the host as it can be."""

    def free_bytes(self):
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self._call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

    def calls(self, function):
        count = ctypes.c_long()
        self._driver.emulatorCountCalls(function.encode(), ctypes.byref(count))
        return count.value

    def plan_fault(self, function, good_calls, result):
        assert self._driver.emulatorPlanFault(f"{function}:{good_calls}:{result}".encode()) == 0

    def _call(self, function, *arguments):
        with _cuda.current(self._context):
            _cuda.call(function, *arguments)


class TorchGpu(TorchTensors):
    def __init__(self):
        super().__init__("cuda:0")
        self._cuda = self._torch.cuda

    def current_stream(self):
        return self._cuda.current_stream().cuda_stream

    def change_stream(self):
        self._cuda.set_stream(self._cuda.Stream())

    def synchronize(self):
        self._cuda.current_stream().synchronize()

    def fall_behind(self):
        """Keeps the stream busy for about a quarter of a second, as a model would."""
        self._cuda._sleep(500_000_000)
