"""Times a worker's whole masking path: the resident table, beside xgrammar's bitmask with its staging, copy and kernel.

Each path starts from what its scheduler sends, in host memory, and must give the same logits before it is timed.
Host is the time until the call returns, Call until the GPU is done too, and Kernels the GPU's time alone.
"""

import functools
import itertools
import time
from types import SimpleNamespace

import numpy as np
import peer_code
import timing
import torch
from timing import BATCHES, DEVICE, EMULATED, SHAPES, SHARES, VOCABULARY, gpu, random_bitmask, random_logits, report

from logitgate._engine.cuda_table import CudaTable
from logitgate._engine.device_check import open_cuda_table
from logitgate._engine.plan import Plan
from logitgate._engine.replica import Replica
from logitgate._engine.table import MEASURED
from logitgate.v1 import logitgate_pb2 as pb

SLOTS, POSITIONS = 2048, 1024
WORDS = VOCABULARY // 32
PATCHED_WORDS = 16


class Batch:
    """One position for each request. The mask of request r is in slot r."""

    def __init__(self, size, share):
        self.size = size
        self.request_ids = [f"request-{number}" for number in range(size)]
        self.bounds = torch.arange(size + 1, dtype=torch.int32, device=DEVICE)
        self.bitmask = random_bitmask(size, share).cpu().numpy()
        self.rows = np.array([(row, 0, row, 0) for row in range(size)], np.int32)

    def whole_masks(self):
        return pb.SlotUpdates(dense_slots=range(self.size), dense_words=self.bitmask.tobytes())

    def patched_masks(self):
        """One row in eight, and at least one, has a new mask that differs in a few words from a known one."""
        sources = np.arange(0, self.size, 8)
        slots = sources + POSITIONS
        offsets = slots[:, None] * WORDS + np.arange(PATCHED_WORDS)
        return pb.SlotUpdates(
            copy_slots=slots.tolist(),
            copy_sources=sources.tolist(),
            patch_offsets=offsets.astype("<u4").tobytes(),
            patch_words=self.bitmask[sources, :PATCHED_WORDS].tobytes(),
        )


def resident_path(table, new_masks, batch):
    table.update(batch.whole_masks())
    updates = [new_masks(batch)] if new_masks else []
    replica, epochs = Replica(table), itertools.count(1)
    request_ids = list(batch.request_ids)

    def apply(logits):
        plan = Plan(batch.request_ids, batch.rows, None, next(epochs), 0, updates, 0)
        replica.follow(plan)
        replica.mask(plan, request_ids, logits, batch.bounds)

    return apply


def vllm_path(batch):
    """vLLM stages the bitmask in pinned memory, and its kernel reads it from there."""
    worker = peer_code.vllm_masking()(VOCABULARY, 1)
    inputs = SimpleNamespace(req_ids=batch.request_ids, cu_num_logits=batch.bounds)
    return lambda logits: worker.apply_grammar_bitmask(logits, inputs, batch.request_ids, batch.bitmask)


def xgrammar_path(backend, batch):
    kernel = peer_code.xgrammar_kernel(backend)
    pinned = torch.empty(batch.bitmask.shape, dtype=torch.int32, pin_memory=not EMULATED)
    staged = pinned.numpy()

    def apply(logits):
        staged[:] = batch.bitmask
        kernel(logits, pinned.to(DEVICE, non_blocking=True))

    return apply


def proved(path, batch):
    """Returns the path's function for the batch, if it masks as the bitmask says."""
    apply, logits = path(batch), random_logits(batch.size)
    blocked = np.unpackbits(batch.bitmask.view(np.uint8), axis=1, bitorder="little") == 0
    expected = logits.masked_fill(torch.from_numpy(blocked).to(DEVICE), -torch.inf)
    apply(logits)
    gpu.synchronize()
    if not torch.equal(logits, expected):
        raise AssertionError("the masked logits are wrong")
    return apply


def time_masking(table):
    ours = {
        "resident": functools.partial(resident_path, table, None),
        "resident-some-new": functools.partial(resident_path, table, Batch.patched_masks),
        "resident-all-new": functools.partial(resident_path, table, Batch.whole_masks),
    }
    peers = {f"xgrammar-{name}": functools.partial(xgrammar_path, name) for name in peer_code.XGRAMMAR_BACKENDS}
    paths = ours | {"xgrammar-vllm": vllm_path} | peers
    for size, allowed in itertools.product(BATCHES, SHARES):
        batch, logits, case = Batch(size, SHARES[allowed]), random_logits(size), f"{allowed}/batch={size}"
        built = timing.working({name: functools.partial(proved, path, batch) for name, path in paths.items()})
        paths = {name: paths[name] for name in built}
        whole = {}
        for name, apply in built.items():
            call = functools.partial(apply, logits)
            host, whole[name] = timing.time_call(call)
            report(f"Host/path/{case}/{name}", host)
            report(f"Call/path/{case}/{name}", whole[name])
            # Twenty steps of new masks overfill the ring, and the GPU would then wait for the host.
            if name != "resident-all-new":
                report(f"Kernels/path/{case}/{name}", timing.time_kernels(call))
        if best := min((name for name in whole if name not in ours), key=whole.get, default=None):
            shares = ", ".join(f"{name} {whole[name] / whole[best]:.2f}" for name in ours if name in whole)
            print(f"RATIO {case}, to {best}: {shares}")


def measure(table, logits, batch, probes):
    if (table.measure(logits, batch.bounds, probes)()["status"] != MEASURED).any():
        raise AssertionError("a row was not measured")


def time_receipts(table):
    """What receipts add when every row asks for one, until the results are in host memory."""
    for size, allowed, shape, rank in itertools.product(BATCHES, SHARES, SHAPES, (0, 1)):
        batch, logits = Batch(size, SHARES[allowed]), random_logits(size, shape)
        table.update(batch.whole_masks())
        probes = np.array([(row, 0, row, (row + 1) % size, rank) for row in range(size)], np.int32)
        _, whole = timing.time_call(functools.partial(measure, table, logits, batch, probes))
        report(f"Call/{'ranked-receipts' if rank else 'receipts'}/{shape}/{allowed}/batch={size}", whole)


def main():
    random_logits(1)
    start = time.perf_counter()
    if EMULATED:
        table = CudaTable(VOCABULARY, SLOTS, POSITIONS, 0, gpu.current_stream)
    else:
        table = open_cuda_table(VOCABULARY, SLOTS, POSITIONS, 0)
    print(f"The table opened in {time.perf_counter() - start:.2f} s")
    time_receipts(table)
    time_masking(table)


if __name__ == "__main__":
    timing.run(main)
