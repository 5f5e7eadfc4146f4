"""Times regexes, programming languages and 100 tools beside other engines, and prints Markdown."""

import argparse
import gc
import sys
from collections import defaultdict

from common.tokens import Llama
from masks.options import add_binary, one_core, positive
from masks.report import figure, table
from masks.results import Result, Times

from .engines import PEERS, run_logitgate, run_peer
from .workloads import workloads

COLUMNS = ("Steps", "First visits", "Mean first visit", "Mean step", "p99 step", "First mask")
ENGINES = ("logitgate", *PEERS)
METHOD = """\
All engines run on one core and are given the same Llama 3.1 tokens. The regexes, each grammar and the tools
each get a fresh engine that has met only a plain string schema. A set of tools with one changed comes right after the
set that it differs from. Steps are pooled over all rounds (here {rounds}). *First mask* is the median time from the
grammar's text to the first dense mask. A *first visit* is a step after tokens that no earlier output of its grammar
began with. Python's overhead is subtracted from the peers' times. An engine that rejects a valid output has no figures.

SynCode's grammars are given to all engines without priorities, which llguidance refuses, and with lazy repeats written
out. Each program is read once, so nearly every step is a first visit. llguidance's limit on the items of one step is
raised for Lark, since Go passes it.

The tools are BFCL's, in the Hermes format, with closed objects and keys in declared order. Half of the outputs have a
sentence before the call. The peers get the tools as their own triggered tags, written before the clock starts.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/grammars/run", description=__doc__)
    add = parser.add_argument
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--rounds", type=positive, metavar="N", default=2, help="fresh starts of each engine; default: 2")
    add("--only", default="", metavar="TEXT", help="time only the workloads whose title has this text")
    add_binary(parser)
    return parser.parse_args()


def cells(results: list[Result]) -> list[str]:
    """Returns one engine's figures. If it failed, they would be of other steps than the others', so there are none."""
    if failures := sorted({result.outcome for result in results} - {"pass"}):
        return [", ".join(failures), *[""] * (len(COLUMNS) - 1)]
    times = Times.of(results)
    figures = (times.first_visits.mean, times.steps.mean, times.steps.p99, times.first_masks.p50)
    return [f"{times.steps.size:,}", f"{times.first_visit_share:.0%}", *map(figure, figures)]


def measure(arguments: argparse.Namespace) -> dict[str, dict[str, list[Result]]]:
    """Returns the results of all rounds, by workload and engine."""
    llama = Llama()
    rows: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for grammars in workloads():
        if arguments.only not in grammars[0].row:
            continue
        print(f"Timing {grammars[0].row}", file=sys.stderr)
        for engine in list(arguments.engines) * arguments.rounds:
            gc.collect()
            results = (
                run_peer(engine, llama, grammars) if engine in PEERS else run_logitgate(arguments.binary, grammars)
            )
            for grammar, result in zip(grammars, results, strict=True):
                rows[grammar.row][engine].append(result)
    return rows


def main() -> None:
    arguments = parse_arguments()
    gc.disable()
    with one_core():
        rows = measure(arguments)
    print("## Grammars and tools", METHOD.format(rounds=arguments.rounds), sep="\n\n")
    for row, engines in rows.items():
        lines = ([engine, *cells(results)] for engine, results in engines.items())
        print(table(f"{row}: µs", ["Engine", *COLUMNS], lines))


if __name__ == "__main__":
    main()
