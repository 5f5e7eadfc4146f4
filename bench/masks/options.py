"""What the command lines of the mask and grammar benchmarks share."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
THREAD_VARIABLES = ("GOMAXPROCS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "GLRMASK_COMPILE_THREADS")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_binary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=Path, default=ROOT / "bin" / "logitgate", help="default: bin/logitgate")


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Keeps this process, and those that it starts, to one core and one thread."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with mock.patch.dict(os.environ, dict.fromkeys(THREAD_VARIABLES, "1")):
            yield
    finally:
        os.sched_setaffinity(0, cores)
