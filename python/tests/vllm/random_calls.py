"""Random calls in each built-in format, drawn by a sidecar from a vocabulary of awkward words."""

import json
import re

import numpy as np
from harness import ROOT, Tokenizer

from logitgate import Sampling

FORMATS = {
    path.stem: json.loads(path.read_bytes()) for path in sorted(ROOT.glob("internal/spec/toolformat/formats/*.json"))
}

# What ends a string in each style. A walk would never spell it by chance.
STRING_ENDS = {
    "atem_xml": "</atem:parameter>",
    "cohere_xml": "</cofl:value>",
    "deepseek_v4_1_xml": "</｜DSML｜ parameter>",
    "deepseek_xml": "</｜DSML｜parameter>",
    "dots_xml": "</parameter>",
    "functiongemma": "<escape>",
    "gemma": '<|"|>',
    "glm_xml": "</arg_value>",
    "hy_v4_xml": "</arg_value:opensource>",
    "hy_xml": "</arg_value:opensource>",
    "ifm_xml": "</ifm|arg_value>",
    "json": '"',
    "kimi_k3_xml": "<|close|>",
    "mimo_xml": "</parameter>",
    "minicpm_xml": "</param>",
    "minimax_m3_xml": "]<]minimax[>[</",
    "minimax_xml": "</parameter>",
    "pythonic": '"',
    "qwen_none_xml": "</parameter>",
    "qwen_xml": "</parameter>",
    "step3_xml": "</steptml:parameter>",
}
# What a parser may strip, unescape or take for a value of another type.
AWKWARD_WORDS = [
    "null",
    "None",
    "true",
    "False",
    "12",
    "-1.5",
    "1e3",
    "[1]",
    "{}",
    "&amp;",
    "\\n",
    '\\"',
    "é",
    "東",
    "🙂",
    "]]>",
]
PARAMETER_OPENERS = [
    "<parameter=",
    '<parameter name="',
    "<function=",
    '<invoke name="',
    "<arg_key>",
    "</arg_key>",
    "<arg_value>",
    "<arg_key:opensource>",
    "<arg_value:opensource>",
    "<ifm|arg_key>",
    "<ifm|arg_value>",
]
MAX_STEPS = 2000


def markers(name):
    """Returns the texts in a format's file that a model has tokens for."""
    text = json.dumps(FORMATS[name], ensure_ascii=False)
    return sorted(set(re.findall(r'<[^<>{}"\\]+>|\[/?[A-Z_]+\]', text)))


def string_end(name):
    return STRING_ENDS[FORMATS[name]["call"].get("style", "json")]


def has_escapes(name):
    return FORMATS[name]["call"].get("style", "json") in ("json", "pythonic")


def markup(name):
    """Returns the words that may confuse a format's parser if they stand in a string."""
    return [*markers(name), string_end(name), *PARAMETER_OPENERS]


BYTES = [bytes([byte]) for byte in range(256)]
WORDS = sorted({*AWKWARD_WORDS, *(word for name in FORMATS for word in markup(name))})
PIECES = BYTES + [word.encode() for word in WORDS if len(word.encode()) > 1]
STOP = len(PIECES)


def write_tokenizer(folder):
    """Markers are ordinary tokens here, as if the model had spelled them out, so the masks alone keep them in place."""
    spelling = list(Tokenizer().get_vocab())[:256]
    vocab = {"".join(spelling[byte] for byte in piece): token for token, piece in enumerate(PIECES)}
    added = [{"id": STOP, "content": "<stop>", "special": True}]
    model = {"type": "BPE", "vocab": vocab, "merges": []}
    tokenizer = {"added_tokens": added, "decoder": {"type": "ByteLevel"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": STOP}))
    return folder


def logits_for(name, rows, liked_words):
    """Each row has tastes of its own, and all of them like to close what is open."""
    weights = np.full((rows, STOP + 1), 1e-9)
    weights[:, :256] = 0.002
    weights[:, ord(" ") : ord("~") + 1] = 0.1
    for word in [*liked_words, *" \n\t,"]:
        weights[:, PIECES.index(word.encode())] = 0.7
    weights *= np.exp(np.random.default_rng(0).uniform(-2.5, 2.5, weights.shape))
    for word, weight in {'"': 8, "'": 3, "}": 2, "]": 2, ")": 2, ",": 3, "<": 1, string_end(name): 15}.items():
        weights[:, PIECES.index(word.encode())] = weight
    weights[:, STOP] = 1
    return np.log(weights).astype(np.float32)


def draw(client, name, grammars, liked_words=AWKWARD_WORDS):
    """Returns an output of each grammar, all of which are in the named format, or None if it grew too long."""
    logits = logits_for(name, len(grammars), liked_words)
    written = [bytearray() for _ in grammars]
    rows = list(range(len(grammars)))
    with client.stream() as stream:
        sequences = [stream.start(grammar, sampling=Sampling(seed=row + 1)) for row, grammar in enumerate(grammars)]
        for _ in range(MAX_STEPS):
            step = stream.sample([sequences[row] for row in rows], logits[rows])
            assert not step.errors, [(bytes(written[rows[at]]), error) for at, error in step.errors.items()]
            going = [(row, token) for row, token in zip(rows, step.tokens.tolist(), strict=True) if token != STOP]
            for row, token in going:
                written[row] += PIECES[token]
            rows = [row for row, _ in going]
            if not rows:
                break
    return [None if row in rows else text.decode() for row, text in enumerate(written)]
