"""What `make dist` leaves. The other architecture's program runs under an emulator."""

import platform
import re
import shutil
import zipfile

import pytest
from installing import DIST, wheel
from support import ROOT, run

# An emulator and a C library for each architecture, which the Makefile unpacks.
SANDBOX = ROOT / "build/sandbox"
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
CASE = """{"schema": {"type": "string"}, "tests": [{"valid": true, "data": "some words"}]}"""


@pytest.fixture(scope="module", params=MACHINES)
def home(request, tmp_path_factory):
    """The folder that an archive holds."""
    (archive,) = DIST.glob(f"*-linux-{request.param}.tar.gz")
    folder = tmp_path_factory.mktemp("archive")
    shutil.unpack_archive(archive, folder)
    return folder / archive.name.removesuffix(".tar.gz")


def machine_of(home):
    return MACHINES[home.name.rpartition("-")[2]]


def command(home):
    machine = machine_of(home)
    if machine == platform.machine():
        return [home / "logitgate"]
    libraries = SANDBOX / f"usr/{machine}-linux-gnu"
    return [SANDBOX / f"usr/bin/qemu-{machine}-static", "-L", libraries, home / "logitgate"]


def test_the_checksums_cover_every_file():
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).splitlines()
    assert sorted(checked) == sorted(f"{file.name}: OK" for file in DIST.glob("logitgate-*"))


def test_an_archive_has_the_full_build(home):
    assert (home / "LICENSE").is_file() and (home / "README.md").is_file()
    assert "-tags=tokenizers" in run("go", "version", "-m", home / "logitgate")
    assert home.name.startswith(f"logitgate-{run(*command(home), '--version').strip()}-linux-")


def test_an_archive_looks_for_no_library_on_the_building_machine(home):
    assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", home / "logitgate"))


def test_an_archive_runs_the_main_job(home, wheel_commands, run_main_job):
    run_main_job(command(home), wheel_commands / "python")


def test_the_linked_tokenizer_runs(home, tokenizer, folder):
    # `check` splits its examples into tokens.
    (folder / "case.json").write_text(CASE)
    run(*command(home), "check", "--tokenizer", tokenizer, "case.json", cwd=folder, env={})


def test_a_wheel_has_its_archives_program_and_a_true_tag(home):
    path = wheel(machine_of(home))
    with zipfile.ZipFile(path) as files:
        (name,) = [name for name in files.namelist() if name.endswith(".data/scripts/logitgate")]
        program = files.read(name)
    assert program == (home / "logitgate").read_bytes()
    needed = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", program)))
    promised = min(map(int, re.findall(r"manylinux_2_(\d+)_", path.name)))
    assert needed <= promised
