"""Whether one trial's throughput reached a steady state, and when."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
LEAST_WINDOWS = 12
LEAST_SECONDS = 20
LEAST_CHANGE = 0.05  # a start within 5% of the rest is no warm-up, however sure
LEAST_DRIFT = 0.15
MOST_DRIFT = 0.45  # past this a series is unsteady, however noisy
# In standard errors. It is high, because the cut is chosen to make the change look large.
CHANGE_SCORE = 3.5
DRIFT_SCORE = 3.0
MOST_CORRELATION = 0.7


class Shape(StrEnum):
    """The values of the `class` column."""

    FLAT = "flat"
    WARMUP = "warmup"
    SLOWDOWN = "slowdown"
    UNSTEADY = "unsteady"
    TOO_SHORT = "too short"


@dataclass(frozen=True)
class Course:
    """The shape of one trial's throughput. An unsteady trial has no steady part."""

    kind: Shape
    steady_from_s: float | None = None
    steady_per_s: float | None = None


def _line(values: Series) -> tuple[float, Series]:
    """Return how far a fitted line rises from the first value to the last, and its residuals."""
    x = np.linspace(-0.5, 0.5, len(values))
    rise = float(x @ values / (x @ x))
    return rise, values - values.mean() - rise * x


def _noise(values: Series) -> float:
    """Return the standard deviation that applies to a mean of many windows.

    It is larger than that of the windows themselves, because neighbouring windows are correlated.
    """
    _, left = _line(values)
    power = float(left @ left)
    if not power:
        return 0
    seen = float(left[1:] @ left[:-1]) / power
    unbiased = seen + (2 + 4 * seen) / len(values)  # a short series understates it
    correlation = min(max(unbiased, 0), MOST_CORRELATION)
    return math.sqrt(power / (len(values) - 2) * (1 + correlation) / (1 - correlation))


def _drifts(values: Series, noise: float) -> bool:
    tolerance = max(DRIFT_SCORE * noise * math.sqrt(12 / len(values)), LEAST_DRIFT * values.mean())
    rise, _ = _line(values)
    return abs(rise) > min(tolerance, MOST_DRIFT * float(values.mean()))


def _cut(values: Series) -> int:
    """Return the MSER-5 cut: the start, in the first half, that minimises the standard error."""
    size = min(5, max(len(values) // LEAST_WINDOWS, 1))
    means = values[: len(values) // size * size].reshape(-1, size).mean(axis=1)
    left = np.arange(len(means), 0, -1)
    centred = means - means.mean()
    sums, squares = np.cumsum(centred[::-1])[::-1], np.cumsum(centred[::-1] ** 2)[::-1]
    squared_errors = (squares - sums**2 / left) / left**2
    return size * int(np.argmin(squared_errors[: len(means) // 2 + 1]))


def classify(per_s: Series, window_s: float = 1) -> Course:
    """Classify a trial from its records/s in each window."""
    n = len(per_s)
    if n < LEAST_WINDOWS or n * window_s < LEAST_SECONDS:
        return Course(Shape.TOO_SHORT)
    cut, noise = _cut(per_s), _noise(per_s[n // 2 :])
    steady = per_s[cut:]
    # MSER names an end of warm-up even in a series that is still climbing.
    if not steady.mean() or _drifts(steady, noise) or _drifts(per_s[n // 2 :], noise):
        return Course(Shape.UNSTEADY)
    if cut:
        change = per_s[:cut].mean() - steady.mean()
        error = _noise(steady) * math.sqrt(1 / cut + 1 / len(steady))
        if abs(change) > max(CHANGE_SCORE * error, LEAST_CHANGE * steady.mean()):
            kind = Shape.WARMUP if change < 0 else Shape.SLOWDOWN
            return Course(kind, cut * window_s, float(steady.mean()))
    return Course(Shape.FLAT, 0, float(per_s.mean()))
