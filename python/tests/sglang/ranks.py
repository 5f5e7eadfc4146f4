"""Runs two tensor-parallel ranks, joined by SGLang's own group, and prints what each has decided."""

import functools
import json
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

from engine_cases import BUDGET, END_THINK, GOOD, LONG, SHORTEST, THINK
from harness import STOP, TICKET, encode
from managed import Engine
from sglang.srt.distributed import parallel_state
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import SpawnRanks, publish
from sglang.srt.server_args import ServerArgs


def run_rank(model, meeting, sidecar_pid, rank):
    if rank:
        os.environ["LOGITGATE_ADDRESS"] = f"unix://{meeting}/no-sidecar.sock"
    publish(ServerArgs(model_path="dummy", tp_size=2), role="scheduler", ranks=SpawnRanks(world_rank=rank))
    parallel_state.init_distributed_environment(2, rank, f"file://{meeting}/store", rank, "gloo", timeout=120)
    options = {"use_pynccl": False, "use_custom_allreduce": False, "use_message_queue_broadcaster": True}
    group = parallel_state.init_model_parallel_group([[0, 1]], rank, "gloo", group_name="tp", **options)
    engine = Engine(model, group=group, drafts=2, branches=2, reasoning_parser="qwen3")

    thinking = {"prompt": [THINK], "wish": [*encode("x" * 9), END_THINK, *encode(GOOD), STOP]}
    for _ in ("compiled", "cached"):
        engine.add({"json": TICKET}, **thinking)
        engine.add({"json": TICKET}, max_tokens=SHORTEST + 4, **thinking, **BUDGET)
        engine.add({"json": TICKET}, max_tokens=3, **BUDGET)
        engine.add({"regex": "("})
        engine.run()

    engine.add(LONG)
    engine.add(wish=[*encode("x" * 50), STOP])
    engine.run_until_all_have(5)
    if rank == 0:
        os.kill(sidecar_pid, signal.SIGKILL)
    engine.run()
    engine.add({"regex": "new"})
    engine.run()
    request_ids = sorted(engine.reasons, key=int)
    return [[engine.outputs[one], engine.statuses[one], engine.stop_reasons[one]] for one in request_ids]


def main():
    load_plugins()
    # Forked, since SGLang takes long to import. Neither rank can end without the other, so each gets a process.
    with tempfile.TemporaryDirectory() as meeting, multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.imap_unordered(
            functools.partial(run_rank, Path(sys.argv[1]), meeting, int(sys.argv[2])), range(2)
        )
        print(json.dumps([results.next(timeout=240) for _ in range(2)]))


if __name__ == "__main__":
    main()
