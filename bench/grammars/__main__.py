"""Times regexes, a SQL grammar and 100 tools beside other engines, and prints Markdown."""

import argparse
import gc
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from masks.__main__ import THREAD_VARIABLES, positive
from masks.corpus import Corpus
from masks.report import figure, table
from masks.results import Result
from tokenizers import Tokenizer

from .engines import PEERS, run_logitgate, run_peer
from .workloads import workloads

ENGINES = ("logitgate", *PEERS)
METHOD = """\
All engines run on one core and are given the same Llama 3.1 tokens. The regexes, each SQL grammar and the tools
each get a fresh engine that has met only a plain string schema. A set of tools with one changed comes right after the
set that it differs from. Steps are pooled over all rounds (here {rounds}). *First mask* is the median time from the
grammar's text to the first dense mask. Python's overhead is subtracted from the peers' times. An engine that rejects
a valid output gets no figures.

The tools are BFCL's, in the Hermes format, with closed objects and keys in declared order. Half of the outputs have a
sentence before the call. The peers get the tools as their own triggered tags, written before the clock starts.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/grammars/run", description=__doc__)
    add = parser.add_argument
    add("--corpora", type=Path, default=os.environ.get("LOGITGATE_CORPORA"), help="default: $LOGITGATE_CORPORA")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--rounds", type=positive, metavar="N", default=2, help="fresh starts of each engine; default: 2")
    arguments = parser.parse_args()
    if arguments.corpora is None or not (arguments.corpora / "tasks" / "bfcl").is_dir():
        parser.error("LOGITGATE_CORPORA must name a folder with tasks/bfcl/ and tokenizers/")
    return arguments


def cells(results: list[Result]) -> list[str]:
    """Returns one engine's figures. If it failed, they would be of other steps than the others', so there are none."""
    if failures := sorted({result.outcome for result in results} - {"pass"}):
        return [", ".join(failures), "", "", ""]
    steps = np.concatenate([result.step_us for result in results])
    first_mask = np.median(np.array([result.first_mask_us for result in results]))
    return [f"{steps.size:,}", *map(figure, (steps.mean(dtype=np.float64), np.percentile(steps, 99), first_mask))]


def main() -> None:
    arguments = parse_arguments()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    gc.disable()
    corpus = Corpus(arguments.corpora)
    tokenizer = Tokenizer.from_file(str(corpus.vocabulary.path))

    rows: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for grammars in workloads(arguments.corpora):
        print(f"Timing {grammars[0].row}", file=sys.stderr)
        for engine in list(arguments.engines) * arguments.rounds:
            gc.collect()
            if engine in PEERS:
                results = run_peer(engine, corpus, tokenizer, grammars)
            else:
                results = run_logitgate(corpus, grammars)
            for grammar, result in zip(grammars, results, strict=True):
                rows[grammar.row][engine].append(result)

    print("## Grammars and tools", METHOD.format(rounds=arguments.rounds), sep="\n\n")
    header = ["Engine", "Steps", "Mean step", "p99 step", "First mask"]
    for row, engines in rows.items():
        print(table(f"{row}: µs", header, ([engine, *cells(results)] for engine, results in engines.items())))


if __name__ == "__main__":
    main()
