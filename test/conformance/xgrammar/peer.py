"""Answers questions about xgrammar, a line of JSON for a line of JSON, for the differential test in ../.

A question has a schema, its options, a text to judge and a number of random outputs to draw. Texts are in base64,
since xgrammar's outputs need not be UTF-8. The vocabulary is the 256 bytes, which keeps compiling cheap.
"""

import base64
import json
import os
import signal
import sys
from typing import Any

import numpy as np
from common.peers import BYTES
from common.peers.xgrammar import XGrammar
from numpy.typing import NDArray

STOP = BYTES.stop
SECONDS_PER_QUESTION = 30
MAX_OUTPUT_BYTES = 1500


def weights(closing: float) -> NDArray[np.float64]:
    """Returns how often a walk picks each byte: mostly plain text, and what ends a value more as `closing` grows."""
    table = np.full(STOP + 1, 0.002)
    table[0x21:0x7F] = 1
    table[list(b" \t\r\n")] = 0.02
    table[list(b"\\")] = 0.5
    table[list(b'",')] = 10, 3
    table[list(b'"]}')] *= closing
    table[STOP] = 10 * closing
    return table


def draw(peer: XGrammar, grammar: Any, random: np.random.Generator) -> bytes | None:
    """Returns a random output, or None if the walk met a dead end or found no end."""
    calls = peer.calls(peer.start(grammar))
    early, late = weights(1), weights(100)
    output = bytearray()
    while len(output) < MAX_OUTPUT_BYTES:
        calls.fill()
        allowed = np.unpackbits(peer.mask.view(np.uint8), bitorder="little")[: STOP + 1]
        shares = np.cumsum(allowed * (early if len(output) < 200 else late))
        if shares[-1] == 0:
            return None
        token = int(np.searchsorted(shares, random.random() * shares[-1], side="right"))
        if token == STOP:
            return bytes(output)
        if not calls.take(token):
            return None
        output.append(token)
    return None


def answer(peer: XGrammar, question: dict[str, Any]) -> dict[str, Any]:
    try:
        grammar = peer.compile_schema(question["schema"], not question["open"], question["any_order"])
    except (RuntimeError, ValueError) as error:
        return {"error": str(error)}
    accepted = peer.accepts(grammar, base64.b64decode(question["text"]))
    random = np.random.default_rng(question["seed"])
    outputs = [draw(peer, grammar, random) for _ in range(question["draws"])]
    return {"accepted": accepted, "outputs": [base64.b64encode(output).decode() for output in outputs if output]}


def serve() -> None:
    peer = XGrammar(BYTES)
    for line in sys.stdin:
        signal.alarm(SECONDS_PER_QUESTION)
        reply = answer(peer, json.loads(line))
        signal.alarm(0)
        print(json.dumps(reply), flush=True)


def main() -> None:
    # Some schemas crash xgrammar or take it minutes. A child serves, so that the next one spares the imports.
    while os.fork() != 0:
        _, status = os.wait()
        if not os.WIFSIGNALED(status):
            sys.exit(os.WEXITSTATUS(status))
        print(json.dumps({"error": signal.strsignal(os.WTERMSIG(status))}), flush=True)
    serve()


if __name__ == "__main__":
    main()
