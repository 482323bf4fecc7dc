"""Intervals over repeats, and the outcome that one gives a claim."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

# Student's t for a 95% interval, by degrees of freedom from 1. Further ones take the last, which is too wide.
CRITICAL_T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145]


class Outcome(Enum):
    HELD = "held"
    DID_NOT_HOLD = "did not hold"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Interval:
    """A mean of a figure that is never negative, with its 95% interval."""

    mean: float
    low: float
    high: float
    # How much lower and higher the truth may be for a cause that repeats do not show, and that cause.
    below: float = 0.0
    above: float = 0.0
    doubt: str = ""

    @classmethod
    def of(cls, values: Sequence[float]) -> "Interval":
        mean = statistics.mean(values)
        if len(values) < 2:
            return cls(mean, 0.0, math.inf)
        t = CRITICAL_T[min(len(values) - 1, len(CRITICAL_T)) - 1]
        margin = t * statistics.stdev(values) / math.sqrt(len(values))
        return cls(mean, max(mean - margin, 0.0), mean + margin)

    @classmethod
    def largest(cls, intervals: Iterable["Interval"]) -> "Interval":
        """The interval of the largest of several figures."""
        parts = list(intervals)
        low = max(part.low for part in parts)
        high = max(part.high for part in parts)
        return cls(
            mean=max(part.mean for part in parts),
            low=low,
            high=high,
            below=low - max(part.low - part.below for part in parts),
            above=max(part.high + part.above for part in parts) - high,
            doubt=next((part.doubt for part in parts if part.doubt), ""),
        )

    def doubted(self, doubt: str, below: float = 0.0, above: float = 0.0) -> "Interval":
        return replace(self, below=self.below + below, above=self.above + above, doubt=doubt)


@dataclass(frozen=True)
class Rule:
    """A claim holds if `figure` lies between `least` and `most`."""

    figure: str
    least: float = -math.inf
    most: float = math.inf
    style: str = "{:.2f}"

    def __str__(self) -> str:
        if self.most == math.inf:
            return f"{self.figure} ≥ {self.style.format(self.least)}"
        return f"{self.figure} ≤ {self.style.format(self.most)}"

    def show(self, interval: Interval) -> str:
        mean, low, high = map(self.style.format, (interval.mean, interval.low, interval.high))
        return f"{mean} ({low} to {high})"

    def judge(self, interval: Interval) -> tuple[Outcome, str]:
        """The outcome, and the reason if it is inconclusive."""
        if self.between(interval.low, interval.high) is Outcome.INCONCLUSIVE:
            return Outcome.INCONCLUSIVE, "the interval spans the limit"
        outcome = self.between(interval.low - interval.below, interval.high + interval.above)
        return outcome, interval.doubt if outcome is Outcome.INCONCLUSIVE else ""

    def between(self, low: float, high: float) -> Outcome:
        if self.least <= low and high <= self.most:
            return Outcome.HELD
        if high < self.least or low > self.most:
            return Outcome.DID_NOT_HOLD
        return Outcome.INCONCLUSIVE
