"""Times a peer on MaskBench, in a process that can be ended when it takes too long."""

import gc
import json
import multiprocessing
import os
from collections.abc import Sequence
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter

from common import corpus, peers
from common.tokens import Llama
from tqdm import tqdm

from . import timing
from .results import Result, Run, Setup


def run(name: str, files: Sequence[str], limit_s: float) -> Run:
    """A schema that passes the time limit, or crashes the peer, costs it its process and its caches."""
    llama = Llama()
    child = PeerProcess(name, llama.vocabulary)
    setup, results = child.setup, {}
    try:
        for file in tqdm(files, desc=name, leave=False, disable=None):
            case = corpus.maskbench_case(file)
            tests = [timing.Test(llama.encode(instance.text), instance.valid) for instance in case.instances]
            results[file] = child.check(
                timing.Job("schema", json.dumps(case.schema, ensure_ascii=False), tests), limit_s
            )
            if results[file].outcome in ("timeout", "crash"):
                child.stop()
                child = PeerProcess(name, llama.vocabulary)
    finally:
        child.stop()
    return Run(name, setup, results)


class PeerProcess:
    def __init__(self, name: str, vocabulary: peers.Vocabulary) -> None:
        # The fork server imports PyTorch once, for all children, and keeps it out of this process.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, *peers.MODULES])
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(name, vocabulary, far_end), daemon=True)
        self._process.start()
        far_end.close()
        self.setup: Setup = self._pipe.recv()

    def check(self, job: timing.Job, limit_s: float) -> Result:
        self._pipe.send(job)
        try:
            return self._pipe.recv() if self._pipe.poll(limit_s) else Result("timeout")
        except EOFError:
            return Result("crash")

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def serve(name: str, vocabulary: peers.Vocabulary, parent: Connection) -> None:
    """Is the child's body. It sends the peer's Setup, and then a Result for each Job that it is sent."""
    gc.disable()
    make_peer = peers.load(name)
    before_mb, began = memory_mb("VmRSS"), perf_counter()
    peer: peers.Peer = make_peer(vocabulary)
    timing.finish_loading(peer)
    load_ms, peak_mb = (perf_counter() - began) * 1e3, memory_mb("VmHWM") - before_mb
    overhead_us = timing.measure_overhead(peer)

    # From here on, the peers print a warning for each keyword that they skip.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    parent.send(Setup(version(peer.package), load_ms, peak_mb, overhead_us))
    while True:
        parent.send(timing.check(peer, parent.recv(), vocabulary.stop, overhead_us))


def memory_mb(field: str) -> float:
    kibibytes = Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6
