"""Runs an engine over a sample of the corpus."""

import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from tqdm import tqdm

from .corpus import Corpus, Vocabulary
from .results import Result, Run, Setup

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / "bin" / "logitgate"


def set_up_logitgate(corpus: Corpus) -> Setup:
    """Measures a whole process that gives one first mask. Call it early: a child's peak starts at its parent's."""
    commit = subprocess.run(["git", "describe", "--always"], cwd=ROOT, capture_output=True, text=True).stdout.strip()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as case:
        case.write('{"schema": {"type": "string"}, "tests": []}')
        case.flush()
        command = [str(BINARY), "check", "--tokenizer", str(corpus.model), "--json", "--timings", case.name]
        began = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        load_ms = (time.perf_counter() - began) * 1e3
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return Setup(commit, load_ms, usage.ru_maxrss * 1024 / 1e6)


def run_logitgate(name: str, setup: Setup, corpus: Corpus, files: Sequence[str], flags: Sequence[str]) -> Run:
    command = [str(BINARY), "check", "--tokenizer", str(corpus.model), "--json", "--timings", *flags, *files]
    # Read afterwards, so that this process takes no turns on the engine's core.
    with tempfile.TemporaryFile() as output:
        status = subprocess.run(command, cwd=corpus.schemas, stdout=output).returncode
        output.seek(0)
        results = {}
        for line in map(json.loads, output):
            first_mask_us = None if line["outcome"] == "refused" else line.get("first_mask_us") or None
            steps = np.array(line.get("step_us") or [], np.float32)
            results[Path(line["file"]).name] = Result(line["outcome"], first_mask_us, steps)
    if len(results) != len(files):
        raise SystemExit(f"logitgate check gave {len(results)} of {len(files)} results, and exit status {status}")
    return Run(name, setup, results)


def run_peer(name: str, corpus: Corpus, files: Sequence[str], limit_s: float) -> Run:
    """A schema that passes the time limit, or crashes the peer, costs it its process and its caches."""
    child = PeerProcess(name, corpus.vocabulary)
    run = Run(name, child.setup, {})
    try:
        for file in tqdm(files, desc=name, leave=False, disable=None):
            child.pipe.send(corpus.case(file))
            try:
                result = child.pipe.recv() if child.pipe.poll(limit_s) else Result("timeout")
            except EOFError:
                result = Result("crash")
            run.results[file] = result
            if result.outcome in ("timeout", "crash"):
                child.stop()
                child = PeerProcess(name, corpus.vocabulary)
    finally:
        child.stop()
    return run


class PeerProcess:
    def __init__(self, name: str, vocabulary: Vocabulary) -> None:
        # The fork server imports PyTorch once, for all children, and keeps it out of this process.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([f"{__package__}.worker"])
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(name, vocabulary, far_end), daemon=True)
        self.process.start()
        far_end.close()
        self.setup: Setup = self.pipe.recv()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def serve(name: str, vocabulary: Vocabulary, parent: Connection) -> None:
    from . import worker

    worker.serve(name, vocabulary, parent)
