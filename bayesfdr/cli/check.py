"""``bayesfdr check``: how a model would be run on these data."""

from bayesfdr.cli.console import show
from bayesfdr.cli.options import DataOptions, ModelOptions


def check(data: DataOptions, model: ModelOptions) -> None:
    """Show how a model is understood and integrated, and catch its mistakes."""
    settings = model.settings
    experiment = data.read()
    function = model.load(experiment)

    from bayesfdr.studies.check import check as check_model

    show(str(check_model(function, experiment, settings=settings)))
