"""Running programs, and waiting for them."""

import contextlib
import http.server
import os
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "chart"
BINARY = Path(os.environ.get("LOGITGATE_BINARY", ROOT / "build/logitgate"))

# Long enough for an API server on a busy machine.
PATIENCE_SECONDS = 180
# Below the ports that the kernel hands out, which any other socket could take before a program listens on them.
UNUSED_PORTS = iter(range(20_000 + os.getpid() % 100 * 100, 32_768))


class CommandError(Exception):
    pass


def run(*command, **options):
    """Returns what the command prints, or raises with its messages."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if done.returncode:
        raise CommandError(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, attempt):
    """Repeats the attempt until it passes, for as long as the process lives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except (OSError, CommandError):
            if process.poll() is not None:
                raise CommandError(f"{' '.join(process.args)} ended with {process.returncode}") from None
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def free_ports(count):
    """Returns ports for programs that have yet to start, each only once."""
    ports = []
    while len(ports) < count:
        port = next(UNUSED_PORTS)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
    return ports


def fetch(port, path, body=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body, {"Content-Type": "application/json"})
    with direct.open(request, timeout=PATIENCE_SECONDS) as response:
        return response.read().decode()


@contextlib.contextmanager
def serving(handler):
    """Yields the loopback port of an HTTP server."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def build_environment():
    """The caller's toolchains, with the checkout's cargo cache and none of its settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("LOGITGATE_", "PYTHONPATH"))}
    return kept | {"CARGO_TARGET_DIR": str(ROOT / "build/tokenizers")}
