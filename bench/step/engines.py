"""The three engines behind one face: `compile` and `start` are set-up, and `step` is what the benchmark times.

A step gives each row its last token, or None if the row is new, and ends with every row's dense mask in `bitmask`.
"""

import contextlib
import functools
import subprocess
import tempfile
from importlib.metadata import version

import llguidance
import llguidance.numpy
import torch
import xgrammar

import logitgate


class Logitgate:
    name = "logitgate"
    refusal = logitgate.CompileError

    def __init__(self, client, stream):
        # The reading that llguidance has.
        self.compile = functools.partial(client.compile, order="declared", closed_objects=False)
        self.start, self.release = stream.start, stream.release
        self.inside = []
        self._stream = stream

    def step(self, rows, tokens, bitmask):
        masks = self._stream.masks(rows, tokens=[() if token is None else (token,) for token in tokens])
        masks.bitmask(bitmask)
        self.inside.append(masks.sidecar_seconds)


@contextlib.contextmanager
def fresh_sidecar(binary, model, *flags):
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix://{folder}/logitgate.sock"
        command = [binary, "serve", "--tokenizer", model, "--listen", address, "--device", "cpu"]
        command += ["--log-level", "warn", *flags]
        with subprocess.Popen(command) as process:
            try:
                with logitgate.Client(address) as client, client.stream() as stream:
                    yield Logitgate(client, stream)
            finally:
                process.terminate()


class Peer:
    refusal = RuntimeError

    def __init__(self, library, threads):
        self.name = f"{library} {version(library)}, {threads} thread{'s' * (threads > 1)}"
        self.threads = threads

    def release(self, row):
        """Matchers are freed with their last reference."""


class Llguidance(Peer):
    def __init__(self, model, tokenizer, threads):
        super().__init__("llguidance", threads)
        self._tokenizer = llguidance.LLTokenizer(str(model / "tokenizer.json"), eos_token=tokenizer.eos_token_id)
        self._executor = llguidance.LLExecutor(threads) if threads > 1 else None

    def compile(self, schema):
        return llguidance.LLMatcher.grammar_from_json_schema(schema)

    def start(self, grammar):
        matcher = llguidance.LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def step(self, rows, tokens, bitmask):
        if self._executor:
            moves = [(row, token) for row, token in zip(rows, tokens, strict=True) if token is not None]
            if moves:
                llguidance.numpy.consume_token_par(self._executor, moves)
            llguidance.numpy.fill_next_token_bitmask_par(self._executor, [(r, i) for i, r in enumerate(rows)], bitmask)
            return
        for index, (row, token) in enumerate(zip(rows, tokens, strict=True)):
            if token is not None:
                row.consume_token(token)
            llguidance.numpy.fill_next_token_bitmask(row, bitmask, index)


class Xgrammar(Peer):
    def __init__(self, compiler, threads):
        super().__init__("xgrammar", threads)
        self.compile = compiler.compile_json_schema
        self.start = xgrammar.GrammarMatcher
        self._batch = xgrammar.BatchGrammarMatcher(max_threads=threads)

    def step(self, rows, tokens, bitmask):
        moving = [row for row, token in zip(rows, tokens, strict=True) if token is not None]
        self._batch.batch_accept_token(moving, [token for token in tokens if token is not None])
        self._batch.batch_fill_next_token_bitmask(rows, torch.from_numpy(bitmask))


def xgrammar_compiler(tokenizer, threads):
    """Returns a compiler whose cache keeps each schema, which is slow to compile, for all the runs."""
    return xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer), max_threads=threads)
