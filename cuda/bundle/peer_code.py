"""Loads the peers' own files, which build.sh took from their wheels, without the packages around them.

Those need libraries that a host may lack. The few names that vLLM's files import from it are stood in for here.
"""

import importlib.util
import logging
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import triton
import triton.language
from timing import DEVICE, EMULATED

FOLDER = Path(__file__).with_name("peer-code")

# Triton's interpreter cannot run CUDA C, or a kernel whose blocks wait for each other.
XGRAMMAR_BACKENDS = ("triton",) if EMULATED else ("triton", "cuda")

_PLATFORM = SimpleNamespace(
    device_type=DEVICE,
    is_rocm=lambda: False,
    is_confidential_compute=lambda: False,
    # vLLM gives pinned memory a CUDA tensor's face. Triton takes it as it is, at the same address.
    get_accelerator_view_from_cpu_tensor=lambda pinned: pinned,
)
_VLLM_NAMES = {
    "logger": {"init_logger": lambda name: SimpleNamespace(warning_once=logging.getLogger(name).debug)},
    "model_executor.warmup.jit_warmup_triton_helper": {
        "DispatchSpec": None,
        "TritonWarmupTensor": None,
        "triton_kernel_dispatcher_with_warmup": lambda **_: lambda function: function,
    },
    "platforms": {"current_platform": _PLATFORM},
    "triton_utils": {"HAS_TRITON": True, "triton": triton, "tl": triton.language},
    "utils.math_utils": {"cdiv": triton.cdiv},
    "utils.platform_utils": {"is_pin_memory_available": lambda: not EMULATED, "is_uva_available": lambda: not EMULATED},
    "utils.torch_utils": {"TORCH_DTYPE_TO_ARRAY_TYPECODE": {}},
    "v1.conf_compute_utils": {"register_inplace_h2d_target": None},
    "v1.worker.gpu.input_batch": {"InputBatch": None},
}
sys.modules.update({f"vllm.{module}": SimpleNamespace(**names) for module, names in _VLLM_NAMES.items()})


def xgrammar_kernel(backend):
    """Returns a function of logits and a bitmask, both on the device."""
    name = f"apply_token_bitmask_inplace_{backend}"
    kernel = getattr(_load(f"xgrammar.kernels.{name}"), name)
    if EMULATED:
        properties = SimpleNamespace(multi_processor_count=2, gcnArchName="")
        return mock.patch.object(torch.cuda, "get_device_properties", lambda _: properties)(kernel)
    return kernel


def vllm_masking():
    """Returns the class with which vLLM's GPU worker applies xgrammar's bitmask."""
    _load("vllm.v1.worker.gpu.buffer_utils")
    return _load("vllm.v1.worker.gpu.structured_outputs").StructuredOutputsWorker


def vllm_top_k_top_p():
    return _load("vllm.v1.sample.ops.topk_topp_triton").apply_top_k_top_p_triton


def _load(name):
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, FOLDER / f"{name.replace('.', '/')}.py")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
