"""The factors that the search crosses. A setting gives each of them a level."""

import numpy as np

type Setting = dict[str, str]

# Each level's odds. The dear ones are drawn less often.
FACTORS: dict[str, dict[str, float]] = {
    "design": {"two groups": 4}
    | dict.fromkeys(["pairs", "batch", "covariate", "slope", "contrast", "interaction"], 1)
    | {"joint": 0.7, "nested subjects": 0.4, "subjects' slopes": 0.4},
    "replicates": {"2": 1, "3": 2, "5": 1.5, "10": 0.7},
    "balance": {"balanced": 2, "unbalanced": 1},
    "values": {"log2": 5, "counts": 4, "proportions": 0.6},
    "noise": {"normal": 1, "heavy tails": 1, "correlated": 1, "real": 4},
    "uneven": {"no": 4}
    | dict.fromkeys(["a noisier cell", "a fifth of the genes", "a bad sample", "own responses"], 1),
    "missing": {"none": 10, "by level": 1.2, "at random": 0.8},
    "changed": {"0": 3, "0.02": 1, "0.1": 2, "0.3": 1.5},
    "direction": {"both": 2, "up": 1},
    "min_lfc": {"0": 12, "0.5": 1},
    "model": {"default": 40}
    | dict.fromkeys(["adaptive", "cao", "student", "three_way", "negative_binomial"], 1),
    # An earlier study of the same tissue. Its effects are ours, ours in half the genes, others, or ours reversed; or
    # they are "strong", and run along the tissue's main pattern of noise.
    "earlier": {"none": 45} | dict.fromkeys(["right", "half right", "irrelevant", "reversed", "strong"], 1),
}
PLAIN = {
    "design": "two groups",
    "replicates": "5",
    "balance": "balanced",
    "values": "log2",
    "noise": "normal",
    "uneven": "no",
    "missing": "none",
    "changed": "0.3",
    "direction": "both",
    "min_lfc": "0",
    "model": "default",
    "earlier": "none",
}
SUBJECTS = ("nested subjects", "subjects' slopes")


def possible(s: Setting) -> bool:
    """Whether the levels make sense together. Other models than the default get the designs that compile quickly."""
    own = s["model"] != "default"
    return not (
        (s["missing"] != "none" and s["values"] != "log2")
        or (s["values"] == "proportions" and s["noise"] == "real")
        or (s["uneven"] == "own responses" and s["design"] != "subjects' slopes")
        or (s["design"] == "pairs" and (s["balance"] != "balanced" or s["replicates"] == "2"))
        or (s["design"] == "joint" and (s["min_lfc"] != "0" or s["missing"] == "by level"))
        or (s["changed"] == "0" and s["direction"] == "up")
        or (s["earlier"] != "none" and (own or s["missing"] == "by level"))
        or (own and s["values"] != ("counts" if s["model"] == "negative_binomial" else "log2"))
        or (
            own
            and (
                s["design"] not in ("two groups", "covariate")
                or s["missing"] != "none"
                or s["min_lfc"] != "0"
            )
        )
    )


def drawn(rng: np.random.Generator, fixed: Setting | None = None) -> Setting:
    """A random setting with these ``fixed`` levels."""
    while True:
        setting = {
            name: str(rng.choice(list(odds), p=np.array([*odds.values()]) / sum(odds.values())))
            for name, odds in FACTORS.items()
        } | (fixed or {})
        if possible(setting):
            return setting
