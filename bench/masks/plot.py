"""Draws the times as an SVG. They span many powers of ten, so they are dots on a logarithmic axis, and not bars."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .results import Measurement

# The picture has a background of its own, so that it reads the same on a light page and a dark one.
PAPER, INK, FAINT_INK, RULE, STRIPE = "#ffffff", "#1f2328", "#59636e", "#d1d9e0", "#f6f8fa"
OUR_COLOUR, PEER_COLOUR = "#0b5cad", "#9a4d00"
MARGIN, ROWS_TOP, ROW_HEIGHT, LEAST_WIDTH = 14, 56, 24, 880
FIRST_AXIS_LEFT = 225  # after the names
DECADE_WIDTH, LEAST_DECADES = 46, 5  # the same on both axes, and enough for a title
LABEL_ROOM = 42  # on both sides of an axis, for the numbers beside the outer dots


class Row(NamedTuple):
    colour: str
    typical_us: float
    p99_us: float


class Axis(NamedTuple):
    """Runs from 10**low to 10**high microseconds."""

    left: float
    low: int
    high: int

    @staticmethod
    def fitting(left: float, rows: Sequence[Row]) -> "Axis":
        powers = [math.log10(time) for row in rows for time in (row.typical_us, row.p99_us)]
        low = math.floor(min(powers))
        return Axis(left, low, max(math.ceil(max(powers)), low + LEAST_DECADES))

    @property
    def right(self) -> float:
        return self.x(10**self.high)

    def x(self, microseconds: float) -> float:
        return round(self.left + DECADE_WIDTH * (math.log10(microseconds) - self.low), 1)


def duration(microseconds: float) -> str:
    """Writes a time with two digits or more, in its best unit."""
    for unit, size in (("s", 1e6), ("ms", 1e3), ("µs", 1)):
        value = microseconds / size
        if value >= 1 or unit == "µs":
            break
    return f"{value:.0f} {unit}" if value >= 10 else f"{value:.2g} {unit}"


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = INK, size: int = 12) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{content}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:g}" y1="{y1:g}" x2="{x2:g}" y2="{y2:g}" stroke="{colour}"/>'


def dot(x: float, y: float, colour: str, filled: bool) -> str:
    fill = colour if filled else PAPER
    return f'<circle cx="{x:g}" cy="{y:g}" r="4" fill="{fill}" stroke="{colour}" stroke-width="1.5"/>'


def middle(row: int) -> float:
    return ROWS_TOP + ROW_HEIGHT * (row + 0.5)


def panel(axis: Axis, title: str, typical: str, rows: Sequence[Row]) -> Iterator[str]:
    """Yields an axis, and for each row a filled dot at the typical time and a hollow one at the 99th percentile."""
    start, bottom = axis.left, ROWS_TOP + ROW_HEIGHT * len(rows)

    yield text(start, 26, title, size=14)
    for x, name, filled in ((start + 4, typical, True), (start + 74, "p99", False)):
        yield dot(x, 41, FAINT_INK, filled)
        yield text(x + 9, 45, name, colour=FAINT_INK)

    yield line(start, bottom, axis.right, bottom, FAINT_INK)
    for power in range(axis.low, axis.high + 1):
        x = axis.x(10**power)
        yield line(x, ROWS_TOP, x, bottom + 4, RULE)
        yield text(x, bottom + 17, duration(10**power), "middle", FAINT_INK, size=11)

    for index, row in enumerate(rows):
        y = middle(index)
        least, most = sorted((row.typical_us, row.p99_us))  # a few slow steps can lift the mean past p99
        yield line(axis.x(least), y, axis.x(most), y, row.colour)
        yield dot(axis.x(row.p99_us), y, row.colour, filled=False)
        yield dot(axis.x(row.typical_us), y, row.colour, filled=True)
        yield text(axis.x(least) - 8, y + 4, duration(least), "end", size=11)
        yield text(axis.x(most) + 8, y + 4, duration(most), size=11)


def svg(measurement: Measurement, files: Sequence[str]) -> str:
    """Shows first visits and first masks, over schemas that every run compiled."""
    runs = measurement.runs
    colours = [OUR_COLOUR] * len(measurement.ours) + [PEER_COLOUR] * len(measurement.peers)
    visits, first_masks = [], []
    for run, colour in zip(runs, colours, strict=True):
        times = run.times(files)
        visits.append(Row(colour, times.first_visits.mean, times.first_visits.p99))
        first_masks.append(Row(colour, times.first_masks.p50, times.first_masks.p99))
    left_axis = Axis.fitting(FIRST_AXIS_LEFT, visits)
    right_axis = Axis.fitting(left_axis.right + 2 * LABEL_ROOM, first_masks)
    width = max(right_axis.right + LABEL_ROOM + MARGIN, LEAST_WIDTH)
    height = ROWS_TOP + ROW_HEIGHT * len(runs) + 74

    shapes = [f'<rect width="100%" height="100%" rx="6" fill="{PAPER}"/>']
    for index, (run, colour) in enumerate(zip(runs, colours, strict=True)):
        if index % 2 == 0:
            top = ROWS_TOP + ROW_HEIGHT * index
            shapes.append(f'<rect y="{top}" width="100%" height="{ROW_HEIGHT}" fill="{STRIPE}"/>')
        shapes.append(text(MARGIN, middle(index) + 4, run.name.replace("-", ", "), colour=colour))
    shapes += panel(left_axis, "A step, on a first visit", "mean", visits)
    shapes += panel(right_axis, "From a schema to its first mask", "median", first_masks)
    scale = "Logarithmic axes: each line is ten times the last, and further left is faster."
    shapes.append(text(MARGIN, height - 30, f"{scale} One core, on {len(files):,} MaskBench schemas that all compile."))
    terms = "A first visit follows tokens that are new to its schema. Warmed runs compile and warm beforehand, untimed."
    shapes.append(text(MARGIN, height - 12, terms))
    frame = f'width="{width:g}" height="{height}" viewBox="0 0 {width:g} {height}" font-family="sans-serif"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
