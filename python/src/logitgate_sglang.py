"""SGLang's entry point.

SGLang only logs a plugin's exception, and then serves without it. So this module stands outside the package, imports it
when called, and turns any failure into an exit, which SGLang does not catch.
"""

import os
import traceback


def register() -> None:
    """Sends SGLang's constrained requests to the sidecar at $LOGITGATE_ADDRESS. Without that it does nothing."""
    if not os.environ.get("LOGITGATE_ADDRESS"):
        return
    try:
        from logitgate.sglang import _hooks

        _hooks.attach()
    except Exception as error:
        traceback.print_exc()
        raise SystemExit(f"SGLang cannot start with LOGITGATE_ADDRESS set: {error}") from error
