"""Wall times in this process."""

import statistics
import time
from collections.abc import Callable

import xarray as xr

import bayesfdr as bf
from benchmarks.speed.sizes import sized

type Work = Callable[[], object]

MOST_RUNS = 9
ENOUGH_SECONDS = 0.5
WARM_UP_GENES = 200


def once(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median(measure: Callable[[], float], least: int = 1) -> float:
    """The median of at least this many measurements. Short ones are repeated for half a second."""
    times = [measure() for _ in range(sized(least, 1))]
    while len(times) < sized(MOST_RUNS, 1) and sum(times) < ENOUGH_SECONDS:
        times.append(measure())
    return statistics.median(times)


def warm(work: Work, least: int = 1) -> float:
    """The median time after one run that is not counted."""
    work()
    return median(lambda: once(work), least)


def in_turns(*works: Work, turns: int = 5) -> list[float]:
    """The median time of each. They alternate, so that a drift in the machine's speed falls on all alike."""
    times = [[once(work) for work in works] for _ in range(sized(turns, 1))]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def warm_up(data: xr.Dataset, model: object = None, **options: object) -> None:
    """Compile what an analysis needs, without paying for a whole one."""
    bf.analyze(data.isel(gene=slice(WARM_UP_GENES)), model, **options)


def analysis(data: xr.Dataset, model: object = None, least: int = 1, **options: object) -> float:
    """The median time of a whole warm analysis, over seeds."""
    warm_up(data, model, **options)
    seeds = iter(range(max(least, MOST_RUNS)))
    return median(lambda: once(lambda: bf.analyze(data, model, seed=next(seeds), **options)), least)
