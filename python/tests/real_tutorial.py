"""The whole tutorial, with the steps that need a real model. Name this file to run it."""

import os
import subprocess
import sys
from pathlib import Path


def test_tutorial_prints_what_it_shows() -> None:
    # The Go test reads the page. Its `python` must be this one, which has PyTorch.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["go", "test", "./test/manual", "-count", "1", "-timeout", "30m", "-run", "TestTutorial", "-model"]
    subprocess.run(command, cwd=Path(__file__).parents[2], env={**os.environ, "PATH": path}, check=True)
