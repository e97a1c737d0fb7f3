"""Bias of pi0, squared error of double shrinkage, Ghosh's Table 2, and his prostate analysis on public data.

python benchmarks/ghosh_shrinkage.py [pi0] [means] [table2] [prostate] [--figure FILE.png]
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
from scipy import stats

import bayesfdr as bf

TESTS = 5000
REPETITIONS = 100
INDEX = np.arange(TESTS)
NAMES = ("q-value", "SPADE1", "SPADE2", "SPADE3")

MEANS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "A fifth at 3": lambda _: 3.0 * (INDEX < TESTS / 5),
    "A tenth at 3, a tenth at −3": lambda _: 3.0 * (INDEX < TESTS / 5) * (-1) ** INDEX,
    "Ten at 8": lambda _: 8.0 * (INDEX < 10),
    "A fifth from N(0, 3²)": lambda rng: rng.normal(0, 3, TESTS) * (INDEX < TESTS / 5),
    "A fifth at 1": lambda _: 1.0 * (INDEX < TESTS / 5),
    "All from N(0, 1)": lambda rng: rng.normal(0, 1, TESTS),
    "All from N(2, 1)": lambda rng: rng.normal(2, 1, TESTS),
    "All at 1": lambda _: np.ones(TESTS),
    "All at 0": lambda _: np.zeros(TESTS),
}

# Table 2 of Ghosh (2005): q-value and SPADE 1 to 3, each at pi0 = 0.2, 0.5 and 0.8. NaN is illegible.
PUBLISHED = {
    ("Small", 2): [[0.179, 0.264, 0.165], [0.186, 0.333, 0.333], [0.180, 0.358, 0.380], [0.16, 0.302, 0.31]],
    ("Medium", 3): [
        [0.179, 0.272, 0.168],
        [0.183, 0.328, 0.330],
        [0.171, 0.326, 0.374],
        [0.168, 0.309, 0.319],
    ],
    ("Large", 4): [
        [0.161, 0.251, 0.161],
        [0.166, 0.297, 0.312],
        [0.173, 0.275, np.nan],
        [0.164, 0.296, np.nan],
    ],
}


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def james_stein(t: np.ndarray) -> np.ndarray:
    gap = t - t.mean()
    return t - min(1, (t.size - 3) / (gap @ gap)) * gap


def means() -> None:
    header("True means", "James-Stein", "Weighted", "As printed")
    for name, true_means in MEANS.items():
        errors = []
        for rng in np.random.default_rng(1).spawn(REPETITIONS):
            truth = true_means(rng)
            t = truth + rng.normal(size=TESTS)
            forms = [bf.shrinkage.double_shrink(t, form=form) for form in ("weighted", "printed")]
            errors.append(np.mean((np.array([james_stein(t), *forms]) - truth) ** 2, axis=1))
        print(f"| {name} | {' | '.join(f'{error:.3f}' for error in np.mean(errors, axis=0))} |")


def null_shares() -> None:
    header("Shift", "True π0", *bf.estimators.PI0_METHODS)
    for shift, pi0 in [(2, 0.8), (4, 0.8), (2, 0.5), (4, 0.5), (0, 1)]:
        found = []
        for rng in np.random.default_rng(1).spawn(REPETITIONS):
            p = 2 * stats.norm.sf(np.abs(rng.normal(shift * (pi0 * TESTS <= INDEX))))
            found.append([bf.estimators.pi0(p, method) for method in bf.estimators.PI0_METHODS])
        pairs = zip(np.mean(found, axis=0), np.std(found, axis=0), strict=True)
        print(f"| {shift} | {pi0} | {' | '.join(f'{mean:.2f} ± {sd:.2f}' for mean, sd in pairs)} |")


def estimates(p: np.ndarray) -> np.ndarray:
    return np.array([bf.estimators.q_values(p), *(bf.shrinkage.spade(p, variant) for variant in (1, 2, 3))])


def table2_cell(shift: float, pi0: float, repetitions: int = REPETITIONS) -> np.ndarray:
    """Mean squared distance from the null indicator, for the q-value and SPADE 1 to 3."""
    null = pi0 * TESTS > INDEX
    errors = []
    for rng in np.random.default_rng([1, int(shift), int(10 * pi0)]).spawn(repetitions):
        p = 2 * stats.norm.sf(np.abs(rng.normal(shift * ~null)))
        errors.append(np.mean((estimates(p) - null) ** 2, axis=1))
    return np.mean(errors, axis=0)


def table2() -> None:
    header("Effect", "π0", *NAMES)
    for (name, shift), published in PUBLISHED.items():
        for pi0, theirs in zip((0.2, 0.5, 0.8), np.transpose(published), strict=True):
            pairs = zip(table2_cell(shift, pi0), theirs, strict=True)
            cells = " | ".join(f"{ours:.3f} ({slide:.3f})".replace("nan", "?") for ours, slide in pairs)
            print(f"| {name} | {pi0} | {cells} |")


def prostate(figure: str | None) -> None:
    data = bf.datasets.prostate(normalize="none")
    expression = data["expression"]
    complete = expression.isnull().mean("sample") <= 0.1
    kept = data.isel(gene=(complete & (expression.var("sample", ddof=1) > 0.15)).values)
    scores = bf.classical.welch(kept, bf.nulls.permutation(kept, resamples=1000))
    p = 2 * stats.norm.sf(scores["observed"].values)
    q, *spades = estimates(p)
    print(f"\n{complete.size} genes; {int(complete.sum())} pass the first filter and {p.size} both.")
    header("Estimator", "π0", "Genes at most 0.05", "Smallest", "Largest")
    methods = ["smoother", *bf.shrinkage.SPADE_PI0.values()]
    for name, method, values in zip(NAMES, methods, [q, *spades], strict=True):
        numbers = f"{np.sum(values <= 0.05)} | {values.min():.3f} | {values.max():.3f}"
        print(f"| {name} | {bf.estimators.pi0(p, method):.3f} | {numbers} |")
    calls = int(bf.significance(scores, pi0="smoother")["called"].sum())
    print(f"\nWith 1000 relabellings in place of N(0, 1), {calls} genes have a q-value of at most 0.05.")
    if figure:
        draw(q, spades, figure)


def draw(q: np.ndarray, spades: list[np.ndarray], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="0.7", linewidth=1, label="equal")
    for name, values, style in zip(NAMES[1:], spades, ("-", "--", ":"), strict=True):
        order = np.lexsort([values, q])
        axes.plot(q[order], values[order], style, label=name)
    axes.set(xlabel="q-value", ylabel="SPADE", title="Prostate: metastases against primary tumours")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="pi0, means, table2, prostate; by default all")
    parser.add_argument("--figure", help="where to draw q-values against SPADE for the prostate data")
    options = parser.parse_args()
    parts = {
        "pi0": null_shares,
        "means": means,
        "table2": table2,
        "prostate": lambda: prostate(options.figure),
    }
    warnings.simplefilter("ignore", bf.BayesFDRWarning)  # fallbacks of pi0 are part of what is measured
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
