"""Runs one fresh engine over a list of grammars."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial

import llguidance
import numpy as np
import xgrammar
from masks import peers, worker
from masks.corpus import Case, Corpus, Test
from masks.results import Result
from masks.runners import BINARY
from tokenizers import Tokenizer

from .workloads import CALL_END, TRIGGER, Grammar, call_begin


def tags(grammar: Grammar) -> list[tuple[str, dict[str, object]]]:
    """Returns the opening text and the schema of each tool's call."""
    functions = (tool["function"] for tool in grammar.spec["tools"])
    return [(call_begin(function["name"]), function["parameters"]) for function in functions]


class LLGuidance(peers.LLGuidance):
    kind = "json_schema"

    def prepare(self, grammar: Grammar) -> str:
        """Returns the text for the next compile. This is not timed."""
        if grammar.kind != "tools":
            self.kind = grammar.kind
            return grammar.spec
        self.kind = "llguidance"
        calls = [
            llguidance.StructTag(trigger=TRIGGER, begin=begin, grammar=schema, end=CALL_END)
            for begin, schema in tags(grammar)
        ]
        return llguidance.StructTag.to_grammar(calls, assume_special=False)

    def compile(self, schema: str) -> Callable[[], peers.Matcher]:
        matcher = llguidance.LLMatcher(self.tokenizer, llguidance.grammar_from(self.kind, schema), log_level=0)
        fill = partial(matcher.unsafe_compute_mask_ptr, self.mask.ctypes.data, self.mask.nbytes)

        def start() -> peers.Matcher:
            if not matcher.reset():
                raise ValueError(matcher.get_error())
            return peers.Matcher(fill, matcher.consume_token)

        return start


class XGrammar(peers.XGrammar):
    kind = "json_schema"

    def prepare(self, grammar: Grammar) -> str:
        """Returns the text for the next compile. This is not timed."""
        self.kind = grammar.kind
        if grammar.kind != "tools":
            return grammar.spec
        calls = [
            {"type": "tag", "begin": begin, "content": {"type": "json_schema", "json_schema": schema}, "end": CALL_END}
            for begin, schema in tags(grammar)
        ]
        triggered = {"type": "triggered_tags", "triggers": [TRIGGER], "tags": calls}
        return json.dumps({"type": "structural_tag", "format": triggered})

    def compile(self, schema: str) -> Callable[[], peers.Matcher]:
        grammar = {
            "json_schema": self.compiler.compile_json_schema,
            "regex": self.compiler.compile_regex,
            "gbnf": self.compiler.compile_grammar,
            "lark": lambda text: self.compiler.compile_grammar(xgrammar.Grammar.from_lark(text)),
            "tools": self.compiler.compile_structural_tag,
        }[self.kind](schema)

        def start() -> peers.Matcher:
            matcher = xgrammar.GrammarMatcher(grammar)
            return peers.Matcher(partial(matcher.fill_next_token_bitmask, self.mask), matcher.accept_token)

        return start


PEERS = {"llguidance": LLGuidance, "xgrammar": XGrammar, "xgrammar-dynamic": partial(XGrammar, dynamic=True)}


def run_peer(name: str, corpus: Corpus, tokenizer: Tokenizer, grammars: list[Grammar]) -> list[Result]:
    vocabulary = corpus.vocabulary
    mask = np.zeros((len(vocabulary.tokens) + 31) // 32, np.int32)
    peer = PEERS[name](vocabulary, mask)
    peer.compile(worker.FIRST_SCHEMA)().fill()
    overhead_us = worker.measure_overhead(peer)
    results = []
    for grammar in grammars:
        tests = [Test(tokenizer.encode(text, add_special_tokens=False).ids, True) for text in grammar.outputs]
        results.append(worker.check(peer, mask.data, Case(peer.prepare(grammar), tests), vocabulary.stop, overhead_us))
    return results


def run_logitgate(corpus: Corpus, grammars: list[Grammar]) -> list[Result]:
    cases = [{"schema": json.loads(worker.FIRST_SCHEMA), "tests": []}]
    cases += [{g.kind: g.spec, "tests": [{"text": text, "valid": True} for text in g.outputs]} for g in grammars]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file, tempfile.TemporaryFile() as output:
        json.dump(cases, file)
        file.flush()
        command = [str(BINARY), "check", "--tokenizer", str(corpus.model), "--json", "--timings", file.name]
        status = subprocess.run(command, stdout=output).returncode
        output.seek(0)
        lines = [json.loads(line) for line in output]
    if status:
        raise SystemExit(f"logitgate check failed: {[line['detail'] for line in lines if line['outcome'] != 'pass']}")
    return [Result(line["outcome"], line["first_mask_us"], np.array(line["step_us"], np.float32)) for line in lines[1:]]
