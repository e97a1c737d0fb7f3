"""Draw variables through the model's own graph, given the values of others."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from bayesfdr.engine.graph.source import Source, rebuilt

type Values = Mapping[str, np.ndarray]


def forward(
    source: Source,
    outputs: list[Variable],
    given: Iterable[str],
    rows: np.ndarray,
    gene_axes: Mapping[str, int],
    rng: np.random.Generator,
) -> Callable[[Values], list[np.ndarray]]:
    """A function from one draw of the ``given`` variables to one of the outputs, for the genes in ``rows``.

    ``gene_axes`` locates the genes in each named variable that has them. Whatever is not given is drawn.
    """
    model = source.model
    stand_ins = {
        model[name]: pt.TensorType(model[name].dtype, (None,) * model[name].ndim)(name) for name in given
    }
    inputs = set(stand_ins.values())
    # What reads the data may summarise all genes, so it is drawn for all of them.
    reads_data = not set(model.data_vars).isdisjoint(ancestors(outputs, blockers=stand_ins))
    length = source.length("gene") if reads_data else len(rows)
    spread = np.zeros(length, int)
    spread[place := rows if reads_data else np.arange(length)] = np.arange(len(rows))
    stand_ins[model.dim_lengths["gene"]] = pt.constant(length, dtype="int64")
    graphs = [rebuilt(output, stand_ins) for output in outputs]
    needed = [v for v in ancestors(graphs) if v in inputs]
    function = pm.pytensorf.compile(needed, graphs, random_seed=int(rng.integers(2**31)), mode="FAST_COMPILE")

    def genes(name: str, value: np.ndarray, index: np.ndarray) -> np.ndarray:
        return value.take(index, gene_axes[name]) if name in gene_axes else value

    def draw(values: Values) -> list[np.ndarray]:
        found = function(*(np.asarray(genes(v.name, values[v.name], spread), v.dtype) for v in needed))
        return [genes(v.name, value, place) for v, value in zip(outputs, found, strict=True)]

    return draw
