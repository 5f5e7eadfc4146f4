"""The CUDA exchange, between two processes on the emulated driver."""

import ctypes
import os
import subprocess
import sys
import time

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

    def free_bytes(self):
        free = ctypes.c_size_t()
        assert self._driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(ctypes.c_size_t())) == 0
        return free.value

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


def time_out(sidecar, client):
    """Returns a buffer whose step the sidecar has yet to take."""
    with client.stream(timeout=30) as stream:
        buffer = stream.buffer(1, WIDTH)
        Caller().write_without_waiting(buffer, np.zeros(WIDTH, np.float32))
        sequence = stream.start(None)
        stream.masks([sequence])
        stream._call._wire._timeout = 0.2
        sidecar.freeze()
        with pytest.raises(logitgate.StepTimeoutError):
            stream.mask([sequence], buffer)
    return buffer


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def check_timeouts(sidecar, client, caller, model):
    for ending in (sidecar.thaw, lambda: sidecar.restart(model)):
        pointer, _ = time_out(sidecar, client).__cuda_array_interface__["data"]
        time.sleep(0.1)
        assert caller.is_allocated(pointer)
        ending()
        eventually(lambda pointer=pointer: not caller.is_allocated(pointer))

    # The late write is real.
    buffer = time_out(sidecar, client)
    sidecar.thaw()
    eventually(lambda: caller.read(buffer)[0, -1] == -np.inf)


def check_a_closed_client_frees_nothing_early(sidecar, caller):
    with logitgate.Client(sidecar.address) as client:
        pointer, _ = time_out(sidecar, client).__cuda_array_interface__["data"]
    time.sleep(0.1)
    assert caller.is_allocated(pointer)


def check_auto_opens_no_context_for_masks(binary, model):
    env = os.environ | {"LOGITGATE_EMULATOR_FAULT": "cuDevicePrimaryCtxRetain:0:2"}
    with Sidecar(binary, model, "auto", env) as sidecar, logitgate.Client(sidecar.address) as client:
        assert client.info.devices == ("cuda", "cpu")
        doctor = subprocess.check_output([binary, "doctor", "--address", sidecar.address], text=True)
        assert client.info.gpu_uuid.startswith("GPU-") and client.info.gpu_uuid in doctor
        with client.stream() as stream:
            stream.masks([stream.start(client.compile(TICKET, pin=True))]).raise_for_errors()
            # Only now comes the first try for a context, which is the one that fails.
            free = Caller().free_bytes()
            with pytest.raises(logitgate.RequestError, match=r"opening a CUDA context.*out of memory"):
                stream.buffer(1, WIDTH, gpu=0)
            assert Caller().free_bytes() == free
        check_steps(client, Caller(), "float32")


def check_another_gpu_is_refused(binary, model):
    env = os.environ | {"LOGITGATE_EMULATOR_GPU": "1"}
    with Sidecar(binary, model, "cuda", env) as sidecar, logitgate.Client(sidecar.address) as client:
        with client.stream() as stream, pytest.raises(logitgate.DeviceError, match=r"GPU-.*00, .* GPU-.*01: .*--gpu"):
            stream.buffer(1, WIDTH)
        env["LOGITGATE_EMULATOR_GPU"] = "0"
        sidecar.restart(model)
        check_steps(client, Caller(), "float32")


def main(binary, model):
    for flags in ([], ["--no-step-channel"]):
        with Sidecar(binary, model, "cuda", flags=flags) as sidecar, logitgate.Client(sidecar.address) as client:
            for dtype in ("float32", "float16", "bfloat16"):
                check_steps(client, Caller(), dtype)
            check_timeouts(sidecar, client, Caller(), model)
            check_a_closed_client_frees_nothing_early(sidecar, Caller())
    check_auto_opens_no_context_for_masks(binary, model)
    check_another_gpu_is_refused(binary, model)


if __name__ == "__main__":
    main(*sys.argv[1:])
