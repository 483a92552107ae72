"""Which primers the reads carry, and where to cut each read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from catch_ml.alignment.encoding import pack
from catch_ml.alignment.patterns import MAX_PATTERN, find_pattern
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.errors import CatchError, brief
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.trimming import Cuts, oriented, sequences_of, window
from catch_ml.tidying.known_primers import PRIMERS
from catch_ml.tidying.primers import REACH, Attached, cut_lengths, find_primers

ADAPTERS = {"Nextera": "CTGTCTCTTATACACATCT", "TruSeq": "AGATCGGAAGAGC"}
LONG_READ = 600  # beyond what Illumina reads

SOME_TURNED = 0.02  # of reads: fewer may fit the other way round by chance

_MIN_PRIMER = 10  # letters: a shorter one would match by chance
_SURE_MATCH = 16  # bases that do not match by chance
_IS_FORWARD = {primer.name: primer.forward for primer in PRIMERS}


class Primers(NamedTuple):
    """The primers that belong at the start of a finished read, and those whose sites belong at its end."""

    forward: list[Attached]
    reverse: list[Attached]

    @property
    def names(self) -> str:
        return " and ".join(" or ".join(primer.name for primer in group) for group in self if group)


class Inserts(NamedTuple):
    """What lies between the primers, and which of the two each read has."""

    cuts: Cuts
    has_forward: Flags
    has_reverse: Flags


def find_inserts(reads: Reads, primers: Primers, open_ended: bool) -> Inserts:
    """A read is turned if it fits the primers better the other way round.

    An `open_ended` read may run on, past the far primer, into anything.
    """
    heads = _depths(reads, primers.forward, False, False)
    tails = _depths(reads, primers.reverse, True, open_ended)
    turned = np.zeros(len(heads), bool)
    if (unsure := (heads == 0) | ((tails == 0) & bool(primers.reverse))).any():
        others = window(reads, 0, reads.lengths * unsure)
        other_heads = _depths(others, primers.reverse, False, False)
        other_tails = _depths(others, primers.forward, True, open_ended)
        turned = _fit(other_heads, other_tails) > _fit(heads, tails)
        heads, tails = np.where(turned, other_heads, heads), np.where(turned, other_tails, tails)
    cuts = Cuts(heads, reads.lengths - tails, turned)
    return Inserts(cuts, np.where(turned, tails, heads) > 0, np.where(turned, heads, tails) > 0)


def choose_primers(survey: Reads, whole: Flags, given: Primers, open_ended: bool) -> Primers:
    """The `given` primers, and those that the survey shows for an end that was given none.

    `whole` marks the reads to search for a primer at their end.
    """
    if all(given):
        return given
    starts = detected_primers(survey, np.ones(len(whole), bool), False)
    seed = given if any(given) else Primers(sorted(starts, key=lambda p: not _IS_FORWARD.get(p.name))[:1], [])
    turned = find_inserts(survey, seed, open_ended).cuts.turned
    if turned.mean() > SOME_TURNED:
        survey = oriented(survey, turned)
        starts = detected_primers(survey, np.ones(len(whole), bool), False)
    # Reads that do not span the amplicon cannot be turned by one primer, so the other may lead some of them.
    direction = _IS_FORWARD.get(seed.forward[0].name) if seed.forward else None
    opposed = [p for p in starts if direction is not None and _IS_FORWARD.get(p.name) == (not direction)]
    forward = given.forward or [primer for primer in starts if primer not in opposed]
    reverse = given.reverse or detected_primers(survey, whole, True) + opposed
    # Primers that the survey shows at both ends mark a strand no better than none.
    patterns = {primer.pattern for primer in forward}
    return Primers(forward, list({p.pattern: p for p in reverse if p.pattern not in patterns}.values()))


def given_primers(texts: str | Sequence[str]) -> list[Attached]:
    """Primers as people paste them: in any case, with blanks, 5' and 3' marks or inosine, or by name."""
    named = {primer.name.casefold(): primer for primer in PRIMERS}
    primers = []
    for text in (text.strip() for text in (texts if isinstance(texts, str) else ",".join(texts)).split(",")):
        if known := named.get(text.casefold()):
            primers.append(Attached(known.name, known.sequence, False, REACH))
        elif text:
            letters = re.sub(r"^5\W+|\W*3\W+$|[\s-]", "", text).upper().replace("U", "T").replace("I", "N")
            if not re.fullmatch(rf"[ACGTRYSWKMBDHVN]{{{_MIN_PRIMER},{MAX_PATTERN}}}", letters):
                raise CatchError(
                    f"the primer {brief(text)} is neither a known name, such as 515F, nor {_MIN_PRIMER} to "
                    f"{MAX_PATTERN} IUPAC letters; give the part that binds the gene, without adapters"
                )
            primers.append(Attached(letters, letters, False, REACH))
    return primers


def starts_with_known_primer(reads: Reads, rows: Longs) -> Flags:
    return np.any([find_pattern(reads.packed, rows, p.sequence, reach=12).depth for p in PRIMERS], axis=0)


def adapter_starts(reads: Reads, adapters: Sequence[str]) -> Longs:
    """Where each read runs into one of `adapters`, or else its length."""
    stops = reads.lengths
    rows, longest = np.arange(len(stops)), int(stops.max(initial=0))
    for adapter in (ADAPTERS[name] for name in adapters):
        # Two edits in the long adapter, and none in the short one, which would match by chance.
        depths = find_pattern(reads.packed, rows, adapter, reach=longest, error_rate=len(adapter) / 180).depth
        stops = np.where(depths > 0, np.clip(depths - len(adapter), 0, stops), stops)
    return stops


def distinct(reads: Reads, chosen: Flags) -> Amplicons:
    sequences = sequences_of(reads, np.flatnonzero(chosen & (reads.lengths > 0)))
    return Amplicons.merged(sequences, coo_array(np.ones((len(sequences), 1))), ["survey"])


def detected_primers(survey: Reads, chosen: Flags, at_end: bool) -> list[Attached]:
    uniques = distinct(survey, chosen)
    return find_primers(pack(uniques.sequences), uniques.sizes, at_end) if len(uniques) else []


def _fit(heads: Longs, tails: Longs) -> Longs:
    """The last few letters of a degenerate primer can match by chance, so they count for less than it all."""
    return np.minimum(heads, _SURE_MATCH) + np.minimum(tails, _SURE_MATCH)


def _depths(reads: Reads, primers: list[Attached], at_end: bool, anywhere: bool) -> Longs:
    if not primers or not len(reads.lengths):
        return np.zeros(len(reads.lengths), np.int64)
    placed = [p._replace(at_end=at_end, reach=LONG_READ if anywhere else p.reach) for p in primers]
    return cut_lengths(reads.packed, placed, threads=1)
