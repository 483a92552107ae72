"""Prepare noisy long reads: cut their flanks, filter them, and leave each on the strand on which it was read.

Nearly every read is unique, so their qualities wait in a temporary file until the order of the sequences is
known. Sorting them in memory would take half as much again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, compress
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np
from scipy.sparse import coo_array

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Bytes, Flags, Longs, starts_of
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import Qualities
from catch_ml.formats.fastq import Batch
from catch_ml.formats.metering import check_unpacking
from catch_ml.formats.sources import Source
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.losses import FATES, KEPT, TOO_LONG, account, check_any_kept, loss_warnings
from catch_ml.preparation.multiplexing import PoolWatch
from catch_ml.preparation.noisy_amplicons import NoisyLibrary
from catch_ml.preparation.noisy_filter import Measured, noisy_fates
from catch_ml.preparation.noisy_flanks import learn_library
from catch_ml.preparation.plan import Plan
from catch_ml.preparation.prepared import Prepared
from catch_ml.preparation.reads import within_limit
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.streaming import STAGE
from catch_ml.preparation.trimming import expected_errors, sequences_of, window
from catch_ml.runtime.parallel import Progress, in_threads, thread_count
from catch_ml.tidying.flanks import described, drawn_by_hash

_SCORES_IN_MEMORY = 1 << 27  # bytes
_DRAWN, _DRAWN_OF_A_SAMPLE = 4000, 30  # reads to learn from: dozens of an amplicon with 1% of the study
_BATCHES_A_THREAD = 2  # that are read at a time

type _Reader = Callable[[Lane], Iterator[Sequence[Batch]]]


class _Raw(NamedTuple):
    sample: int
    source: Source
    batch: Batch


class _Cut(NamedTuple):
    sequences: list[str]
    scores: Bytes
    measured: Measured


def prepare_noisy(
    layout: Layout, settings: ReadSettings, threads: int | None, progress: Progress
) -> Prepared:
    if settings.windows[0][1]:
        raise CatchError(
            f"{layout.lanes[0].forward.name}: holds noisy long reads, as from Nanopore, which begin at "
            "either end of the gene, so --truncate would keep different parts of it; leave it out"
        )
    watch, doubts = PoolWatch(layout, settings, noisy=True), list[str]()
    library, warnings = learn_library(_drawn_reads(layout), settings)
    samples, sequences, parts = layout.samples, list[str](), list[Measured]()
    fates = np.zeros((len(samples), FATES), np.int64)
    with SpooledTemporaryFile(_SCORES_IN_MEMORY) as scores:
        for raws in batched(
            _raw_batches(layout, partial(watch.batches, warnings=doubts), progress),
            _BATCHES_A_THREAD * thread_count(threads),
            strict=False,
        ):
            for raw, cut in zip(
                raws, in_threads(partial(_cut, library, settings), raws, threads), strict=True
            ):
                sequences += cut.sequences
                scores.write(cut.scores.data)
                parts.append(cut.measured)
                fates[raw.sample, TOO_LONG] += raw.batch.records - len(cut.sequences)
        reads = Measured(*map(np.concatenate, zip(*parts, strict=True)))
        fate_of_read, rule = noisy_fates(reads, [each.shortest for each in library.amplicons], settings)
        np.add.at(fates, (reads.samples, fate_of_read), 1)
        check_any_kept(fates, layout.lanes[0].forward.name)
        amplicons, qualities, numbers = _dereplicated(sequences, scores, reads, fate_of_read == KEPT, samples)
    cut_off = described([each.flanks for each in library.amplicons]) or "nothing"
    notice = f"Took these for noisy long reads, as from Nanopore. Cut off {cut_off}. Kept reads with {rule}."
    parameters = Plan(settings).described() | {
        "forward_primers": [primer.sequence for primer in library.primers if primer.forward],
        "reverse_primers": [primer.sequence for primer in library.primers if not primer.forward],
        "min_length": settings.min_length,
        "max_errors": settings.max_errors,
        "noisy": True,
    }
    names = [each.name for each in library.amplicons]
    return Prepared(
        amplicons,
        qualities,
        *account(fates, samples, merges=False),
        parameters,
        layout.paths,
        [*layout.notices, notice],
        doubts + warnings + loss_warnings(fates, samples),
        [names[number] for number in numbers.tolist()],
        noisy=True,
        forward_words=library.forward_words,
    )


def _raw_batches(layout: Layout, batches: _Reader, progress: Progress) -> Iterator[_Raw]:
    by_sample = layout.by_sample
    for sample, lanes in enumerate(by_sample.values()):
        yield from _batches_of(sample, lanes, batches)
        progress(STAGE, sample + 1, len(by_sample))


def _batches_of(sample: int, lanes: list[Lane], batches: _Reader) -> Iterator[_Raw]:
    packed, unpacked = sum(lane.size for lane in lanes), 0
    for lane in lanes:
        for (batch,) in batches(lane):
            unpacked += len(batch.text)
            check_unpacking(lane.forward.name, packed, unpacked)
            yield _Raw(sample, lane.forward, batch)


def _drawn_reads(layout: Layout) -> list[str]:
    """Some of the whole study, and a few of each sample however shallow. Their order plays no part."""
    of_study, of_samples = list[str](), list[str]()
    for sample, lanes in enumerate(layout.by_sample.values()):
        own: list[str] = []
        for raw in _batches_of(sample, lanes, Lane.batches):
            reads = within_limit(raw.batch, raw.source)
            own = _thinned(own + sequences_of(reads, np.arange(len(reads.lengths))))
        of_samples += drawn_by_hash(own, _DRAWN_OF_A_SAMPLE)
        of_study = _thinned(of_study + own)
    return sorted({*drawn_by_hash(of_study, _DRAWN), *of_samples})


def _thinned(sequences: list[str]) -> list[str]:
    return drawn_by_hash(sequences, _DRAWN) if len(sequences) > 4 * _DRAWN else sequences


def _cut(library: NoisyLibrary, settings: ReadSettings, raw: _Raw) -> _Cut:
    reads = within_limit(raw.batch, raw.source)
    amplicons, cores = library.cores(reads)
    heads = np.maximum(cores.heads, settings.windows[0][0])
    reads, rows = window(reads, heads, reads.lengths - cores.tails), np.arange(len(reads.lengths))
    samples = np.full_like(rows, raw.sample)
    flanked = cores.heads + cores.tails > 0
    measured = Measured(samples, amplicons, reads.lengths, expected_errors(reads), cores.primed, flanked)
    return _Cut(sequences_of(reads, rows), reads.scores, measured)


def _dereplicated(
    sequences: list[str], scores: IO[bytes], reads: Measured, kept: Flags, samples: list[str]
) -> tuple[Amplicons, Qualities, Longs]:
    """What `Tally` and `pool` would give, and each sequence's amplicon. `scores` has those of all reads."""
    sequences, columns = list(compress(sequences, kept)), reads.samples[kept]
    ones = np.ones(len(columns), np.int64)
    counts = coo_array((ones, (np.arange(len(columns)), columns)), shape=(len(columns), len(samples)))
    amplicons = Amplicons.merged(sequences, counts, samples)
    keys = amplicons.unique_of_record * len(samples) + columns
    _, firsts, cells, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    places, lengths = starts_of(reads.lengths)[:-1][kept], reads.lengths[kept]
    starts = starts_of(lengths[firsts])
    means = np.empty(starts[-1], np.uint8)

    def scores_of(read: int) -> Bytes:
        scores.seek(places[read])
        return np.frombuffer(scores.read(lengths[read]), np.uint8)

    by_cell, bounds = np.argsort(cells), starts_of(sizes)
    for cell in np.argsort(firsts):  # in the order of the file
        total = sum(scores_of(read).astype(np.int64) for read in by_cell[bounds[cell] : bounds[cell + 1]])
        means[starts[cell] : starts[cell + 1]] = (2 * total + sizes[cell]) // (2 * sizes[cell])
    rows, repeated = np.arange(len(amplicons)), bool(sizes.max() > 1)
    numbers = np.full(len(amplicons), reads.amplicons.max())
    np.minimum.at(numbers, amplicons.unique_of_record, reads.amplicons[kept])
    amplicons = replace(amplicons, unique_of_record=rows, has_abundances=repeated)
    return amplicons, Qualities(means, starts), numbers
