"""Markdown tables."""

from collections import Counter
from collections.abc import Iterable, Sequence

from .results import OUTCOMES, Measurement, Run, Spread, Times, compiled_by_all

METHOD = """\
All engines run on one core and are given the same Llama 3.1 tokens. A sample is the first schemas by the SHA-256 of
their file names. *First mask* runs from schema text to the first dense mask. A *step* writes the dense mask and takes
the token, once for each token tried. A schema's tests often begin alike, so many steps ask for a mask that the engine
has given before. A *first visit* is any other step: no earlier test of its schema began with the tokens before it. A
test's first step is never one, since its mask is the first mask.

`logitgate` meets each schema new in a running process, and `logitgate-empty` with nothing left from other schemas.
A `warmed` run first does to each schema what `logitgate warm` does, which sees none of the tests. Its first mask is
then a hit in the cache. A `defaults` run sets no option, so keys come in loose order and objects are closed. Some tests
then end at another token, so its steps differ. The other runs read a schema as the peers do.

glrmask is in its static mode, `PARSER_DWA`. A peer has {limit_s:g} s for a schema and its tests. A schema that passes
the limit counts as not compiled, which spares a peer its slowest schemas. logitgate collects garbage between schemas,
outside its times.

A peer's *Python overhead* is the median time of the same timed code around two calls into that peer which have
nothing to do: rollbacks by zero tokens, or for glrmask a step of an ended sequence over a one-token vocabulary. It is
subtracted from each of the peer's times, which errs in the peer's favour. Nothing is subtracted from logitgate's.

*Load* runs to the first mask of a plain string schema. For logitgate it is a whole process, and its peak memory. For
a peer it is time and peak memory beyond its imports, and xgrammar and glrmask are given the tokens' bytes ready-made.
"""


def figure(value: float) -> str:
    """Writes a number with three digits or more."""
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def columns(times: Times) -> dict[str, float]:
    return {
        "Mean first visit": times.first_visits.mean,
        "p50 first visit": times.first_visits.p50,
        "p99 first visit": times.first_visits.p99,
        "Mean step": times.steps.mean,
        "p50 step": times.steps.p50,
        "p99 step": times.steps.p99,
        "p50 first mask": times.first_masks.p50,
        "p99 first mask": times.first_masks.p99,
    }


def timings(title: str, runs: Sequence[Run]) -> str:
    """Compares runs on the schemas that all compile."""
    files = compiled_by_all(runs)
    if not files:
        return f"### {title}\n\nNo schema with tests was compiled by all.\n"
    times = [run.times(files) for run in runs]
    rows = [
        [run.name, f"{own.steps.size:,}", f"{own.first_visit_share:.0%}", *map(figure, columns(own).values())]
        for run, own in zip(runs, times, strict=True)
    ]
    header = ["Engine", "Steps", "First visits", *columns(times[0])]
    return table(f"{title}: µs, on the {len(files):,} schemas that all compile", header, rows)


def outcomes(runs: Sequence[Run]) -> str:
    rows = []
    for run in runs:
        counts, total = Counter(result.outcome for result in run.results.values()), len(run.results)
        shares = [f"{counts[outcome]:,} ({counts[outcome] / total:.1%})" for outcome in OUTCOMES]
        rows.append([run.name, f"{total:,}", *shares])
    return table("Outcomes", ["Engine", "Schemas", *(name.replace("_", " ").capitalize() for name in OUTCOMES)], rows)


def options(ours: Sequence[Run]) -> str:
    """Gives the flags of each of our runs, and what warming cost those that were warmed."""
    rows = []
    for run in ours:
        cells = ["", "", ""]
        if warm_ms := [result.warm_us / 1e3 for result in run.results.values() if result.warm_us]:
            spread = Spread.of(warm_ms)
            cells = [figure(spread.mean), figure(spread.p50), figure(spread.p99)]
        rows.append([run.name, f"`{' '.join(run.flags)}`", *cells])
    return table("Our runs", ["Run", "Flags of `logitgate check`", "Mean ms to warm a schema", "p50", "p99"], rows)


def setups(runs: Sequence[Run]) -> str:
    rows = [
        [run.name, run.setup.version, *map(figure, (run.setup.load_ms, run.setup.peak_mb, run.setup.overhead_us))]
        for run in runs
    ]
    return table("Set-up", ["Engine", "Version", "Load (ms)", "Peak memory (MB)", "Python overhead (µs)"], rows)


def markdown(measurement: Measurement) -> str:
    ours, peers, limit_s = measurement
    sections = [METHOD.format(limit_s=limit_s), outcomes(measurement.runs)]
    for peer in peers:
        # Those of our runs that tried every schema that the peer did.
        if covering := [run for run in ours if run.results.keys() >= peer.results.keys()]:
            sections.append(timings(f"Beside {peer.name}", [*covering, peer]))
    sections.append(timings("All engines", measurement.runs))
    if ours:
        sections.append(options(ours))
    sections.append(setups([*ours[:1], *peers]))
    return "\n".join(sections)
