"""Name the amplicon of each prepared sequence, from its mark: a bit for each assay that gave it."""

from collections import Counter
from itertools import combinations

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Longs
from catch_ml.preparation.assays import BARE, Assay
from catch_ml.preparation.joining import Gaps
from catch_ml.preparation.streaming import Streamed

_SHARED = 0.1  # of an assay's reads: if so many have the sequences of another, the two are one amplicon


def assay_marks(amplicons: Amplicons, samples: list[Streamed], gaps: Gaps) -> list[int]:
    marks = dict.fromkeys(amplicons.sequences, 0)
    for sample in samples:
        for sequence in sample.merged.sequences:
            marks[sequence] |= sample.assays[sequence]
        for halves in filter(gaps.wholes.__contains__, sample.joined.sequences):
            marks[gaps.wholes[halves]] |= sample.assays[halves]
    return list(marks.values())


def united_marks(marks: list[int], rows: Longs) -> list[int]:
    """Those of the sequences that were pooled into `rows`."""
    united = [0] * (int(rows.max()) + 1)
    for mark, row in zip(marks, rows.tolist(), strict=True):
        united[row] |= mark
    return united


def amplicon_names(marks: list[int], sizes: list[int], assays: list[Assay]) -> list[str]:
    """By sequence. Versions of one primer, or samples whose primers were off, give the same sequences."""
    reads: Counter[int] = Counter()
    for mark, size in zip(marks, sizes, strict=True):
        reads[mark] += size

    def shared(*numbers: int) -> int:
        return sum(size for mark, size in reads.items() if all(mark >> number & 1 for number in numbers))

    amplicons = [{number} for number in range(len(assays))]
    for first, second in combinations(range(len(assays)), 2):
        if shared(first, second) > _SHARED * min(shared(first), shared(second)):
            both = amplicons[first] | amplicons[second]
            amplicons = [both if number in both else own for number, own in enumerate(amplicons)]
    names = [_name([assays[number] for number in sorted(own)]) for own in amplicons]
    name_of = {mark: names[(mark & -mark).bit_length() - 1] for mark in reads}  # by its first assay
    return [name_of[mark] for mark in marks]


def _name(assays: list[Assay]) -> str:
    return " + ".join(dict.fromkeys(assay.name for assay in assays if assay.sites)) or BARE.name
