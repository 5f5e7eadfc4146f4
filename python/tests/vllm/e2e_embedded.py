"""A real `vllm serve` that is given only LOGITGATE_ADDRESS=embedded. `make e2e` runs this file."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import jsonschema
import served
from harness import TICKET, listener_of, wait_for_end

PATTERN = "([a-c][0-9]){20}"


def folder_of(engine):
    """Returns the sidecar's folder, which a process has open from its first constrained request."""
    for descriptor in Path(f"/proc/{engine.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (target := descriptor.readlink()).name.startswith("logitgate-embedded-"):
                return target
    raise AssertionError("the engine has no embedded sidecar")


def answer_despite(client, event):
    chunks = served.chat(client, "Say anything.", stream=True, extra_body={"structured_outputs": {"regex": PATTERN}})
    start = [next(chunks) for _ in range(4)]
    event()
    return "".join(chunk.choices[0].delta.content or "" for chunk in [*start, *chunks])


def test_it_serves_restarts_and_leaves_nothing(binary):
    settings = {"LOGITGATE_ADDRESS": "embedded", "LOGITGATE_BINARY": str(binary)}
    with served.serve(**settings) as client:
        answer = served.chat(client, "Write a ticket as JSON.", TICKET)
        jsonschema.validate(json.loads(answer.choices[0].message.content), TICKET)
        folder = folder_of(client.engine)
        doctor = [binary, "doctor", "--address", f"unix://{folder}/socket", "--engine", str(client.base_url)]
        subprocess.run([*doctor, "--timeout", "5m"], check=True)

        first = listener_of(folder / "socket")
        assert re.fullmatch(PATTERN, answer_despite(client, lambda: wait_for_end(first, kill=True)))
        second = listener_of(folder / "socket")
        assert second != first

        os.killpg(client.engine.pid, signal.SIGKILL)
        wait_for_end(second)
        assert not folder.exists()
