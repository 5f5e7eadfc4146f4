import shutil

import pytest
from installing import install, wheel
from support import DEPLOY, run, running


@pytest.fixture(scope="session")
def wheel_commands(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel())


@pytest.fixture
def run_main_job(tokenizer, folder):
    """Takes the command of a program, which it starts as a separate sidecar, and the Python of a client."""

    def run_with(logitgate, python):
        address, shared = f"unix://{folder}/logitgate.sock", folder / "shared"
        flags = ["--tokenizer", tokenizer, "--listen", address, "--shared-folder", shared, "--device", "cpu"]
        with running(*logitgate, "serve", *flags, cwd=folder, env={}):
            job = shutil.copy(DEPLOY / "tests/install/main_job.py", folder)
            assert run(python, job, tokenizer, shared, cwd=folder, env={"LOGITGATE_ADDRESS": address})

    return run_with
