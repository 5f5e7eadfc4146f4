"""Installs outside the checkout, in each way that the manual gives, and runs the main job."""

import platform
import shutil
import sys

import pytest
from support import DEPLOY, ROOT, build_environment, run, running

DIST = ROOT / "dist"
NATIVE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
# An emulator and a C library for each architecture, which the Makefile unpacks.
FOREIGN = ROOT / "build/sandbox"
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def install(folder, requirement):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", requirement, cwd=folder, env=build_environment())
    return folder / "venv/bin/python"


def run_main_job(logitgate, python, tokenizer, folder):
    address, shared = f"unix://{folder}/logitgate.sock", folder / "shared"
    flags = ["--tokenizer", tokenizer, "--listen", address, "--shared-folder", shared, "--device", "cpu"]
    with running(*logitgate, "serve", *flags, cwd=folder, env={}):
        job = shutil.copy(DEPLOY / "tests/install/main_job.py", folder)
        assert run(python, job, tokenizer, shared, cwd=folder, env={"LOGITGATE_ADDRESS": address})


@pytest.fixture(scope="module")
def wheel_python(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), *DIST.glob("*.whl"))


def test_the_checksums_cover_every_file():
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).splitlines()
    assert sorted(checked) == sorted(f"{file.name}: OK" for file in DIST.glob("logitgate-*"))


@pytest.mark.parametrize("arch", MACHINES)
def test_from_dist(arch, wheel_python, tokenizer, folder):
    (archive,) = DIST.glob(f"*-linux-{arch}.tar.gz")
    run("tar", "--extract", "--file", archive, cwd=folder)
    home = folder / archive.name.removesuffix(".tar.gz")
    assert (home / "LICENSE").is_file() and (home / "README.md").is_file()
    linked = "-tags=tokenizers" in run("go", "version", "-m", home / "logitgate")
    assert linked == (arch == NATIVE) == ("own tokenizer is linked" in (home / "BUILD").read_text())

    logitgate = [home / "logitgate"]
    if arch != NATIVE:
        machine = MACHINES[arch]
        logitgate[:0] = [FOREIGN / f"usr/bin/qemu-{machine}-static", "-L", FOREIGN / f"usr/{machine}-linux-gnu"]
    assert home.name == f"logitgate-{run(*logitgate, '--version').strip()}-linux-{arch}"
    run_main_job(logitgate, wheel_python, tokenizer, folder)


def test_from_a_git_url(tokenizer, folder):
    run("git", "clone", ROOT.as_uri(), folder / "clone")
    run("make", "build", cwd=folder / "clone", env=build_environment())
    binary = shutil.move(folder / "clone/bin/logitgate", folder)
    shutil.rmtree(folder / "clone")
    python = install(folder, f"git+{ROOT.as_uri()}#subdirectory=python")
    run_main_job([binary], python, tokenizer, folder)
