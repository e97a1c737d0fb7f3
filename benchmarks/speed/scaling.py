"""What a second thread gives, and the memory that large data take."""

from functools import partial

import bayesfdr as bf
from benchmarks.speed import inputs, processes, timing
from benchmarks.speed.rows import Row, Rows


def threads() -> Rows:
    """One thread against two: medians of five runs each, taken in turns. The largest is run twice."""
    for model, genes, per_group in (
        ("normal", 3000, (7, 8)),
        ("normal", 100_000, (5, 5)),
        ("normal", 60_000, (50, 50)),
        ("normal", 850_000, (12, 12)),
        ("cao", 30_000, (5, 5)),
    ):
        data = inputs.arrays(genes, per_group)
        timing.warm_up(data, model)
        works = (partial(bf.analyze, data, model, threads=n) for n in (1, 2))
        one, two = timing.in_turns(*works, turns=5 if genes <= 100_000 else 2)
        yield Row(f"`{model}`, {inputs.shape(data)}, one thread", one, "Two", two, least=1.6)


def memory() -> Rows:
    """Peak memory of a new process: `bf.analyze` and `bf.table` on data in memory, and the command on files."""
    for model, make, limit in (
        ("cao", partial(inputs.real, "hedenfalk"), 1),
        ("normal", partial(inputs.arrays, 60_000, (50, 50)), 2),
        ("normal", partial(inputs.arrays, 850_000, (12, 12)), 6),
    ):
        data = make()
        timing.warm_up(data, model)
        arguments = [*inputs.as_arguments(data), "--model", model, "--out", inputs.scratch()]
        for way, measure in (
            ("Python", partial(processes.call, lambda data=data, m=model: bf.table(bf.analyze(data, m)))),
            ("the command", partial(processes.command, "run", *arguments)),
        ):
            cost = measure()
            yield Row(f"`{model}`, {inputs.shape(data)}, {way}", cost.gigabytes, unit="GB", limit=limit)
            yield Row("Its time", cost.seconds)
