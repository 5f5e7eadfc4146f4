"""Runs one fresh engine over a list of grammars."""

from pathlib import Path

from common import peers
from common.tokens import Llama
from masks import ours, timing
from masks.results import Result

from .workloads import CALL_END, TRIGGER, Grammar, call_begin

PEERS = ("llguidance", "xgrammar", "xgrammar-dynamic")


def job_of(grammar: Grammar, peer: peers.GeneralPeer, llama: Llama) -> timing.Job:
    """Puts a grammar as a peer takes it. This is not timed."""
    tests = [timing.Test(llama.encode(text), valid=True) for text in grammar.outputs]
    if grammar.kind != "tools":
        return timing.Job(grammar.kind, grammar.spec, tests)
    functions = (tool["function"] for tool in grammar.spec["tools"])
    calls = [(call_begin(function["name"]), function["parameters"]) for function in functions]
    return timing.Job("tags", peer.write_tags(peers.Tags(TRIGGER, calls, CALL_END)), tests)


def run_peer(name: str, llama: Llama, grammars: list[Grammar]) -> list[Result]:
    peer: peers.GeneralPeer = peers.load(name)(llama.vocabulary)
    timing.finish_loading(peer)
    overhead_us = timing.measure_overhead(peer)
    return [
        timing.check(peer, job_of(grammar, peer, llama), llama.vocabulary.stop, overhead_us) for grammar in grammars
    ]


def run_logitgate(binary: Path, grammars: list[Grammar]) -> list[Result]:
    cases = []
    for grammar in grammars:
        cases.append({grammar.kind: grammar.spec, "tests": [{"text": text, "valid": True} for text in grammar.outputs]})
    results = ours.check_cases(binary, cases)
    if any(result.outcome != "pass" for result in results):
        raise SystemExit(f"logitgate fails on {grammars[0].row}: {[result.outcome for result in results]}")
    return results
