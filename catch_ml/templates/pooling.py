"""Tidying for noisy reads: each plain copy of a template becomes its consensus, and the rest stand alone."""

from itertools import compress

import numpy as np

from catch_ml.core.amplicons import Amplicons
from catch_ml.runtime.parallel import Progress, chunks
from catch_ml.templates.bare_reads import BareReads
from catch_ml.templates.errors import Errors
from catch_ml.templates.gathered import LONGEST_FLANK, Gathered
from catch_ml.templates.ligations import find_ligated
from catch_ml.templates.placing import place
from catch_ml.templates.rounds import find_templates
from catch_ml.tidying.flanks import find_cores
from catch_ml.tidying.steps import Tidied

_LOOSE_END = 20  # bases beyond a template's end: more are a flank whose primer was misread
_RULERS = 40
_CUT_AT_ONCE = 10_000  # reads


def tidy_noisy(amplicons: Amplicons, threads: int | None, progress: Progress) -> tuple[Tidied, Errors]:
    cores, flanks = find_cores(amplicons.sequences, threads)
    # The models learned from templates for which a sequence counts once. Its form still gets all its reads.
    reads = BareReads(amplicons.sequences, cores, np.ones(len(amplicons), np.int64))
    gathered = find_templates(reads, threads, progress)
    templates, errors = gathered.templates, gathered.errors
    ruled = gathered if templates else _beside_plain_reads(reads, errors, threads)
    ligated = find_ligated(reads.at, ruled.placed, ruled.templates, threads)
    copies, overhangs = gathered.copies & ~ligated, ruled.overhangs
    heads, tails = overhangs * ((overhangs > _LOOSE_END) & (overhangs <= LONGEST_FLANK))

    forms = [templates[row] if copy else "" for row, copy in zip(gathered.closest, copies, strict=True)]
    alone = np.flatnonzero(~copies)
    for part in chunks(0, len(alone), _CUT_AT_ONCE):
        for row, read in zip(alone[part], reads.at(alone[part]), strict=True):
            forms[row] = read[heads[row] : len(read) - tails[row]]
    # A short amplicon's second copy may pass for a flank. Cut off, it would leave the form of sound reads.
    sound = set(compress(forms, ~ligated))
    for row in np.flatnonzero(ligated):
        if forms[row] in sound:
            forms[row], heads[row] = reads.at(row[None])[0], 0
    pooled = Amplicons.merged(forms, amplicons.counts, amplicons.samples)

    pooling = (
        f"with about {errors.rate:.1%} errors. Templates: {len(templates):,}, whose verdicts hold for their "
        f"plain copies, {amplicons.sizes[copies].sum():,} of {amplicons.sizes.sum():,} reads."
    )
    notices = [f"These are noisy long reads, {pooling if templates else 'too few or varied for templates.'}"]
    notices += [f"Ignored {flanks} when judging; the output has the reads as they came."] * bool(flanks)
    notices += [f"{ligated.sum():,} reads hold more than one amplicon (concatemers)."] * bool(ligated.any())
    offset = np.where(cores.turned, cores.tails, cores.heads) + heads
    ranked = bool(templates) or amplicons.has_abundances
    return Tidied(pooled, cores.turned, offset, ligated, ranked, notices, []), errors


def _beside_plain_reads(reads: BareReads, errors: Errors, threads: int | None) -> Gathered:
    """With too few reads for a template, those just under the median length show where an amplicon ends."""
    some = sorted(reads.at(reads.drawn[: 4 * _RULERS]), key=len)
    rulers = some[len(some) // 4 : len(some) // 2 + 1]
    return Gathered(rulers, place(reads.at, np.arange(len(reads.sequences)), rulers, threads), errors)
