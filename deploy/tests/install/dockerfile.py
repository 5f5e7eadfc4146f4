"""Carries out a Dockerfile without a container engine: each stage is a folder, and RUN uses this machine's tools."""

import json
import shlex
import shutil
import string
from dataclasses import dataclass, field
from pathlib import Path

from support import ROOT, run


@dataclass
class Stage:
    base: str
    root: Path
    workdir: str = "/"
    user: str = "0:0"
    env: dict[str, str] = field(default_factory=dict)
    entrypoint: list[str] = field(default_factory=list)
    cmd: list[str] = field(default_factory=list)
    owned: list[str] = field(default_factory=list)
    """What was copied with --chown."""

    def path(self, name: str) -> Path:
        return self.root / Path(self.workdir, name).relative_to("/")


def copy_context(context: Path) -> None:
    """Copies the checkout without what .dockerignore names, whose patterns must all have the form **/NAME."""
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert all(pattern.rfind("/") == len("**") for pattern in patterns), patterns
    shutil.copytree(ROOT, context, symlinks=True, ignore=shutil.ignore_patterns(*(p[len("**/") :] for p in patterns)))


def build(dockerfile: Path, context: Path, folder: Path, env: dict[str, str]) -> list[Stage]:
    """Returns the stages. An instruction that it does not know is an error."""
    stages: dict[str, Stage] = {}
    arguments: dict[str, str] = {}
    for line in dockerfile.read_text().replace("\\\n", "").splitlines():
        if not line or line.startswith("#"):
            continue
        instruction, rest = line.split(" ", 1)
        match instruction, shlex.split(rest):
            case "ARG", [setting] if not stages:
                name, value = setting.split("=", 1)
                arguments[name] = value
            case "FROM", [base, *alias]:
                stage = Stage(string.Template(base).substitute(arguments), folder / str(len(stages)))
                stages[alias[-1] if alias else ""] = stage
                stage.root.mkdir(parents=True)
            case "ENV", [setting]:
                name, value = setting.split("=", 1)
                stage.env[name] = string.Template(value).substitute(env | stage.env)
            case "WORKDIR", [path]:
                stage.workdir = path
                stage.path(".").mkdir(parents=True, exist_ok=True)
            case "COPY", words:
                _copy(words, stage, stages, context)
            case "RUN", _:
                run("sh", "-c", rest, cwd=stage.path("."), env=env | stage.env)
            case "USER", [user]:
                stage.user = user
            case "ENTRYPOINT", _:
                stage.entrypoint = json.loads(rest)
            case "CMD", _:
                stage.cmd = json.loads(rest)
            case _:
                raise ValueError(f"{dockerfile}: cannot carry out: {line}")
    return list(stages.values())


def _copy(words: list[str], stage: Stage, stages: dict[str, Stage], context: Path) -> None:
    flags = dict(word.split("=", 1) for word in words if word.startswith("--"))
    assert set(flags) <= {"--from", "--chown"}, flags
    *sources, target = [word for word in words if not word.startswith("--")]
    origin = stages[flags["--from"]] if "--from" in flags else Stage("", context)
    if origin.base.startswith("golang:"):
        return  # This machine's own Go stands in.
    if "--chown" in flags:
        stage.owned.append(target)
    for source in map(origin.path, sources):
        if source.is_dir():
            shutil.copytree(source, stage.path(target), symlinks=True, dirs_exist_ok=True)
        else:
            destination = stage.path(target) / source.name if target.endswith("/") else stage.path(target)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, destination)
