"""vLLM's entry point.

vLLM only logs a plugin that fails to import, and then serves without it. So this module stands outside the package
and imports it when called, where a failure stops the engine.
"""

import os


def register() -> None:
    """Sends vLLM's constrained requests to the sidecar at $LOGITGATE_ADDRESS. Without that it does nothing."""
    if os.environ.get("LOGITGATE_ADDRESS"):
        from logitgate.vllm import _hooks

        _hooks.attach()
