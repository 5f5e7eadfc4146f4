import os
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, Sidecar, write_tokenizer

import logitgate


@pytest.fixture(scope="session")
def binary(tmp_path_factory) -> Path:
    if prebuilt := os.environ.get("LOGITGATE_TEST_BINARY"):  # the GPU bundle's host has no Go
        return Path(prebuilt)
    path = tmp_path_factory.mktemp("bin") / "logitgate"
    subprocess.run(["go", "build", "-o", path, "./cmd/logitgate"], cwd=ROOT, check=True)
    return path


@pytest.fixture(scope="session")
def model(tmp_path_factory) -> Path:
    return write_tokenizer(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session", params=[[], ["--no-step-channel"]], ids=["channel", "grpc"])
def transport(request):
    """The flags that make a sidecar's streams take one transport or the other."""
    return request.param


@pytest.fixture(scope="session")
def sidecar(binary, model, transport):
    with Sidecar(binary, model, flags=transport) as sidecar:
        yield sidecar


@pytest.fixture
def own_sidecar(binary, model, transport):
    """A sidecar that the test may stop or restart."""
    with Sidecar(binary, model, flags=transport) as sidecar:
        yield sidecar


@pytest.fixture
def client(sidecar):
    with logitgate.Client(sidecar.address) as client:
        yield client


@pytest.fixture
def stream(client):
    with client.stream() as stream:
        yield stream
