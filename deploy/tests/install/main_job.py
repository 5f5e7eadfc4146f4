"""Samples valid JSON through the sidecar at $LOGITGATE_ADDRESS.

The arguments are the folder of its made-up tokenizer, and a separate sidecar's shared folder as this process sees it.
"""

import json
import sys
from pathlib import Path

import numpy as np

import logitgate

SCHEMA = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "green"]}, "count": {"type": "integer", "minimum": 1, "maximum": 99}},
    "required": ["colour", "count"],
    "additionalProperties": False,
}

# Such an output is printable ASCII, whose tokens are named as they are spelled.
vocabulary = json.loads((Path(sys.argv[1]) / "tokenizer.json").read_text())["model"]["vocab"]
spellings = {token: name for name, token in vocabulary.items()}
shared_folder = sys.argv[2] if len(sys.argv) > 2 else None
random = np.random.default_rng(0)

with logitgate.Client(timeout=120, shared_folder=shared_folder) as client, client.stream(timeout=60) as stream:
    grammar = client.compile(SCHEMA, whitespace="compact")
    for _ in range(4):
        sequence, text = stream.start(grammar), ""
        while True:
            step = stream.sample([sequence], random.standard_normal((1, client.info.vocabulary_size), np.float32))
            step.raise_for_errors()
            if step.finished.all():
                break
            text += spellings[int(step.tokens[0])]
        value = json.loads(text)
        assert list(value) == ["colour", "count"], text
        assert value["colour"] in ("red", "green") and value["count"] in range(1, 100), text
        print(text)
