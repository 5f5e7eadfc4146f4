"""A small vocabulary, and a real sidecar that serves it."""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]

# A token below 256 is that byte. The numbered words make a mask too large to send as a few changed words.
WORDS = ["true", "false", "null", '{"', '":', '","', '"}', "red", "green", *(f"w{n}" for n in range(3000))]
PIECES = [bytes([byte]) for byte in range(256)] + [word.encode() for word in WORDS]
STOP, PAD = len(PIECES), len(PIECES) + 1
SIZE = len(PIECES) + 2
WIDTH = SIZE + 71

TICKET = {
    "type": "object",
    "properties": {
        "colour": {"enum": ["red", "green"]},
        "count": {"type": "integer", "minimum": 1, "maximum": 99},
        "note": {"type": "string", "maxLength": 6},
    },
    "required": ["colour", "count", "note"],
    "additionalProperties": False,
}


class Tokenizer:
    def get_vocab(self):
        # Byte-level BPE spells the bytes that do not print with the code points from 256 up.
        plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
        moved = [byte for byte in range(256) if byte not in plain]
        spelling = {byte: chr(byte) for byte in plain} | {byte: chr(256 + n) for n, byte in enumerate(moved)}
        names = ["".join(spelling[byte] for byte in piece) for piece in PIECES] + ["<stop>", "<pad>"]
        return {name: token for token, name in enumerate(names)}


def write_tokenizer(folder):
    vocab = Tokenizer().get_vocab()
    added = [{"id": vocab.pop(name), "content": name, "special": True} for name in ("<stop>", "<pad>")]
    model = {"type": "BPE", "vocab": vocab, "merges": []}
    tokenizer = {"added_tokens": added, "decoder": {"type": "ByteLevel"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": STOP}))
    return folder


def encode(text):
    return list(text.encode())


def token(word):
    return PIECES.index(word.encode())


def decode(tokens):
    """Returns the text before the stop token, which must be there."""
    tokens = [int(token) for token in tokens]
    return b"".join(PIECES[token] for token in tokens[: tokens.index(STOP)]).decode()


def unpack(bitmask):
    return np.unpackbits(bitmask.view(np.uint8), axis=1, bitorder="little").astype(bool)


def allowed(masks):
    return [set(np.flatnonzero(row).tolist()) for row in unpack(masks.bitmask())]


def random_logits(rows, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, WIDTH), np.float32)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"127.0.0.1:{taken.getsockname()[1]}"


def wait_for_end(pid, *, kill=False):
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        if kill:
            os.kill(pid, signal.SIGKILL)
        assert select.select([handle], [], [], 120)[0], f"process {pid} is still running"
        os.close(handle)


def listener_of(path):
    """Returns the id of the process that listens on a Unix socket."""
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(path))
        return struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


class Sidecar:
    def __init__(self, binary, model=None, device="cpu", env=None, flags=()):
        # Not under pytest's folder, whose path may be too long for a socket.
        self._folder = tempfile.TemporaryDirectory()
        self.address = f"unix://{self._folder.name}/sidecar.sock"
        self._binary, self._device, self._env, self._flags = binary, device, env, flags
        self._start(model)

    def restart(self, model=None):
        self._stop()
        self._start(model)

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def _start(self, model):
        tokenizer = [] if model is None else ["--tokenizer", model]
        flags = [*tokenizer, "--listen", self.address, "--device", self._device, *self._flags]
        self._process = subprocess.Popen([self._binary, "serve", *flags], env=self._env)

    def _stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()
        self._folder.cleanup()
