"""No amplicon has both strands of its gene. A record with both mates end to end does."""

from functools import cache
from itertools import pairwise, product

from catch_ml.core.letters import IUPAC, reverse_complement
from catch_ml.tidying.known_primers import CONSERVED_SITES

SITE_WORD = 14  # bases of a conserved site: too many to match by chance


def sites_in(letters: str) -> list[tuple[int, bool]]:
    """Where each conserved site starts, and whether it is of the sense strand."""
    strands = _site_words()
    return [
        (start, strands[word])
        for start in range(len(letters) - SITE_WORD + 1)
        if (word := letters[start : start + SITE_WORD]) in strands
    ]


def between_strands(letters: str) -> range:
    """The cuts, if any, that put the conserved sites of each strand in a part of their own."""
    changes = [
        range(left + SITE_WORD, right + 1)
        for (left, one), (right, other) in pairwise(sites_in(letters))
        if one != other
    ]
    return changes[0] if len(changes) == 1 else range(0)


def have_both_strands(records: list[str]) -> bool:
    return sum(bool(between_strands(letters)) for letters in records) > len(records) / 2


@cache
def _site_words() -> dict[str, bool]:
    """The ends of conserved sites, and whether each is of the sense strand."""
    words: dict[str, bool] = {}
    for site, sense in CONSERVED_SITES:
        for bases in product(*(IUPAC[letter] for letter in site[-SITE_WORD:])):
            words |= {"".join(bases): sense, reverse_complement("".join(bases)): not sense}
    return words
