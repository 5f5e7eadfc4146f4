"""Times logitgate's masks beside other engines', prints Markdown and draws a picture."""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

from common import corpus, peers

from . import ours, plot, report, theirs
from .options import ROOT, add_binary, one_core, positive
from .results import Measurement, compiled_by_all

# Each way to run logitgate: its --stores, and whether it reads schemas as the peers do or with its own defaults.
OURS = {
    "logitgate": ("shared", True),
    "logitgate-warmed": ("warmed", True),
    "logitgate-empty": ("empty", True),
    "logitgate-defaults": ("shared", False),
    "logitgate-defaults-warmed": ("warmed", False),
}
# These spend so long on each schema that they get the small sample.
SLOW = ("logitgate-empty", "xgrammar", "xgrammar-dynamic", "glrmask")
ENGINES = (*OURS, *peers.NAMES, "grpc")
ORDERS = ("declared", "loose", "any")
SMOKE_SAMPLE = 6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="grpc is Compile's round trip; default: all")
    add("--sample", type=positive, metavar="N", help="schemas for each engine; default: all")
    add("--small-sample", type=positive, metavar="N", default=300, help=f"schemas for {', '.join(SLOW)}; default: 300")
    add("--smoke", action="store_const", dest="sample", const=SMOKE_SAMPLE, help=f"same as --sample {SMOKE_SAMPLE}")
    add("--limit", type=positive, metavar="SECONDS", default=2, help="a peer's time for one schema; default: 2")
    add("--order", choices=ORDERS, default="declared", help="our key order beside the peers; default: %(default)s")
    add("--plot", type=Path, default=ROOT / "build" / "masks.svg", help="default: build/masks.svg")
    add(
        "--times",
        type=Path,
        default=ROOT / "build" / "masks.pickle",
        help="keeps all times; default: build/masks.pickle",
    )
    add("--redraw", action="store_true", help="time nothing, and report on what --times holds")
    add_binary(parser)
    return parser.parse_args()


def flags_of(name: str, order: str) -> list[str]:
    stores, as_peers = OURS[name]
    return ["--stores", stores, *(["--order", order, "--objects", "open"] if as_peers else [])]


def measure(arguments: argparse.Namespace) -> Measurement:
    def sample(engine: str) -> list[str]:
        files = corpus.maskbench_files(arguments.sample)
        if engine in SLOW:
            files = files[: arguments.small_sample]
        print(f"Timing {engine} on {len(files):,} schemas", file=sys.stderr)
        return files

    measurement = Measurement([], [], arguments.limit)
    if names := [name for name in OURS if name in arguments.engines]:
        setup = ours.set_up(arguments.binary)
        for name in names:
            flags = flags_of(name, arguments.order)
            measurement.ours.append(ours.run(name, setup, arguments.binary, sample(name), flags))
    for name in peers.NAMES:
        if name in arguments.engines:
            measurement.peers.append(theirs.run(name, sample(name), arguments.limit))
    return measurement


def publish(measurement: Measurement, picture: Path) -> None:
    print("## Masks", report.markdown(measurement), sep="\n\n", flush=True)
    if files := compiled_by_all(measurement.runs):
        picture.write_text(plot.svg(measurement, files), encoding="utf-8")
        print(f"Wrote {picture}", file=sys.stderr)


def time_grpc() -> int:
    """Runs the server's own benchmarks, and returns their exit status."""
    print("## Compile to first mask over gRPC\n\n```text", flush=True)
    command = ["go", "test", "-run", "^$", "-bench", ".", "./internal/sidecar/server"]
    # Go runs them in their own folder, so they need the whole path.
    environment = os.environ | {corpus.VARIABLE: str(corpus.folder("."))}
    status = subprocess.run(command, cwd=ROOT, env=environment).returncode
    print("```")
    return status


def main() -> int:
    arguments = parse_arguments()
    if arguments.redraw:
        publish(pickle.loads(arguments.times.read_bytes()), arguments.plot)
        return 0

    with one_core():
        measurement = measure(arguments)
    if measurement.runs:
        arguments.times.write_bytes(pickle.dumps(measurement))
        publish(measurement, arguments.plot)
    return time_grpc() if "grpc" in arguments.engines else 0


if __name__ == "__main__":
    sys.exit(main())
