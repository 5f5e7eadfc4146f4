"""The plugin for vLLM, which loads it by itself. `_hooks` lists every place at which it attaches."""

import logging

from .._engine.sidecar import log

# vLLM's logger has the handlers that print.
log.parent = logging.getLogger("vllm")
