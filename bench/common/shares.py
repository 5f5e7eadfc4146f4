"""Formats proportions."""

import math
import statistics

Z_95 = 1.96


def share(hits: list[bool], digits: int = 0) -> str:
    """Returns a proportion with its Wilson interval."""
    if not hits:
        return "none"
    n, p, z2 = len(hits), statistics.mean(hits), Z_95**2
    centre = (p + z2 / (2 * n)) / (1 + z2 / n)
    half = Z_95 * math.sqrt(p * (1 - p) / n + z2 / (4 * n * n)) / (1 + z2 / n)
    return f"{sum(hits)}/{n}, {p:.{digits}%} ({max(0, centre - half):.{digits}%} to {centre + half:.{digits}%})"
