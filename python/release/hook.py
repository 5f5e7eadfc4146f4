"""Adds the `logitgate` program to a wheel, and its Go source to an sdist.

The program is among the wheel's scripts, so the command that an installer makes is the program itself.

Two variables steer the build:
- LOGITGATE_BUILD_PROGRAM names a finished program to pack. deploy/dist.sh gives its full builds so.
- LOGITGATE_BUILD_NEEDS_PROGRAM is set by the root's backend. Without it, python/ gives the client and the plugins
  alone where the program cannot be built, which is all that an engine beside a separate sidecar needs.
"""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMMAND = "./cmd/logitgate"
# Where an sdist keeps the Go module.
SDIST_MODULE = "go"
# By the machine's number in an ELF header.
PLATFORMS = {62: "linux_x86_64", 183: "linux_aarch64"}
# Prints the files of our own packages, with those that only another platform or build tag uses.
LIST_FILES = """{{if and .Module .Module.Main}}
{{range .GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .SFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .IgnoredOtherFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}{{end}}"""


class GoError(Exception):
    """The Go toolchain or the source is missing, or Go has failed."""


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # a program built now would be stale after the first edit
            return
        root = Path(self.root).resolve()
        from_sdist = (root / SDIST_MODULE).is_dir()
        module = root / SDIST_MODULE if from_sdist else root.parent
        try:
            if self.target_name == "sdist":
                add_source(module, build_data)
            else:
                self.add_program(module, build_data)
        except GoError as error:
            if from_sdist or self.target_name == "sdist" or os.environ.get("LOGITGATE_BUILD_NEEDS_PROGRAM"):
                self.app.abort(
                    f"logitgate: {error}\nBuilding needs Go (https://go.dev/dl). Without it, install a wheel for this "
                    "platform, or the client and the plugins alone: ./python in a clone, or a git URL that ends in "
                    "#subdirectory=python."
                )
            self.app.display_warning(f"logitgate: leaving out the program: {error}")

    def add_program(self, module: Path, build_data: dict[str, Any]) -> None:
        program = os.environ.get("LOGITGATE_BUILD_PROGRAM")
        if not program:
            self.scratch = tempfile.TemporaryDirectory()  # which lasts as long as the hook
            program = f"{self.scratch.name}/logitgate"
            # Go would refuse a clone that another user owns, if it were to record the commit.
            go(module, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", program, COMMAND)
        build_data["shared_scripts"][program] = "logitgate"
        build_data["extra_metadata"][str(module / "LICENSE")] = "LICENSE"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_of(Path(program))}"


def add_source(module: Path, build_data: dict[str, Any]) -> None:
    listed = go(module, "list", "-buildvcs=false", "-deps", "-f", LIST_FILES, COMMAND).splitlines()
    files = [Path(line).relative_to(module) for line in listed if line and not line.endswith("_test.go")]
    for file in "LICENSE", "go.mod", "go.sum", *files:
        build_data["force_include"][str(module / file)] = f"{SDIST_MODULE}/{file}"


def platform_of(program: Path) -> str:
    """Returns a tag that promises nothing about the C library. For a release, auditwheel finds the true one."""
    with program.open("rb") as file:
        header = file.read(20)
    machine = int.from_bytes(header[18:], "little")
    if header.startswith(b"\x7fELF") and machine in PLATFORMS:
        return PLATFORMS[machine]
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


def go(module: Path, *arguments: str) -> str:
    """Returns what a Go command prints."""
    if not (module / COMMAND).is_dir():
        raise GoError(f"the program's source is not in {module}")
    # A workspace around the build would not list this module.
    environment = os.environ | {"GOWORK": "off", "PWD": str(module)}
    try:
        done = subprocess.run(["go", *arguments], cwd=module, env=environment, capture_output=True, text=True)
    except OSError as error:
        raise GoError(f"cannot run go: {error.strerror}") from None
    if done.returncode:
        raise GoError(f"go {arguments[0]} failed:\n{done.stderr}")
    return done.stdout
