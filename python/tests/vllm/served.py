"""Runs whichever `vllm serve` the environment provides, or that in $VLLM, with a small real model."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time

import openai

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOL_MODEL = os.environ.get("LOGITGATE_TEST_MODEL", "ibm-granite/granite-4.0-350m")
"""Any model that writes Hermes-style calls. The template of the smaller one ignores tools."""
START_UP_SECONDS = 600
# Most CPUs are several times slower in bfloat16.
FLAGS = (
    "--enforce-eager --dtype float32 --max-model-len 2048 --max-num-seqs 64 "
    "--enable-auto-tool-choice --tool-call-parser hermes"
)


@contextlib.contextmanager
def serve(*flags, model=MODEL, **settings):
    """Yields an OpenAI client of a new engine, whose environment has `settings`."""
    # Held without listening, so that no other program is given the port while vLLM starts. vLLM can still take it.
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    port = held.getsockname()[1]
    command = [os.environ.get("VLLM", "vllm"), "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    env = {"VLLM_NO_USAGE_STATS": "1", "VLLM_CPU_KVCACHE_SPACE": "2", **os.environ, **settings}
    # In a process group of its own, so that no worker outlives it.
    process = subprocess.Popen([*command, *FLAGS.split(), *flags], env=env, stdout=2, start_new_session=True)
    try:
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0, timeout=120)
        deadline = time.monotonic() + START_UP_SECONDS
        while not answers(client):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("vllm serve did not start")
            time.sleep(0.5)
        yield client
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        held.close()


def answers(client):
    try:
        return bool(client.models.list().data)
    except openai.APIConnectionError:
        return False


def forward_passes(client):
    """Returns how many of the engine's steps have given a token."""
    metrics = client.get(str(client.base_url.join("/metrics")), cast_to=str)
    return round(sum(map(float, re.findall(r"^vllm:iteration_tokens_total_count\S* (\S+)$", metrics, re.MULTILINE))))


def chat(client, prompt, schema=None, model=MODEL, **options):
    if schema is not None:
        options["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    messages = [{"role": "user", "content": prompt}]
    return client.chat.completions.create(model=model, messages=messages, **{"max_tokens": 200, "seed": 0} | options)
