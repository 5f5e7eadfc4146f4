"""Markdown tables and a plot."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from .results import METRICS, OUTCOMES, Run, compiled_by_all

METHOD = """\
All engines run on one core and are given the same Llama 3.1 tokens. A sample is the first schemas by the SHA-256 of
their file names. *First mask* runs from schema text to the first dense mask. A *step* writes the dense mask and takes
the token, once for each token tried. `logitgate` meets each schema new in a running process, `logitgate-empty` with
empty shared stores, and `logitgate-warmed` for the second time. glrmask is in its static mode, `PARSER_DWA`. A peer
has {limit_s:g} s for a schema and its tests. logitgate collects garbage between schemas, outside its times. A schema
that passes the limit counts as not compiled, which spares a peer its slowest schemas.

A peer's *Python overhead* is the median time of the same timed code around two calls into that peer which have
nothing to do: rollbacks by zero tokens, or for glrmask a step of an ended sequence over a one-token vocabulary. It is
subtracted from each of the peer's times, which errs in the peer's favour. Nothing is subtracted from logitgate's.

*Load* runs to the first mask of a plain string schema. For logitgate it is a whole process, and its peak memory. For
a peer it is time and peak memory beyond its imports, and xgrammar and glrmask are given the tokens' bytes ready-made.
"""


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def outcomes(runs: Sequence[Run]) -> str:
    rows = []
    for run in runs:
        counts, total = Counter(result.outcome for result in run.results.values()), len(run.results)
        shares = [f"{counts[outcome]:,} ({counts[outcome] / total:.1%})" for outcome in OUTCOMES]
        rows.append([run.name, f"{total:,}", *shares])
    return table("Outcomes", ["Engine", "Schemas", *(name.replace("_", " ").capitalize() for name in OUTCOMES)], rows)


def setups(runs: Sequence[Run]) -> str:
    rows = [
        [run.name, run.setup.version, *map(figure, (run.setup.load_ms, run.setup.peak_mb, run.setup.overhead_us))]
        for run in runs
    ]
    return table("Set-up", ["Engine", "Version", "Load (ms)", "Peak memory (MB)", "Python overhead (µs)"], rows)


def timings(title: str, runs: Sequence[Run], baseline: Run | None = None) -> str:
    """Compares runs on the schemas that all compile, and says how many times faster than the baseline each is."""
    files = compiled_by_all(runs)
    if not files:
        return f"### {title}\n\nNo schema with tests was compiled by all.\n"
    rows = []
    for run in runs:
        cells = [figure(value) for value in run.metrics(files)]
        if baseline and run is not baseline:
            ratios = (theirs / ours for theirs, ours in zip(baseline.metrics(files), run.metrics(files), strict=True))
            cells = [f"{cell} ({figure(ratio)}x)" for cell, ratio in zip(cells, ratios, strict=True)]
        rows.append([run.name, f"{run.steps(files).size:,}", *cells])
    return table(f"{title}: µs, on the {len(files):,} schemas that all compile", ["Engine", "Steps", *METRICS], rows)


def markdown(ours: Sequence[Run], peers: Sequence[Run], limit_s: float) -> str:
    sections = [METHOD.format(limit_s=limit_s), outcomes([*ours, *peers])]
    for peer in peers:
        if covering := [run for run in ours if run.results.keys() >= peer.results.keys()]:
            sections.append(timings(f"Beside {peer.name}", [*covering, peer], peer))
    return "\n".join([*sections, timings("All engines", [*ours, *peers]), setups([*ours[:1], *peers])])


def plot(ours: Sequence[Run], peers: Sequence[Run], files: Sequence[str]) -> str:
    """Returns an SVG with a panel of bars for each of three metrics, all on one logarithmic scale."""
    runs, shown = [*ours, *peers], ("Mean step", "p99 step", "p50 first mask")
    metrics = [dict(zip(METRICS, run.metrics(files), strict=True)) for run in runs]
    least_us, most_us = 0.1, max(values[metric] for values in metrics for metric in shown)
    names_width, panel_width, bar_width, row_height = 140, 220, 140, 22
    width, height = names_width + panel_width * len(shown), row_height * (len(runs) + 3)

    caption = f"Microseconds on a logarithmic scale, over the {len(files):,} MaskBench schemas that all compile"
    shapes = ['<rect width="100%" height="100%" fill="white"/>', f'<text x="10" y="{height - 12}">{caption}</text>']
    shapes += [f'<text x="10" y="{row_height * (row + 2)}">{run.name}</text>' for row, run in enumerate(runs)]
    for panel, metric in enumerate(shown):
        x = names_width + panel * panel_width
        shapes.append(f'<text x="{x}" y="{row_height}" font-weight="bold">{metric}</text>')
        for row, values in enumerate(metrics):
            y, colour = row_height * (row + 2), "#2166ac" if row < len(ours) else "#a0a0a0"
            length = max(1, round(bar_width * math.log(max(values[metric] / least_us, 1), most_us / least_us)))
            shapes.append(f'<rect x="{x}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>')
            shapes.append(f'<text x="{x + length + 5}" y="{y}">{figure(values[metric])}</text>')
    frame = f'width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
