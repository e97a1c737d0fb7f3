"""What the rows of the matrix are called."""

import re

_PLURALS = {"taxon": "taxa", "genus": "genera", "phylum": "phyla", "locus": "loci", "bacterium": "bacteria"}
_PLURALS |= {"species": "species"}
_SINGULARS = {many: one for one, many in _PLURALS.items()}
_HISSING = "(ss|us|x|ch|sh)"


def plural(feature: str) -> str:
    """Give "proteins" for "protein". Of several words, the last is changed."""
    head, space, word = feature.rpartition(" ")
    regular = re.sub(_HISSING + "$", r"\1e", re.sub("(?<![aeiou])y$", "ie", word)) + "s"
    return head + space + _PLURALS.get(word.lower(), regular)


def singular(features: str) -> str:
    """Give "protein" for "proteins", and for "protein"."""
    head, space, word = features.rpartition(" ")
    regular = re.sub(_HISSING + "es$|(?<![su])s$", r"\1", re.sub("ies$", "y", word))
    return head + space + _SINGULARS.get(word.lower(), regular)
