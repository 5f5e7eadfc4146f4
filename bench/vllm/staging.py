"""A worker that does the host's part of masking on a GPU, for a machine that has none."""

from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from gpus import EmulatedGpu
from vllm.v1.worker.gpu import structured_outputs
from workers import Runner, Workers

from logitgate._engine.cuda_table import CudaTable

# The host's work does not depend on the width of the logits, and the emulated kernels' does.
_WIDTH = 64


class _PinnedPool:
    """Does what vLLM's pool does: it copies to one of two buffers, from which the GPU's kernel reads."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.bytes_sent = 0
        self._buffers = [np.ones(shape, np.int32) for _ in range(2)]

    def copy_to_uva(self, values: Any) -> Any:
        self._buffers.reverse()
        view = self._buffers[0][: len(values)]
        view[:] = values
        self.bytes_sent += view.nbytes
        return SimpleNamespace(stride=lambda _: 1)


class _NoKernel:
    def __getitem__(self, grid: Any) -> Any:
        return lambda *args, **kwargs: None


class StagingWorker(Workers):
    """With xgrammar it runs vLLM's own staging, without the kernel's launch. With logitgate it launches too."""

    def __init__(self, config: Any, gpu: EmulatedGpu) -> None:
        stride = 1 + config.num_speculative_tokens
        positions, words = config.scheduler_config.max_num_seqs * stride, config.model_config.get_vocab_size() // 32
        self._helper = object.__new__(structured_outputs.StructuredOutputsWorker)
        self._helper.mask_stride = stride
        self._helper.logits_indices = _PinnedPool((positions,))
        self._helper.grammar_bitmask = _PinnedPool((positions, words))
        self._senders: list[Any] = [self._helper.logits_indices, self._helper.grammar_bitmask]
        structured_outputs._apply_grammar_bitmask_kernel = _NoKernel()

        self._gpu = gpu
        logits = gpu.upload(np.zeros((positions, _WIDTH), np.int16), "bfloat16")
        logits.stride = lambda *axis: _WIDTH if axis else (_WIDTH, 1)
        self._logits = logits
        self._bounds = gpu.upload(np.arange(config.scheduler_config.max_num_seqs + 1, dtype=np.int32) * stride, "int32")
        with mock.patch("logitgate.vllm._worker.open_table", self._open_table):
            super().__init__(config)

    @property
    def bytes_sent(self) -> int:
        return sum(sender.bytes_sent for sender in self._senders)

    def make_runners(self, config: Any) -> list[Runner]:
        runner = Runner(config)
        runner.structured_outputs_worker = self._helper
        return [runner]

    def stage(self, request_ids: list[str], grammar_output: Any) -> None:
        [runner] = self.runners
        runner.step = (None, SimpleNamespace(req_ids=request_ids, cu_num_logits=self._bounds), self._logits, None)
        runner.sample_tokens(grammar_output)

    def _open_table(self, device: Any, vocabulary_size: int, slots: int, positions: int) -> CudaTable:
        table = CudaTable(vocabulary_size, slots, positions, 0, self._gpu.current_stream)
        self._senders.append(table)
        return table
