"""The CUDA exchange, between two processes on the emulated driver."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest
from harness import ROOT, TICKET, WIDTH, Sidecar, random_logits, unpack

import logitgate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulated driver needs Linux")


def test_exchange(binary, model, tmp_path):
    subprocess.run([ROOT / "cuda/emulator/build.sh", tmp_path], check=True)
    # The loader reads its path when a process starts, so the checks run in a new one.
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"}
    subprocess.run([sys.executable, __file__, binary, model], env=env, check=True)


class Caller:
    """Stands in for an array library, which knows a buffer only by its __cuda_array_interface__."""

    def __init__(self):
        self._driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        assert self._driver.cuInit(0) == 0
        assert self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert self._driver.cuCtxSetCurrent(context) == 0

    def write_without_waiting(self, buffer, values):
        pointer, _ = buffer.__cuda_array_interface__["data"]
        source, size = ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(values.nbytes)
        assert self._driver.cuMemcpyHtoDAsync_v2(ctypes.c_uint64(pointer), source, size, None) == 0

    def read(self, buffer):
        interface = buffer.__cuda_array_interface__
        values = np.empty(interface["shape"], interface["typestr"])
        destination, size = ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(values.nbytes)
        assert self._driver.cuMemcpyDtoH_v2(destination, ctypes.c_uint64(interface["data"][0]), size) == 0
        return values

    def is_allocated(self, pointer):
        base, size = ctypes.byref(ctypes.c_uint64()), ctypes.byref(ctypes.c_size_t())
        return self._driver.cuMemGetAddressRange_v2(base, size, ctypes.c_uint64(pointer)) == 0


def check_steps(client, caller, dtype):
    def stored(values):
        return (values.view(np.int32) >> 16).astype(np.int16) if dtype == "bfloat16" else values.astype(dtype)

    # Whole numbers below 256 are exact in every type.
    logits = np.round(random_logits(2) * 30)
    with client.stream() as stream:
        greedy = logitgate.Sampling(temperature=0)
        rows = [stream.start(client.compile(schema), sampling=greedy) for schema in (TICKET, {"type": "string"})]
        bitmask = stream.masks(rows, tokens=list(b'{"')).bitmask(np.empty((2, (WIDTH + 31) // 32), np.int32))
        expected = np.where(unpack(bitmask)[:, :WIDTH], logits, np.float32(-np.inf))

        buffer, values = stream.buffer(2, WIDTH, dtype, gpu=0), stored(logits)
        caller.write_without_waiting(buffer, values)
        stream.mask(rows, buffer).raise_for_errors()
        assert np.array_equal(caller.read(buffer), stored(expected))

        caller.write_without_waiting(buffer, values)
        assert np.array_equal(expected[[0, 1], stream.sample(rows, buffer).tokens], expected.max(axis=1))

        if "cpu" in client.info.devices:
            stream.mask(rows, logits, keep=1).raise_for_errors()
            assert np.array_equal(logits, expected)
            assert stream.buffer(1, WIDTH).device == "cpu"
        else:
            with pytest.raises(logitgate.DeviceError, match="--device"):
                stream.mask(rows, logits)
        pointer, _ = buffer.__cuda_array_interface__["data"]
        del buffer
        assert caller.is_allocated(pointer)
    assert not caller.is_allocated(pointer)


def check_a_timeout_never_frees_the_buffer(sidecar, client, caller):
    with client.stream(timeout=3) as stream:
        buffer = stream.buffer(1, WIDTH)
        pointer, _ = buffer.__cuda_array_interface__["data"]
        sidecar.freeze()
        with pytest.raises(logitgate.StepTimeoutError):
            stream.mask([stream.start(None)], buffer)
    del buffer
    assert caller.is_allocated(pointer)


if __name__ == "__main__":
    with Sidecar(*sys.argv[1:], device="cuda") as sidecar, logitgate.Client(sidecar.address) as client:
        for dtype in ("float32", "float16", "bfloat16"):
            check_steps(client, Caller(), dtype)
        check_a_timeout_never_frees_the_buffer(sidecar, client, Caller())
    with Sidecar(*sys.argv[1:], device="auto") as sidecar, logitgate.Client(sidecar.address) as client:
        assert client.info.devices == ("cuda", "cpu")
        check_steps(client, Caller(), "float32")
