"""Times logitgate's masks beside other engines', and prints Markdown."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from . import report
from .corpus import Corpus
from .results import compiled_by_all
from .runners import ROOT, run_logitgate, run_peer, set_up_logitgate

ORDERS = ("declared", "loose", "any")
STORES = {"logitgate": "shared", "logitgate-warmed": "warmed", "logitgate-empty": "empty"}
PEERS = ("llguidance", "xgrammar", "xgrammar-dynamic", "glrmask")
# These spend so long on each schema that they get the small sample.
SLOW = ("logitgate-empty", "xgrammar", "xgrammar-dynamic", "glrmask")
ENGINES = (*STORES, *PEERS, "grpc")
SMOKE_SAMPLE = 6
THREAD_VARIABLES = ("GOMAXPROCS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "GLRMASK_COMPILE_THREADS")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--corpora", type=Path, default=os.environ.get("LOGITGATE_CORPORA"), help="default: $LOGITGATE_CORPORA")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="grpc is Compile's round trip; default: all")
    add("--sample", type=positive, metavar="N", help="schemas for each engine; default: all")
    add("--small-sample", type=positive, metavar="N", default=300, help=f"schemas for {', '.join(SLOW)}; default: 300")
    add("--smoke", action="store_const", dest="sample", const=SMOKE_SAMPLE, help=f"same as --sample {SMOKE_SAMPLE}")
    add("--limit", type=positive, metavar="SECONDS", default=2, help="a peer's time for one schema; default: 2")
    add("--order", choices=ORDERS, default="declared", help="logitgate's key order; default: %(default)s")
    add("--plot", type=Path, default=ROOT / "build" / "masks.svg", help="default: build/masks.svg")
    arguments = parser.parse_args()
    if arguments.corpora is None or not Corpus(arguments.corpora).sample(1):
        parser.error("LOGITGATE_CORPORA must name a folder with maskbench/ and tokenizers/")
    return arguments


def time_masks(arguments: argparse.Namespace) -> None:
    corpus = Corpus(arguments.corpora)

    def sample(engine: str) -> list[str]:
        files = corpus.sample(arguments.sample)[: arguments.small_sample if engine in SLOW else None]
        print(f"Timing {engine} on {len(files):,} schemas", file=sys.stderr)
        return files

    ours = []
    if names := [name for name in STORES if name in arguments.engines]:
        setup = set_up_logitgate(corpus)
        for name in names:
            flags = ["--stores", STORES[name], "--order", arguments.order, "--objects", "open"]
            ours.append(run_logitgate(name, setup, corpus, sample(name), flags))
    peers = [run_peer(name, corpus, sample(name), arguments.limit) for name in PEERS if name in arguments.engines]
    if not ours and not peers:
        return
    print("## Masks", report.markdown(ours, peers, arguments.limit), sep="\n\n", flush=True)
    if files := compiled_by_all([*ours, *peers]):
        arguments.plot.write_text(report.plot(ours, peers, files), encoding="utf-8")
        print(f"Wrote {arguments.plot}", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    environment, cores = dict(os.environ, LOGITGATE_CORPORA=str(arguments.corpora.resolve())), os.sched_getaffinity(0)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    os.sched_setaffinity(0, {max(cores)})
    time_masks(arguments)
    if "grpc" not in arguments.engines:
        return 0

    os.sched_setaffinity(0, cores)
    print("## Compile to first mask over gRPC\n\n```text", flush=True)
    command = ["go", "test", "-run", "^$", "-bench", ".", "./internal/sidecar/server"]
    status = subprocess.run(command, cwd=ROOT, env=environment).returncode
    print("```")
    return status


if __name__ == "__main__":
    sys.exit(main())
