"""Runs the real gateway, and a real `vllm serve` with a tool-calling model behind it."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import openai
from harness import ROOT, Sidecar

sys.path.append(str(ROOT / "python/tests/vllm"))
import served

MODEL = served.TOOL_MODEL


@contextlib.contextmanager
def gateway(binary, backend, *flags):
    """Yields an OpenAI client of a new gateway, with its URL, its process and the address of its metrics."""
    listen = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--log-format", "json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("LOGITGATE_")}
    command = [binary, "gateway", "--backend", str(backend), *listen, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            metrics, address = (json.loads(process.stderr.readline())["address"] for _ in range(2))
            with openai.OpenAI(base_url=f"http://{address}/v1", api_key="key", max_retries=0, timeout=600) as client:
                yield SimpleNamespace(
                    client=client, url=f"http://{address}", process=process, metrics=f"http://{metrics}"
                )
        finally:
            process.kill()


@contextlib.contextmanager
def quiet_gateway(binary, backend, *flags):
    """Yields the client of a new gateway whose log is thrown away, so that it cannot fill its pipe."""
    with gateway(binary, backend, *flags) as started:
        threading.Thread(target=started.process.stderr.read, daemon=True).start()
        yield started.client


@contextlib.contextmanager
def engine(binary):
    """Yields the URL of a vLLM with the plugin, or that in $LOGITGATE_TEST_BACKEND if one is running already."""
    with engine_and_sidecar(binary) as (url, _):
        yield url


@contextlib.contextmanager
def engine_and_sidecar(binary):
    """Also yields the sidecar's address, which for a running engine is in $LOGITGATE_TEST_SIDECAR."""
    if running := os.environ.get("LOGITGATE_TEST_BACKEND"):
        yield running, os.environ.get("LOGITGATE_TEST_SIDECAR")
        return
    with Sidecar(binary, MODEL) as sidecar, served.serve(model=MODEL, LOGITGATE_ADDRESS=sidecar.address) as client:
        yield str(client.base_url), sidecar.address
