"""Runs an engine's own server on a free port."""

import contextlib
import os
import signal
import socket
import subprocess
import time

import openai

START_UP_SECONDS = 600


@contextlib.contextmanager
def running(command, env):
    """Yields an OpenAI client of the server that a command starts."""
    # Held without listening, so that no other program is given the port. The engine can still take it.
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    port = held.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    # In a process group of its own, so that no worker outlives it.
    process = subprocess.Popen(command, env=env, stdout=2, start_new_session=True)
    try:
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0, timeout=120)
        client.engine = process  # for tests that kill it
        deadline = time.monotonic() + START_UP_SECONDS
        while not answers(client):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start")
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
