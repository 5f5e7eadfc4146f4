"""The release of vLLM that is installed, whose functions the plugin replaces."""

import vllm

from .._engine.patch import Release

VLLM = Release("vLLM", vllm, tested=("0.31", "0.32", "0.33", "0.35", "0.36"))
replace = VLLM.replace
unsupported = VLLM.unsupported
