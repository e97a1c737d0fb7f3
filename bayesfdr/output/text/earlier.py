"""The part of earlier studies in a result, in words."""

import math

from bayesfdr.output import borrowed
from bayesfdr.output.findings import Findings
from bayesfdr.output.text.words import joined

FEW_MATCHED = 0.2
NO_AGREEMENT = 0.1  # in correlation


def answer(found: Findings) -> list[str]:
    """What the list would be without them."""
    if not found.experiment.earlier:
        return []
    them = "the earlier study" if len(found.experiment.earlier.signed) == 1 else "the earlier studies"
    if not borrowed.borrowed(found):
        return [f"This model does not read {them}, so nothing was borrowed. The default models do."]
    alone = borrowed.q_and_p_alone(found)[0] <= found.fdr
    model = found.result["alone"].attrs["model"]
    by = f" by the model {model}" * (model != found.result.attrs.get("model"))
    said = f"Without {them}, {found.genes(count := int(alone.sum()))} would be called{by}"
    return [said + f", {int((alone & found.called).sum()):,} of them on this list." if count else said + "."]


def facts(found: Findings) -> list[tuple[str, str]]:
    """How many genes each study matched, and how well it agrees."""
    return [("Earlier study", _agreement(found, study)) for study in borrowed.studies(found)]


def _agreement(found: Findings, study: borrowed.Study) -> str:
    said = f"{study.name}: {study.matched:,} of the {found.genes(found.score.size)} tested were matched."
    if study.matched < FEW_MATCHED * found.score.size:
        said += " That is few. Give its whole table, not its top rows, and check the kind of id."
    if math.isnan(study.correlation):
        return said
    said += f" The two studies' statistics have a rank correlation of {study.correlation:.2f}."
    if math.isnan(study.same_way):
        return f"{said} A joint test has no direction, so only their sizes count."
    said += (
        f" Of its {study.strongest:,} strongest {found.nouns}, {study.same_way:.0%} move the same way here"
    )
    if study.correlation < -NO_AGREEMENT and study.same_way < 0.5:
        return f"{said}. Its comparison may be the other way round, which does no harm: the direction is learned."
    return f"{said}; chance would give half."


def methods(found: Findings, shipped: bool) -> list[str]:
    """Their part in the methods paragraph."""
    if not borrowed.borrowed(found):
        return []
    studies, noun = borrowed.studies(found), found.noun
    named = joined([f"{study.name}, with {study.matched:,} {found.nouns} matched" for study in studies], 8)
    directed = any(not math.isnan(study.same_way) for study in studies)
    what = (
        f"probability of a change and its expected size{' and direction' * directed}"
        if shipped
        else "distribution"
    )
    source = "an earlier, independent study" if len(studies) == 1 else "earlier, independent studies"
    said = f"The prior {what} depended on the {noun}'s result in {source} ({named})"
    said += ", to a degree that was estimated from the present data." if shipped else "."
    alone = int((borrowed.q_and_p_alone(found)[0] <= found.fdr).sum())
    return [said, f"Without that prior, {found.genes(alone)} {'was' if alone == 1 else 'were'} called."]
