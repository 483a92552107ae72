"""The primers that the user names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from catch_ml.alignment.patterns import MAX_PATTERN
from catch_ml.core.errors import CatchError, brief
from catch_ml.preparation.settings import ReadSettings
from catch_ml.tidying.known_primers import PRIMERS, Primer, primer_named
from catch_ml.tidying.sites import Site

_MIN_PRIMER = 10  # letters: a shorter one would match by chance
_ABSENT = "none"
_BY_SEQUENCE = {primer.sequence: primer for primer in PRIMERS}


class Given(NamedTuple):
    """The primers of each end, in an order that does not depend on the user's."""

    forward: list[Primer]
    reverse: list[Primer]

    @classmethod
    def of(cls, settings: ReadSettings) -> Given:
        return cls(_parsed(settings.forward_primer, True), _parsed(settings.reverse_primer, False))

    def has_any(self, *sites: Site) -> bool:
        return any(site.primer in self.forward or site.primer in self.reverse for site in sites)

    def partner(self, site: Site) -> Site | None:
        """The one primer that was given for the other end, which hardly any read has."""
        others = self.reverse if site.primer.forward else self.forward
        return Site.trusted(others[0]) if len(others) == 1 else None


def says_absent(settings: ReadSettings) -> bool:
    """Whether the user says that one end has no primer."""
    texts = (*_texts(settings.forward_primer), *_texts(settings.reverse_primer))
    return _ABSENT in map(str.casefold, texts)


def _texts(given: str | Sequence[str]) -> list[str]:
    joined = given if isinstance(given, str) else ",".join(given)
    return [text for text in map(str.strip, joined.split(",")) if text]


def _parsed(given: str | Sequence[str], forward: bool) -> list[Primer]:
    primers = {_primer(text) for text in _texts(given) if text.casefold() != _ABSENT}
    # Without a source, it differs from the listed primer of that name, which may be tried beside it.
    return sorted(primer._replace(forward=forward, source="") for primer in primers)


def _primer(text: str) -> Primer:
    """As people paste it: in any case, with blanks, 5' and 3' marks or inosine, or by name."""
    if known := primer_named(text):
        return known
    letters = re.sub(r"^5\W+|\W*3\W+$|[\s-]", "", text).upper().replace("U", "T").replace("I", "N")
    if not re.fullmatch(rf"[ACGTRYSWKMBDHVN]{{{_MIN_PRIMER},{MAX_PATTERN}}}", letters):
        raise CatchError(
            f"the primer {brief(text)} is neither a known name, such as 515F, nor {_MIN_PRIMER} to "
            f"{MAX_PATTERN} IUPAC letters; give the part that binds the gene, without adapters"
        )
    return _BY_SEQUENCE.get(letters) or Primer(letters, letters, marker="", forward=True)
