import sys
import tempfile
from pathlib import Path

import pytest
from support import ROOT, run


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    run(sys.executable, ROOT / "cuda/bundle/tokenizer.py", folder, 1000)
    return folder


@pytest.fixture
def folder():
    # Not under pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
