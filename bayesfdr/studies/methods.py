"""Models and classical statistics behind one call, so that a study can treat them alike."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import xarray as xr

from bayesfdr import catalog, classical
from bayesfdr.classical.scoring import is_statistic
from bayesfdr.errors import InputError
from bayesfdr.estimators.null_record import Null

type Choice = str | Callable[..., Any] | None
"""A name from ``bf.classical.STATISTICS`` or ``bayesfdr models``, ``FILE.py:FUNCTION``, or a model function or
a ``bf.classical.Statistic``."""


class Method(NamedTuple):
    """A way to score genes."""

    name: str
    function: Callable[..., Any]
    settings: Mapping[str, Any]

    def scores(self, data: xr.Dataset, null: xr.Dataset, seed: int) -> xr.Dataset:
        """Score the observed and the null genes."""
        if is_statistic(self.function):
            return self.function(data, null, **self.settings)
        model = catalog.build(self.function, data, self.settings)
        from bayesfdr import fit, score

        return score(model, fit(model, seed=seed), null, min_lfc=Null.of(null).rules.threshold, seed=seed)


def null_for(methods: Iterable[Method], data: xr.Dataset, name: str) -> str:
    """The generator that `name` means for these methods, as in :func:`bayesfdr.analyze`."""
    for method in methods:
        if name == "auto" and not is_statistic(method.function):
            from bayesfdr.analysis import null_name
            from bayesfdr.engine.integrate.likelihood import Likelihood

            name = null_name(Likelihood(catalog.build(method.function, data, method.settings)), data, name)
    return name


def check_name(choice: Choice) -> None:
    """Refuse text that names no method, without loading any."""
    known = [*catalog.names(), *classical.STATISTICS]
    if isinstance(choice, str) and choice not in known and ".py:" not in choice:
        raise InputError(f"Unknown method {choice!r}. Use one of {', '.join(known)}, or FILE.py:FUNCTION.")


def resolve(choice: Choice, data: xr.Dataset, settings: Mapping[str, Any] | None = None) -> Method:
    """Find the method that a user means; None is the default model for ``data``."""
    if isinstance(choice, str) and choice in classical.STATISTICS:
        if settings:
            raise InputError(
                f"Settings are for models, and {choice!r} is a classical statistic. Leave them out."
            )
        return Method(choice, classical.STATISTICS[choice], {})
    check_name(choice)
    function = catalog.resolve(choice, data)
    return Method(catalog.name_of(function), function, dict(settings or {}))
