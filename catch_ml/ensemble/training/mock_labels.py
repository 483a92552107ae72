"""Label a mock community's reads from its known sequences."""

import numpy as np
from numpy.typing import NDArray

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.letters import MIN_JUDGED
from catch_ml.detectors.scans.by_reference import scan_reference
from catch_ml.ensemble.features.fit import Fit
from catch_ml.ensemble.features.reference import resembles_reference
from catch_ml.ensemble.mate_gaps import fill_gaps
from catch_ml.reference.database import Reference
from catch_ml.runtime.parallel import Progress, no_progress

MAX_ERROR_SHARE = 0.03  # the usual radius of a species: a read further off is of something else
MIN_GAIN = 3  # edits that a join must save, as read errors explain one or two
LATER_SWITCH_COST = 3  # so each further segment must save as many


def label_mock(
    amplicons: Amplicons,
    members: Reference,
    threads: int | None = None,
    progress: Progress = no_progress,
    denoised: bool = False,
) -> NDArray[np.str_]:
    """`chimera`, `good` or `unclear`, by how much better a join fits than any one member."""
    queries = np.flatnonzero(amplicons.lengths >= MIN_JUDGED)
    filled = fill_gaps(amplicons.sequences, queries, members, threads)
    scores = scan_reference(filled.sequences, queries, members, threads, progress)
    fit = Fit(filled.as_given(scores), amplicons.lengths)
    single = fit.single_edits
    mosaic = fit.edits + LATER_SWITCH_COST * np.maximum(fit["segments"] - 2, 0)
    joined = np.minimum(single, np.minimum(fit["bimera_edits"], mosaic))
    gain, limit = single - joined, MAX_ERROR_SHARE * amplicons.lengths
    chimera = (gain >= MIN_GAIN) & (joined <= limit)
    if denoised:  # no read error is left to explain an exact join
        chimera |= (gain > 0) & (joined == 0)
    # One difference that another member happens to explain is most likely an error, unless nothing else is.
    good = (single <= limit) & ((gain == 0) | ((gain == 1) & (joined > 0)))
    return np.select([~resembles_reference(fit), chimera, good], ["unclear", "chimera", "good"], "unclear")
