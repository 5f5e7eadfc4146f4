"""One install and one `vllm serve`, with an embedded sidecar. `make e2e` runs this file."""

import contextlib
import json
import os
import shutil
import time
from pathlib import Path

import jsonschema
import openai
import pytest
import served
from installing import GIT_URL, install, wheel
from support import run

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 12}, "zip": {"type": "string", "pattern": "^[0-9]{5}$"}},
    "required": ["city", "zip"],
    "additionalProperties": False,
}
SITE = "import sysconfig; print(sysconfig.get_path('purelib'))"
LEAVING_SECONDS = 30


def install_over_vllm(folder, source):
    """Returns the commands of a new environment, which borrows all but this package from that of $VLLM."""
    vllm = Path(shutil.which(os.environ.get("VLLM", "vllm"))).absolute()
    python = vllm.with_name("python")
    commands = install(folder, "--no-deps", source, python=python)
    # It comes later on the path, and its own .pth files, such as an editable install's, are not read.
    Path(run(commands / "python", "-c", SITE).strip(), "vllm.pth").write_text(run(python, "-c", SITE))
    (commands / "vllm").write_text(f'#!/bin/sh\nexec "{commands}/python" "{vllm}" "$@"\n')
    (commands / "vllm").chmod(0o755)
    return commands


def processes_of(program):
    found = []
    for link in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if link.readlink() == program:
                found.append(link.parent.name)
    return found


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_package_serves_a_constrained_request(way, folder, monkeypatch):
    commands = install_over_vllm(folder, wheel() if way == "wheel" else GIT_URL)
    for name in [name for name in os.environ if name.startswith(("LOGITGATE_", "PYTHONPATH"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("VLLM", str(commands / "vllm"))
    monkeypatch.chdir(folder)

    with served.serve(LOGITGATE_ADDRESS="embedded") as client:
        answer = served.chat(client, "As JSON: Austin 73301.", SCHEMA, temperature=0).choices[0]
        assert answer.finish_reason == "stop"
        jsonschema.validate(json.loads(answer.message.content), SCHEMA)
        # These are our words, so vLLM's own backend did not serve.
        with pytest.raises(openai.BadRequestError, match="unsatisfiable at #"):
            served.chat(client, "A number.", {"type": "integer", "minimum": 2, "maximum": 1})
        # Only the package in the new environment finds this program.
        assert len(processes_of(commands / "logitgate")) == 1

    deadline = time.monotonic() + LEAVING_SECONDS
    while processes_of(commands / "logitgate"):
        assert time.monotonic() < deadline, "the sidecar has outlived its engine"
        time.sleep(0.1)
