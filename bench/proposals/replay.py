"""Counts the forward passes that known outputs take, if the model accepts just the drafts that they have."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import logitgate

from .workloads import Qwen, Request

# Returns the drafts that follow an output's first tokens, given how many of those it has had before.
Proposer = Callable[[int, int], list[int]]


@dataclass
class Count:
    outputs: int = 0
    tokens: int = 0
    passes: int = 0
    proposed: int = 0
    accepted: int = 0
    missplit: int = 0  # proposals that had the output's text, and were rejected for how it was split

    def add(self, qwen: Qwen, output: list[int], propose: Proposer) -> None:
        self.outputs += 1
        self.tokens += len(output)
        known = written = 0
        while written < len(output):
            drafts = propose(written, known)
            accepted = 0
            while accepted < len(drafts) and written + accepted < len(output) - 1:
                if drafts[accepted] != output[written + accepted]:
                    break
                accepted += 1
            self.passes += 1
            self.proposed += len(drafts)
            self.accepted += accepted
            known = written
            written += accepted + 1  # the pass gives one token of its own
            if accepted < len(drafts):
                self.missplit += _is_missplit(qwen, drafts[accepted:], output[written - 1 :])


def _is_missplit(qwen: Qwen, drafts: list[int], output: list[int]) -> bool:
    """Whether drafts have the text of an output's next two tokens, and so know where the first of them ends."""
    return len(output) > 1 and qwen.decode(drafts).startswith(qwen.decode(output[:2]))


def ngrams(request: Request, drafts: int) -> Proposer:
    """Looks up the last four tokens in the prompt and the output, or fewer, and proposes what last followed them."""

    def propose(written: int, _: int) -> list[int]:
        tokens = request.prompt + request.output[:written]
        ends = [end for end in range(len(tokens) - 1, 0, -1) if tokens[end - 1] == tokens[-1]]
        for length in (4, 3, 2, 1):
            for end in ends:
                if tokens[max(end - length, 0) : end] == tokens[-length:]:
                    return tokens[end : end + drafts]
        return []

    return propose


def sidecar(stream: logitgate.Stream, row: int, request: Request, drafts: int, least_chance: float) -> Proposer:
    def propose(written: int, known: int) -> list[int]:
        step = stream.masks([row], tokens=[request.output[known:written]], propose=drafts, least_chance=least_chance)
        step.raise_for_errors()
        return step.proposals.get(0, [])

    return propose


def valid(client: logitgate.Client, requests: Iterable[Request]) -> list[tuple[logitgate.Grammar, Request]]:
    """Returns the requests whose outputs the sidecar allows, with their grammars. It learns nothing from that."""
    kept = []
    with client.stream() as stream:
        for request in requests:
            try:
                grammar = client.compile(request.spec, closed_objects=not isinstance(request.spec, str))
            except logitgate.CompileError:
                continue
            row = stream.start(grammar, prompt=request.prompt)
            if stream.masks([row], tokens=[request.output]).finished[0]:
                kept.append((grammar, request))
            stream.release(row)
    return kept


def replay(
    client: logitgate.Client, qwen: Qwen, requests: Iterable[Request], drafts: int, least_chance: float
) -> dict[bool, tuple[Count, Count]]:
    """Returns the counts of the sidecar and of n-grams, by whether a request's grammar has had an earlier one."""
    counts = {False: (Count(), Count()), True: (Count(), Count())}
    seen: set[str] = set()
    with client.stream() as stream:
        for grammar, request in valid(client, requests):
            ours, theirs = counts[grammar.id in seen]
            seen.add(grammar.id)
            row = stream.start(grammar, prompt=request.prompt)
            ours.add(qwen, request.output, sidecar(stream, row, request, drafts, least_chance))
            theirs.add(qwen, request.output, ngrams(request, drafts))
            stream.release(row)
    return counts
