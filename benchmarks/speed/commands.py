"""Each command beside its Python function. Cold is a new process with an empty cache of machine code."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

import bayesfdr as bf
from benchmarks.speed import inputs, processes, timing
from benchmarks.speed.rows import Row, Rows
from benchmarks.speed.sizes import sized

FIRST_RUN_SECONDS = 30
SECONDS_PAST_IMPORT = 3
PROMPT_SECONDS = 1


class Case(NamedTuple):
    """One input, as a function takes it and as a command does."""

    label: str
    value: Any
    arguments: list[object]


@functools.cache
def _experiments() -> list[Case]:
    """One for the cold runs, and a small and a large one of another shape."""
    made = inputs.arrays(1000, (4, 4)), inputs.arrays(3000), inputs.arrays(60_000)
    return [Case(inputs.shape(data), data, inputs.as_arguments(data)) for data in made]


def _table(label: str, table: pd.DataFrame) -> Case:
    return Case(label, table, [inputs.write_table(table)])


@functools.cache
def _importing() -> float:
    return timing.median(lambda: processes.python("-c", "import pymc").seconds, least=3)


def _both_ways(
    name: str,
    options: list[object],
    function: Callable[[Any], object],
    cold: Case | None,
    warm: list[Case],
    *,
    targets: bool = False,
    imports_pymc: bool = True,
) -> Rows:
    """Time a command and its function. With ``targets``, hold the cold and the first warm command to theirs.

    ``function`` should be a local one: one of bayesfdr's own would be imported before the cold clock starts.
    """
    cache, (command, *words) = inputs.scratch(), name.split()

    def through_command(case: Case) -> float:
        return processes.command(command, *case.arguments, *words, *options, cache=cache).seconds

    if cold:
        limit = FIRST_RUN_SECONDS if targets else None
        yield Row(f"`{name}`, cold, {cold.label}", through_command(cold), limit=limit)
        value = cold.value
        yield Row("The same in Python", processes.call(lambda: function(value), inputs.scratch()).seconds)
    function(warm[0].value)
    for case in warm:
        held = targets and case is warm[0]
        ours = timing.median(functools.partial(through_command, case), least=3 if held else 1)
        limit = _importing() + SECONDS_PAST_IMPORT if held else None
        peer = ("Importing PyMC", _importing()) if imports_pymc else ()
        yield Row(f"`{name}`, warm, {case.label}", ours, *peer, limit=limit)
        work = functools.partial(function, case.value)
        yield Row("The same in Python", timing.median(functools.partial(timing.once, work)))


def run() -> Rows:
    """The command reads files and writes the table, the result and the report; `bf.analyze` does neither.

    Cold is a new process with an empty cache. A warm command is a new process, and a warm function is not.
    """
    first, *later = _experiments()
    out = ["--out", inputs.scratch()]
    for model in ("normal", "cao"):
        name = f"run --model {model}"
        yield from _both_ways(
            name, out, lambda data, m=model: bf.analyze(data, m), first, later, targets=True
        )

    def demo() -> None:
        bf.analyze(bf.simulate.paper(), "cao")

    cache = inputs.scratch()
    yield Row("`demo`, cold", processes.command("demo", *out, cache=cache).seconds)
    yield Row("The same in Python", processes.call(demo, inputs.scratch()).seconds)
    yield Row("`demo`, warm", processes.command("demo", *out, cache=cache).seconds)
    yield Row("The same in Python", timing.warm(demo))


def studies() -> Rows:
    """The commands that study a model, with the default one."""
    first, *later = _experiments()
    out = ["--out", inputs.scratch()]
    for name, options, function in (
        ("check", [], lambda data: bf.check("normal", data)),
        ("compare", out, lambda data: bf.compare(data)),
        (
            "sensitivity --sweep prior_df=4,8",
            out,
            lambda data: bf.sensitivity(data, None, {"prior_df": [4, 8]}),
        ),
        ("calibrate --repetitions 2", out, lambda data: bf.calibrate(data, repetitions=2)),
    ):
        yield from _both_ways(name, options, function, first, later)


def tables() -> Rows:
    """The commands that take one table. `adjust` compiles nothing."""

    def adjust(table: pd.DataFrame) -> None:
        for estimator in (bf.estimators.q_values, bf.estimators.local_fdr, bf.shrinkage.spade):
            estimator(table["p"].to_numpy())

    def select(table: pd.DataFrame) -> None:
        bf.selection.select(table.drop(columns="y"), table["y"])

    cases = [_table(f"{len(t):,} p-values", t) for t in map(inputs.z_tests, (3000, 1_000_000))]
    options = ["--out", inputs.scratch() / "adjusted.tsv"]
    yield from _both_ways("adjust", options, adjust, None, cases, imports_pymc=False)

    made = inputs.regression(100, 20), inputs.regression(500, 200)
    cases = [_table(f"{len(t)} observations, {t.shape[1] - 1} predictors", t) for t in made]
    options = ["--response", "y", "--out", inputs.scratch()]
    yield from _both_ways("select", options, select, cases[0], cases, imports_pymc=False)


def start_up() -> Rows:
    """What should answer at once, each in a new process."""

    def seconds(*arguments: object, error: str | None = None) -> float:
        return timing.median(lambda: processes.command(*arguments, error=error).seconds, least=3)

    yield Row("`--help`", seconds("--help"), limit=PROMPT_SECONDS)
    wrong = ["run", *_experiments()[1].arguments, "--block", "absent", "--out", inputs.scratch()]
    yield Row("An input error: no such column", seconds(*wrong, error="absent"), limit=PROMPT_SECONDS)
    yield Row("`models`", seconds("models"), "Importing PyMC", _importing())
    yield Row("`import bayesfdr`", timing.median(lambda: processes.python("-c", "import bayesfdr").seconds))


def reproduce() -> Rows:
    """The figures of Cao & Zhang (2010), with machine code from the user's cache."""
    repetitions = sized(100, 2)
    cost = processes.command("reproduce", "--repetitions", repetitions, "--out", inputs.scratch())
    yield Row(f"`reproduce --repetitions {repetitions}`", cost.seconds)
