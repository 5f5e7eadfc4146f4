"""Replays known outputs in Qwen3's tokens, and counts the forward passes that drafts would leave.

A pass accepts the drafts that the output has, and adds one token. The stop token counts. BFCL's calls have the first
accepted value of each argument, and their prompts have the tools and the question. The proposer's weights were chosen
on the first half of its tasks. A request whose grammar the sidecar has seen counts only in the rows that say so. The
prompts of MaskBench have no values, so those rows show what structure alone gives.

Each workload has a new sidecar. "Missplit" counts the passes that lost drafts only by how their text was split.
"""

import argparse
import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator

from common.sidecar import cpu_sidecar
from tools.styles import WRITERS, as_json

import logitgate

from . import cost, workloads
from .replay import Count, replay
from .workloads import Qwen, Request

TABLES = ["passes", "styles", "cost"]
HALVES = ["first half", "second half"]
STYLED_CALLS = 100
TIMED_REQUESTS = 128


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.qwen = Qwen()

    @contextlib.contextmanager
    def client(self) -> Iterator[logitgate.Client]:
        with (
            cpu_sidecar(self.options.sidecar, str(self.qwen.folder), "--log-level", "warn") as address,
            logitgate.Client(address) as client,
        ):
            yield client

    def replay(self, requests: Iterable[Request]) -> dict[bool, tuple[Count, Count]]:
        with self.client() as client:
            return replay(client, self.qwen, requests, self.options.drafts, self.options.least_chance)

    def passes(self) -> None:
        print_header()
        for name, calls in {"Hermes": workloads.hermes, "Qwen's XML": workloads.qwen_xml}.items():
            for half, half_name in enumerate(HALVES):
                print_row(f"BFCL in {name}, {half_name}", *self.replay(calls(self.qwen, half))[False])
        for name, write in {"on one line": as_json, "indented": indented}.items():
            counts = self.replay(workloads.documents(self.qwen, self.options.schemas, write))
            print_row(f"MaskBench {name}, new schema", *counts[False])
            print_row(f"MaskBench {name}, repeated schema", *counts[True])

    def styles(self) -> None:
        print_header()
        for style in WRITERS:
            requests = itertools.islice(workloads.styled(self.qwen, style, half=1), STYLED_CALLS)
            print_row(f"BFCL in {style}", *self.replay(requests)[False])

    def cost(self) -> None:
        print("\n| µs for a row, in the sidecar (and from Python) | Rows | Plain | Proposals add | With their masks |")
        print("|---|--:|--:|--:|--:|")
        timed = {
            "Hermes": workloads.hermes(self.qwen, half=1),
            "Qwen's XML": workloads.qwen_xml(self.qwen, half=1),
            "MaskBench": workloads.documents(self.qwen, self.options.schemas, as_json),
        }
        for name, all_requests in timed.items():
            requests = list(itertools.islice(all_requests, TIMED_REQUESTS))
            with self.client() as client:
                for rows in (1, 16):
                    plain, *others = cost.costs(client, requests, rows, self.options.drafts)
                    added = (f"{c.sidecar - plain.sidecar:.1f} ({c.python - plain.python:.1f})" for c in others)
                    print(f"| {name} | {rows} | {plain.sidecar:.1f} ({plain.python:.1f}) | {' | '.join(added)} |")


def indented(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def print_header() -> None:
    print("\n| Workload | Outputs | Tokens a pass | Accepted | Missplit | N-grams: tokens a pass | Accepted |")
    print("|---|--:|--:|--:|--:|--:|--:|")


def print_row(name: str, ours: Count, ngrams: Count) -> None:
    def figures(count: Count) -> str:
        return f"{count.tokens / count.passes:.2f} | {count.accepted / max(count.proposed, 1):.0%}"

    print(f"| {name} | {ours.outputs} | {figures(ours)} | {ours.missplit} | {figures(ngrams)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sidecar", required=True, help="the logitgate binary")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--drafts", type=int, default=8, help="the most in a pass")
    parser.add_argument("--least-chance", type=float, default=0.0, help="in place of the sidecar's own for one row")
    parser.add_argument("--schemas", type=int, default=150, help="of MaskBench")
    options = parser.parse_args()
    bench = Bench(options)
    for table in options.tables:
        getattr(bench, table)()


if __name__ == "__main__":
    main()
