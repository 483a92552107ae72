"""Notice reads that were never demultiplexed: by their index reads, their headers or their first bases.

Barcodes are a few words, each of them common and unlike the others. That tells them from misread copies of
one barcode, which are rare beside it, and from random bases, whose every variant is about as common.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from catch_ml.alignment.encoding import UNKNOWN, encode, pack
from catch_ml.alignment.patterns import find_pattern
from catch_ml.core.arrays import Bytes, Longs
from catch_ml.core.errors import CatchError
from catch_ml.core.qualities import PHRED_OFFSET
from catch_ml.formats.fastq import FASTQ_BLOCK, LENGTH, Batch
from catch_ml.formats.headers import barcodes_of, indexes_of, run_of, samples_of
from catch_ml.formats.heads import first_batch
from catch_ml.formats.sources import Source
from catch_ml.preparation.adapters import ADAPTERS, adapter_starts
from catch_ml.preparation.artefacts import lit_lengths
from catch_ml.preparation.lanes import Lane, Layout
from catch_ml.preparation.primers import Given
from catch_ml.preparation.reads import Reads, decoded, within_limit
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.trimming import distinct, take, window
from catch_ml.tidying.ends import ReadEnds
from catch_ml.tidying.outer_bases import OUTER_BASES, outer_bases, packed_rows, words_at_both_ends
from catch_ml.tidying.primers import find_primers
from catch_ml.tidying.sites import primers_seen

# Of the largest lanes, as a pool is larger than a sample. In the 1,700 reads of the first, each of 384
# barcodes comes several times. The others are in case that one is odd.
_BYTES_PROBED = (1 << 20, 1 << 17, 1 << 17)
_PLACES_PROBED, _READS_A_PLACE = 32, 32  # in a study of one sample, which is read to its end
_INDEX_BYTES_PROBED = 1 << 18  # as many index reads
_MOST_TAGS = 3000  # however short the reads, as each common tag is compared with every other
_MIN_COPIES = 3  # random words seldom come so often
_MIN_DIFFERENCES = 3  # between barcodes, so that one error cannot turn one into another
_OTHER_SHARE = 0.1  # of reads under further barcodes: tags that jump make a few percent
_MIN_OTHERS = 10  # reads: fewer prove nothing
_WIDTH = 8  # bases compared at a time, as random ones or a spacer may lie beside the barcode
_SHORTEST = 4  # bases of an inline barcode
_LONGEST_LEAD = 24  # bases of barcode and spacer. Further in, a primer's site may be the gene's own.
_TEMPLATE = 100  # bases after those, which stand for the template
_MIN_LED = 0.2  # of reads: on mixed strands each primer leads half, less those that misread it
_SPACER_LENGTHS, _SPACER_SHARE = 4, 0.05  # at least so many lengths have so many of the reads each
_READS_SEARCHED = 40  # for every known primer, to see which are worth seeking in all
_NOISY_READS = 600
_BARCODE_WORD, _NOISY_ERRORS = 16, 0.2  # bases of a noisy read's barcode, and edits per base in a match
_ONE_BARCODE = 0.6  # of the noisy reads with a legible barcode match it, if all have the same
UNLESS_NAMED = ", or call them one in a sample sheet"


def never_demultiplexed(source: Source, evidence: str, otherwise: str = "") -> CatchError:
    return CatchError(
        f"{source.name}: {evidence}, so the reads were never demultiplexed; split them by sample first, "
        f"as cutadapt, qiime demux or the sequencer's software do{otherwise}"
    )


def check_indexes(indexes: Sequence[Source]) -> None:
    """A sample may have two files of index reads."""
    for source in sorted(indexes, key=lambda file: file.stored_size, reverse=True)[: 2 * len(_BYTES_PROBED)]:
        batch = first_batch(source, _INDEX_BYTES_PROBED)
        if batch and _are_several_barcodes(_as_tags(batch.letters())):
            raise never_demultiplexed(source, "holds the barcodes of several samples")


def check_demultiplexed(layout: Layout, settings: ReadSettings, noisy: bool = False) -> list[str]:
    """Returns a warning where headers or `noisy` reads show several samples, but a sheet calls them one."""
    warnings = []
    largest = sorted(layout.lanes, key=lambda lane: -lane.size)
    probes = [
        (lane, next(lane.batches(block), [])) for lane, block in zip(largest, _BYTES_PROBED, strict=False)
    ]
    if len(layout.samples) == 1:
        probes.append((largest[0], _throughout(largest[0])))
    for lane, batches in probes:
        evidence = ""
        if batches and _name_several_samples(batches[0].headers()):
            evidence = "its headers have the barcodes of several samples"
        elif batches and noisy and _end_in_several_barcodes(within_limit(batches[0], lane.forward)):
            evidence = "its reads have several barcodes at their ends"
        if evidence:
            if not layout.named_by_user:
                raise never_demultiplexed(lane.forward, evidence, UNLESS_NAMED)
            warnings.append(f"{lane.forward.name} was taken as the one sample {lane.sample}, but {evidence}.")
        for batch, file, (first, _) in zip(
            [] if noisy else batches, lane.files, settings.windows, strict=False
        ):
            reads = decoded(batch, PHRED_OFFSET, file)
            stops = np.minimum(adapter_starts(reads, list(ADAPTERS)), lit_lengths(reads))
            if _start_with_barcodes(window(reads, first, stops), settings):
                otherwise = ", or cut the barcodes off with --trim-left if they are those of one sample"
                raise never_demultiplexed(file, "its reads start with several barcodes", otherwise)
    return list(dict.fromkeys(warnings))


def _throughout(lane: Lane) -> list[Batch]:
    """A thousand or two of its reads, evenly spread, as the samples of a pool may follow one another."""
    kept: list[list[Batch]] = []
    step, block = 1, int(np.clip(lane.size // _PLACES_PROBED, _BYTES_PROBED[-1], FASTQ_BLOCK))
    if lane.reverse != lane.forward:  # this pass comes on top of the work, so a second file is spared
        lane = lane._replace(reverse=None)
    for number, batches in enumerate(lane.batches(block)):
        if number % step == 0:
            kept.append([batch.part(slice(_READS_A_PLACE)) for batch in batches])
        if len(kept) == 2 * _PLACES_PROBED:
            kept, step = kept[::2], 2 * step
    return list(map(_joined, zip(*kept, strict=True)))


def _joined(batches: Sequence[Batch]) -> Batch:
    offsets = np.cumsum([0, *(len(batch.text) for batch in batches)])
    places = np.concatenate([batch.places for batch in batches])
    places[:, :LENGTH] += np.repeat(offsets[:-1], [batch.records for batch in batches])[:, None]
    return Batch(np.concatenate([batch.text for batch in batches]), places)


def _name_several_samples(headers: list[str]) -> bool:
    # QIIME 1 starts each id with the sample's name, also where it had no barcodes to go by.
    qiime1 = [header.split()[0].rpartition("_")[0] for header in headers if " orig_bc=" in header]
    for labels in barcodes_of(headers), samples_of(headers), qiime1:
        if _are_many(len(labels) - max(Counter(labels).values(), default=0), len(headers)):
            return True
    indexed = [(header, index) for header in headers for index in indexes_of([header]) if not index.isdigit()]
    # A sample that was sequenced twice may have another index in each run.
    runs = np.unique([run_of(header) for header, _ in indexed], return_inverse=True)[1]
    return _are_several_barcodes(_as_tags([index.replace("+", "") for _, index in indexed]), runs)


def _start_with_barcodes(reads: Reads, settings: ReadSettings) -> bool:
    """Spacers differ too, but each has a length of its own, so only reads that are in step are compared."""
    given = [primer for group in Given.of(settings) for primer in group]
    rows = np.arange(len(reads.lengths))
    listed = primers_seen(ReadEnds(reads.packed, rows, np.ones_like(rows), False), _READS_SEARCHED)
    leads = {primer: found for primer in (*given, *listed) if len(found := _leads(primer.sequence, reads))}
    if any(map(_are_spacers, leads.values())):
        return False
    starts = _columns(reads, _LONGEST_LEAD + _TEMPLATE)
    # Whatever the primer is, a gene's own bases do not vary between copies of one template.
    rows = np.flatnonzero(reads.lengths >= _LONGEST_LEAD + _TEMPLATE / 2)
    templates = _distinct(starts[rows, _LONGEST_LEAD:])[1]
    if any(_are_several_barcodes(starts[rows, first : first + _WIDTH], templates) for first in (0, 4, 8)):
        return True
    # Samples may share few templates. Then the primer tells, unless it is only a site in the gene.
    barcoded = [primer for primer, found in leads.items() if _precede(found, starts)]
    if not barcoded or barcoded[0] in given:
        return bool(barcoded)
    uniques = distinct(reads, reads.lengths > 0)
    return bool(find_primers(pack(uniques.sequences), uniques.sizes, at_end=False))


def _end_in_several_barcodes(reads: Reads) -> bool:
    """What a noisy read has at both ends is its barcode, which in one sample the others start with too."""
    probed = take(reads, np.arange(0, len(reads.lengths), len(reads.lengths) // _NOISY_READS + 1))
    outer = outer_bases(probed.packed)
    twice = words_at_both_ends(outer, probed.lengths, _BARCODE_WORD)
    starts, rows = packed_rows(outer[::2]), np.array(list(twice), np.int64)

    @cache
    def is_rare(word: str) -> bool:
        hits = find_pattern(starts, rows, word, reach=OUTER_BASES // 2, error_rate=_NOISY_ERRORS)
        return bool(np.count_nonzero(hits.depth) < _ONE_BARCODE * len(rows))

    others = sum(any(map(is_rare, words)) for words in twice.values())
    # Without barcodes, the few reads that have anything at both ends are those that fold back.
    return _are_many(others, max(len(twice), len(probed.lengths) // 4))


def _leads(primer: str, reads: Reads) -> Longs:
    """The bases before it in each read, below 0 in those without it. Empty unless many have it."""
    rows = np.arange(len(reads.lengths))
    depths = find_pattern(reads.packed, rows[:_READS_SEARCHED], primer, reach=_LONGEST_LEAD).depth
    if np.count_nonzero(depths) < _MIN_LED * len(depths):
        return rows[:0]
    return find_pattern(reads.packed, rows, primer, reach=_LONGEST_LEAD).depth - len(primer)


def _are_spacers(leads: Longs) -> bool:
    """They have many lengths, some with no room for a barcode. Each amplicon may have a set of its own."""
    counts = np.bincount(leads[leads >= 0])
    lengths = np.flatnonzero(counts >= _SPACER_SHARE * counts.sum())
    return len(lengths) >= _SPACER_LENGTHS and bool(lengths[0] < _SHORTEST)


def _precede(leads: Longs, starts: Bytes) -> bool:
    """Whether barcodes come before a primer."""
    # Counted back from the primer, as spacers may come before the barcode or after it.
    for stop in range(0, _LONGEST_LEAD - _SHORTEST + 1, _WIDTH // 2):
        led = np.flatnonzero(leads >= stop + _SHORTEST)
        places = leads[led, None] - stop - 1 - np.arange(_WIDTH)
        tags = np.where(places >= 0, starts[led[:, None], places], 0)
        if len(led) >= _MIN_LED * len(leads) and _are_several_barcodes(tags, leads[led]):
            return True
    return False


def _are_several_barcodes(tags: Bytes, groups: Longs | None = None) -> bool:
    """Whether most `tags` are barcodes, and many differ from the commonest one of their group."""
    known = (tags != UNKNOWN).all(axis=1)
    known[_MOST_TAGS:] = False
    if known.sum() < _MIN_OTHERS:
        return False
    groups = np.zeros(known.sum(), np.int64) if groups is None else groups[known]
    words, word_of_read, copies = _distinct(tags[known])
    common = np.flatnonzero(copies >= _MIN_COPIES)
    variants = ((words[common, None] != words).sum(axis=2) == 1) @ copies
    coded = np.isin(word_of_read, common[variants < copies[common] / 2])
    if coded.mean() <= 0.5:
        return False
    usual: dict[int, int] = {}
    others = 0
    for (group, word), reads in Counter(
        zip(groups[coded].tolist(), word_of_read[coded].tolist(), strict=True)
    ).most_common():
        others += reads * ((words[word] != words[usual.setdefault(group, word)]).sum() >= _MIN_DIFFERENCES)
    return _are_many(others, int(coded.sum()) - len(usual))


def _are_many(others: int, reads: int) -> bool:
    return others >= max(_MIN_OTHERS, _OTHER_SHARE * reads)


def _distinct(rows: Bytes) -> tuple[Bytes, Longs, Longs]:
    """The distinct rows, which of them each row is, and their numbers."""
    whole = np.ascontiguousarray(rows, np.uint8).view(f"V{rows.shape[1]}").ravel()
    _, firsts, inverse, counts = np.unique(whole, return_index=True, return_inverse=True, return_counts=True)
    return rows[firsts], inverse, counts


def _as_tags(texts: Sequence[str]) -> Bytes:
    width = max([1, *map(len, texts)])
    joined = "".join(text.ljust(width, "A") for text in texts)
    return encode(re.sub("[^ACGT]", "N", joined)).reshape(len(texts), width)


def _columns(reads: Reads, width: int) -> Bytes:
    """The first bases of each read, UNKNOWN past its end."""
    steps = np.arange(width)
    bases = np.append(reads.bases, np.uint8(UNKNOWN)).take(reads.starts[:-1, None] + steps, mode="clip")
    return np.where(steps < reads.lengths[:, None], bases, UNKNOWN).astype(np.uint8)
