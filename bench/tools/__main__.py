"""Times calls of GitHub's MCP tools in every style beside other engines, and prints Markdown."""

import argparse
import gc
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import peers
from common.tokens import Llama
from masks import ours, timing
from masks.options import add_binary, one_core, positive
from masks.report import figure, table
from masks.results import Result

from . import workload
from .styles import WRITERS

PEERS = ("llguidance", "xgrammar", "xgrammar-dynamic")
ENGINES = ("logitgate", *PEERS)
COLUMNS = ("Style", "Engine", "Steps", "First use", "First visit", "Warm", "First mask, ms")
METHOD = """\
All engines run on one core and are given the same Llama 3.1 tokens, in which markup is ordinary text. Each style gets a
fresh engine that has met only a plain string schema, and then all {tools} tools as triggered tags. A peer is left out
of the styles that it lacks. The outputs call every third tool, half of them after a sentence.

*First use* is the mean step of the first pass over the outputs, and *warm* that of a second pass. *First visit* is the
mean of the steps after tokens that no earlier output began with. *First mask* runs from the tags' text to the first
dense mask. Each time is the least of {rounds} rounds. Python's overhead is subtracted from the peers' times.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/tools/run", description=__doc__)
    add = parser.add_argument
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES[:3], help="default: all but xgrammar-dynamic")
    add("--styles", nargs="+", choices=WRITERS, default=WRITERS, help="default: all")
    add("--rounds", type=positive, metavar="N", default=1, help="fresh starts of each engine; default: 1")
    add_binary(parser)
    return parser.parse_args()


def run_logitgate(binary: Path, tags: peers.Tags, texts: list[str]) -> Result:
    tests = [{"text": text, "valid": True} for text in texts]
    [result] = ours.check_cases(binary, [{"structural_tag": json.loads(tags.structural_tag()), "tests": tests}])
    return result


def run_peer(name: str, llama: Llama, tags: peers.Tags, texts: list[str]) -> Result:
    peer: peers.GeneralPeer = peers.load(name)(llama.vocabulary)
    timing.finish_loading(peer)
    tests = [timing.Test(llama.encode(text), valid=True) for text in texts]
    job = timing.Job("tags", peer.write_tags(tags), tests)
    return timing.check(peer, job, llama.vocabulary.stop, timing.measure_overhead(peer))


def cells(rounds: list[Result]) -> list[str]:
    """Returns one engine's figures. If it failed, they would be of other steps than the others', so there are none."""
    if failures := sorted({result.outcome for result in rounds} - {"pass"}):
        return [", ".join(failures), *[""] * 4]
    steps = np.min([result.step_us for result in rounds], axis=0)
    first_use, warm = np.split(steps, 2)
    first_mask_ms = min(result.first_mask_us or 0 for result in rounds) / 1e3
    figures = (first_use.mean(), steps[rounds[0].first_visit].mean(), warm.mean(), first_mask_ms)
    return [f"{first_use.size:,}", *map(figure, figures)]


def measure(arguments: argparse.Namespace) -> Iterator[list[str]]:
    llama = Llama()
    for style in arguments.styles:
        print(f"Timing {style}", file=sys.stderr)
        tags, texts = workload.tags(style), workload.outputs(style) * 2
        for engine in arguments.engines:
            if engine in PEERS and style not in peers.load(engine).func.styles:
                continue
            rounds = []
            for _ in range(arguments.rounds):
                gc.collect()
                if engine in PEERS:
                    rounds.append(run_peer(engine, llama, tags, texts))
                else:
                    rounds.append(run_logitgate(arguments.binary, tags, texts))
            yield [style, engine, *cells(rounds)]


def main() -> None:
    arguments = parse_arguments()
    gc.disable()
    with one_core():
        rows = list(measure(arguments))
    method = METHOD.format(tools=len(workload.schemas()), rounds=arguments.rounds)
    print("## Tools in every style", method, table("GitHub's tools: µs", COLUMNS, rows), sep="\n\n")


if __name__ == "__main__":
    main()
