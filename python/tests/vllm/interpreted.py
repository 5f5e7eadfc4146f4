"""Runs the newest vLLM's engine and GPU model runner on a CPU, with their Triton kernels interpreted.

`python interpreted.py MODEL OUT` writes the passes and tokens of a few greedy requests to the file OUT. It changes
vLLM's platform for good, so it needs a process of its own. No CUDA graph, stream or compiled operator runs.
"""

import json
import os
import sys
from pathlib import Path

from harness import TICKET, encode

ENVIRONMENT = {
    "TRITON_INTERPRET": "1",
    "CUDA_VISIBLE_DEVICES": "",  # vLLM then keeps Triton, though it has no driver
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_TARGET_DEVICE": "cpu",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
REQUESTS = [
    ("hi", {"json": TICKET, "disable_any_whitespace": True}, 60),
    ("a-then-abab", {"regex": "[ab]-then-[ab]{4}-and-so-on"}, 60),
    ("x", None, 4),
]


def stand_in_for_the_cpu_build():
    """The CPU platform shares the GPU's runner. This replaces the operators that only the CPU's wheel has."""
    import torch
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    check = CpuPlatform.check_and_update_config

    def keep_async_scheduling(config):
        asynchronous = config.scheduler_config.async_scheduling
        check(config)
        config.scheduler_config.async_scheduling = asynchronous

    attention = "vllm.v1.attention.backends.triton_attn.TritonAttentionBackend"
    CpuPlatform.check_and_update_config = staticmethod(keep_async_scheduling)
    CpuPlatform.get_attn_backend_cls = staticmethod(lambda *_, **__: attention)
    CpuPlatform.import_kernels = staticmethod(lambda: None)
    vllm.platforms._current_platform = CpuPlatform()
    torch.ops._C.init_cpu_memory_env = lambda _: None
    torch.cuda.get_device_capability = lambda *_: (9, 0)

    from vllm.model_executor.layers import utils

    def use_plain_linear(layer, *_, **__):
        layer.cpu_linear = torch.nn.functional.linear

    utils.dispatch_cpu_unquantized_gemm = use_plain_linear


def main(model, out):
    os.environ.update(ENVIRONMENT)
    stand_in_for_the_cpu_build()
    from vllm import LLM, SamplingParams
    from vllm.sampling_params import StructuredOutputsParams

    llm = LLM(
        model,
        enforce_eager=True,
        dtype="float32",
        max_model_len=128,
        max_num_seqs=4,
        block_size=32,
        kv_cache_memory_bytes=1 << 20,
        compilation_config={"custom_ops": ["none"]},
    )
    prompts = [{"prompt_token_ids": encode(prompt)} for prompt, _, _ in REQUESTS]
    params = [
        SamplingParams(temperature=0, max_tokens=limit, structured_outputs=spec and StructuredOutputsParams(**spec))
        for _, spec, limit in REQUESTS
    ]
    tokens = [list(output.outputs[0].token_ids) for output in llm.generate(prompts, params)]
    core = llm.llm_engine.engine_core.engine_core
    result = {"tokens": tokens, "passes": core.num_executed_steps, "asynchronous": core.async_scheduling}
    Path(out).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
