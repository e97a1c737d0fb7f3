"""``bayesfdr demo``: a whole analysis that needs no files and no network."""

from pathlib import Path

from bayesfdr.cli.answer import files, publish
from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import Fdr, Out, Seed, Threads
from bayesfdr.cli.publish import check_folder


def demo(out: Out = Path("bayesfdr-demo"), fdr: Fdr = 0.05, seed: Seed = 0, threads: Threads = None) -> None:
    """Analyse simulated data, and compare the list with the truth.

    The data are the first simulation of Cao & Zhang (2010), and the model is theirs.
    """
    check_folder(out, files())
    say("Simulating 1,000 genes in 6 against 6 samples")
    from bayesfdr.analysis import analyze
    from bayesfdr.models import cao
    from bayesfdr.studies.simulate import paper

    data = paper(seed=seed)
    result = analyze(data, cao, fdr=fdr, seed=seed, threads=threads, progress=say)
    publish(result, out)
    called, changed = result["significance"].to_dataset()["called"].values, data["changed"].values
    show(
        f"\nThe truth: {changed.sum()} genes were changed, many of them slightly. "
        f"Of the {called.sum()} called, {(called & changed).sum()} are among them."
    )
