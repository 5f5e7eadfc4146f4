"""Times logitgate, through `logitgate check --timings`."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from common import corpus

from .options import ROOT
from .results import Result, Run, Setup
from .timing import FIRST_SCHEMA

FIRST_CASE = {"schema": json.loads(FIRST_SCHEMA), "tests": []}


def command(binary: Path) -> list[str]:
    return [str(binary.resolve()), "check", "--tokenizer", str(corpus.llama_folder()), "--json", "--timings"]


def set_up(binary: Path) -> Setup:
    """Measures a whole process that gives one first mask. Call it early: a child's peak starts at its parent's."""
    commit = subprocess.run(["git", "describe", "--always"], cwd=ROOT, capture_output=True, text=True).stdout.strip()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as case:
        json.dump(FIRST_CASE, case)
        case.flush()
        arguments = [*command(binary), case.name]
        began = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        load_ms = (time.perf_counter() - began) * 1e3
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed")
    return Setup(commit, load_ms, usage.ru_maxrss * 1024 / 1e6)


def check(binary: Path, arguments: Sequence[str], cases: int, folder: Path | None = None) -> list[Result]:
    """Returns a result for each of so many cases, in the order of their files."""
    # The lines are read afterwards, so that this process takes no turns on the engine's core.
    with tempfile.TemporaryFile() as output:
        status = subprocess.run([*command(binary), *arguments], cwd=folder, stdout=output).returncode
        output.seek(0)
        results = [result_of(json.loads(line)) for line in output]
    if len(results) != cases:
        raise SystemExit(f"logitgate check gave {len(results)} of {cases} results, and exit status {status}")
    return results


def check_cases(binary: Path, cases: list[dict[str, Any]]) -> list[Result]:
    """Returns the results of cases that one process meets in turn, once it has finished loading."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump([FIRST_CASE, *cases], file)
        file.flush()
        return check(binary, [file.name], 1 + len(cases))[1:]


def result_of(line: dict[str, Any]) -> Result:
    if line["outcome"] == "refused":
        return Result("refused")
    steps, first_visit = np.array(line["step_us"], np.float32), np.array(line["first_visit"], np.bool_)
    return Result(line["outcome"], line["first_mask_us"], steps, first_visit, line.get("warm_us"))


def run(name: str, setup: Setup, binary: Path, files: Sequence[str], flags: Sequence[str]) -> Run:
    results = check(binary, [*flags, *files], len(files), corpus.folder("maskbench"))
    return Run(name, setup, dict(zip(files, results, strict=True)), flags)
