"""Races between contestants, and the rows that state their outcome."""

import gc
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from layouts import Layout

CORES = sorted(os.sched_getaffinity(0))
FEWEST_ROUNDS, MOST_ROUNDS = 5, 15
NEAR_THE_BEST = 1.2


@dataclass(frozen=True)
class Plan:
    """What a run covers, and where it keeps its files."""

    layouts: list[Layout]
    threads: list[int]
    seconds: float  # A race goes on beyond its fewest rounds for this long.
    tmpfs: Path
    disk: Path
    contests: list[str]  # The rows on real data.
    sweep: re.Pattern[str]  # Picks among the titles of the sweep.


@dataclass(frozen=True)
class Entry:
    """One contestant at one setting. `prepare` is not timed; it returns the work, whose result `verify` gets."""

    name: str
    prepare: Callable[[], Callable[[], object]]
    verify: Callable[[object], bool] = lambda _: True


@dataclass(frozen=True)
class Figure:
    value: float
    spread: float | None = None  # Half the range between the quartiles, over the median. None for a count.

    def __str__(self) -> str:
        value = f"{self.value:.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return value if self.spread is None else f"{value} ±{self.spread:.0%}"


@dataclass(frozen=True)
class Ratio:
    of: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def has_target(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def missed(self) -> bool:
        return self.value < (self.at_least or 0) or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        text = f"{self.value:.{3 if self.at_most else 2}f} x {self.of}"
        target = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most or 0:g}"
        return f"{text} ({target}: {'MISSED' if self.missed else 'met'})" if self.has_target else text


@dataclass(frozen=True)
class Row:
    work: str
    case: str
    threads: int
    unit: str
    figures: dict[str, Figure]
    ratios: list[Ratio]

    def __str__(self) -> str:
        title = f"{self.work}, {self.case}, {self.threads} thread{'s' if self.threads > 1 else ''}"
        figures = "; ".join(f"{name} {figure}" for name, figure in self.figures.items())
        lines = [f"{title}: {'; '.join(map(str, self.ratios))}" if self.ratios else title]
        return "\n".join(lines + ([f"    {self.unit}: {figures}"] if figures else []))


def use_cores(count: int) -> None:
    """Confines every thread of the process, the peers' pools included, to the same `count` cores."""
    for task in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(task), CORES[-count:])


def time_once(entry: Entry, verify: bool) -> float:
    work = entry.prepare()
    gc.disable()
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    gc.enable()
    if verify and not entry.verify(result):
        raise SystemExit(f"bench: {entry.name} gave wrong values")
    return seconds


def first_round(entries: Iterable[Entry]) -> list[tuple[Entry, float]]:
    """Checks all values. Of entries that share a name, only those near the best stay in the race."""
    timed = [(entry, time_once(entry, verify=True)) for entry in entries]
    best = {entry.name: seconds for entry, seconds in sorted(timed, key=lambda pair: -pair[1])}
    return [(entry, seconds) for entry, seconds in timed if seconds <= NEAR_THE_BEST * best[entry.name]]


def race(plan: Plan, amount: float, entries: Iterable[Entry]) -> dict[str, Figure]:
    """Runs the entries in turns. Gives each name's median of `amount` per second, at its best setting."""
    entered = [(entry, [amount / seconds]) for entry, seconds in first_round(entries)]
    end = time.perf_counter() + plan.seconds
    for done in range(1, MOST_ROUNDS):
        if done >= FEWEST_ROUNDS and time.perf_counter() > end:
            break
        first = done % len(entered)
        for entry, samples in entered[first:] + entered[:first]:
            samples.append(amount / time_once(entry, verify=False))
    figures: dict[str, Figure] = {}
    for entry, samples in entered:
        low, median, high = statistics.quantiles(samples, method="inclusive")
        if entry.name not in figures or median > figures[entry.name].value:
            figures[entry.name] = Figure(median, (high - low) / 2 / median)
    return figures


def over(figures: dict[str, Figure], name: str, *others: str) -> float:
    """The ratio of one figure to the largest of the others."""
    return figures[name].value / max(figures[other].value for other in others)
