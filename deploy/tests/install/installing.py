"""Fresh environments, and the ways to get the package into one."""

import platform
import sys
from pathlib import Path

from support import ROOT, build_environment, run

DIST = ROOT / "dist"
GIT_URL = f"git+{ROOT.as_uri()}"


def wheel(machine: str = platform.machine()) -> Path:
    (found,) = DIST.glob(f"*_{machine}.whl")
    return found


def install(folder: Path, *arguments: str | Path, python: str | Path = sys.executable, **settings: str) -> Path:
    """Runs `pip install` for a new environment of that Python, and returns the folder of its commands."""
    commands = folder / "venv/bin"
    run(python, "-m", "venv", "--without-pip", commands.parent)
    pip = [sys.executable, "-m", "pip", "--python", commands / "python"]
    run(*pip, "install", "--no-compile", *arguments, cwd=folder, env=build_environment() | settings)
    return commands
