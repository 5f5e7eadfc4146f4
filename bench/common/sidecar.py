"""Starts a sidecar for a benchmark."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def cpu_sidecar(binary: str, tokenizer: str, *flags: str) -> Iterator[str]:
    """Yields the address of a new sidecar that samples on the CPU. A client waits for it to be ready."""
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix://{folder}/logitgate.sock"
        command = [binary, "serve", "--tokenizer", tokenizer, "--listen", address, "--device", "cpu", *flags]
        with subprocess.Popen(command) as process:
            try:
                yield address
            finally:
                process.terminate()
