"""Raw reads in bulk: batches of FASTQ records, paired with their mates and decoded."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from catch_ml.alignment.encoding import Packed, encode
from catch_ml.core.arrays import Bytes, Longs, starts_of
from catch_ml.core.errors import CatchError, brief
from catch_ml.core.letters import MAX_LENGTH, PAST_MAX_LENGTH
from catch_ml.core.qualities import MAX_SCORE, PHRED_OFFSET
from catch_ml.formats.fastq import FASTQ_BLOCK, HEADER, LENGTH, LETTERS, QUALITIES, Batch, fastq_batches
from catch_ml.formats.sources import Source
from catch_ml.runtime.jit import kernel, step

_BLANK, _ONE, _FOUR = b" 14"
_SLASH, _DOT, _UNDERSCORE, _COLON = b"/._:"
_FOREIGN = 8  # a bit that no base code has
_CODES = np.full(256, _FOREIGN, np.uint8)
_CODES[list(b"ACGTURYSWKMBDHVN.")] = _CODES[list(b"acgturyswkmbdhvn.")] = encode("ACGTT" + "N" * 12)


class Reads(NamedTuple):
    """Base codes as in `Packed`, with a Phred score for each."""

    bases: Bytes
    scores: Bytes
    starts: Longs

    @property
    def packed(self) -> Packed:
        return Packed(self.bases, self.starts)

    @property
    def lengths(self) -> Longs:
        return np.diff(self.starts)

    @classmethod
    def empty(cls, lengths: Longs) -> Reads:
        starts = starts_of(lengths)
        return cls(np.empty(starts[-1], np.uint8), np.empty(starts[-1], np.uint8), starts)

    @classmethod
    def joined(cls, parts: list[Reads]) -> Reads:
        bases, scores, lengths = zip(
            *((part.bases, part.scores, part.lengths) for part in parts), strict=True
        )
        return cls(np.concatenate(bases), np.concatenate(scores), starts_of(np.concatenate(lengths)))


def paired_batches(
    forward: Source, reverse: Source, block: int = FASTQ_BLOCK
) -> Generator[tuple[Batch, Batch]]:
    """Batches of mates, whose names agree. One file in both roles holds its mates in turns."""
    if forward == reverse:
        pairs = _in_turns(fastq_batches(forward, block), forward)
    else:
        pairs = _in_step(fastq_batches(forward, block), fastq_batches(reverse, block), forward, reverse)
    done = 0
    for left, right in pairs:
        if (row := first_stranger(left, right)) < left.records:
            if forward == reverse:
                raise CatchError(
                    f"{forward.name}: holds mates in turns, but {brief(left.header(row))} is not followed by "
                    "its own; give the pairs in two files, as fasterq-dump writes them"
                )
            raise CatchError(
                f"{forward.name} and {reverse.name}: the mates of pair {done + row + 1:,} do not match "
                f"({brief(left.header(row))} and {brief(right.header(row))}); the files are from different "
                "samples, or were filtered or sorted separately, so give the original files"
            )
        done += left.records
        yield left, right


def decoded(batch: Batch, offset: int, source: Source) -> Reads:
    """`offset` is the character code of quality 0."""
    if (lengths := batch.places[:, LENGTH]).max(initial=0) > MAX_LENGTH:
        longest = batch.header(int(lengths.argmax()))
        raise CatchError(f"{source.name}: record {brief(longest)} {PAST_MAX_LENGTH}")
    reads = Reads.empty(lengths)
    if (row := _decode(batch, offset, _CODES, reads)) < batch.records:
        raise CatchError(
            f"{source.name}: record {brief(batch.header(row))} holds a character that is neither a "
            "nucleotide nor a Phred quality; give base-space FASTQ, as the sequencer wrote it"
        )
    return reads


def within_limit(batch: Batch, source: Source) -> Reads:
    """Long reads, but for those past `MAX_LENGTH`, of which a real run holds a few."""
    places = batch.places[batch.places[:, LENGTH] <= MAX_LENGTH]
    return decoded(Batch(batch.text, places), PHRED_OFFSET, source)


def _in_step(
    lefts: Iterator[Batch], rights: Iterator[Batch], forward: Source, reverse: Source
) -> Iterator[tuple[Batch, Batch]]:
    left, right = next(lefts, None), next(rights, None)
    done = 0
    while left and right:
        count = min(left.records, right.records)
        done += count
        yield left.part(slice(count)), right.part(slice(count))
        left = left.part(slice(count, None)) if left.records > count else next(lefts, None)
        right = right.part(slice(count, None)) if right.records > count else next(rights, None)
    if left or right:
        short, long = (reverse, forward) if left else (forward, reverse)
        raise CatchError(
            f"{short.name}: ends after {done:,} reads, but its mate {long.name} has more; the file is "
            "truncated or was filtered on its own, so give the original files"
        )


def _in_turns(records: Iterator[Batch], source: Source) -> Iterator[tuple[Batch, Batch]]:
    odd = None
    for batch in records:
        if odd:
            yield odd, batch.part(slice(1))
            batch = batch.part(slice(1, None))
        even = batch.records // 2 * 2
        if even:
            yield batch.part(slice(0, even, 2)), batch.part(slice(1, even, 2))
        odd = batch.part(slice(even, None)) if even < batch.records else None
    if odd:
        raise CatchError(f"{source.name}: the last read has no mate; the file is truncated, so copy it again")


@kernel
def _decode(batch: Batch, offset: int, codes: Bytes, reads: Reads) -> int:
    """Returns the first record with a foreign character, or the number of records."""
    for row in range(len(batch.places)):
        start, stop = reads.starts[row], reads.starts[row + 1]
        letters, bases = batch.text[batch.places[row, LETTERS] :], reads.bases[start:stop]
        qualities, scores = batch.text[batch.places[row, QUALITIES] :], reads.scores[start:stop]
        seen = highest = np.uint8(0)
        for position in range(len(bases)):
            bases[position] = code = codes[letters[position]]
            seen |= code
        for position in range(len(scores)):
            scores[position] = score = np.uint8(qualities[position] - offset)
            highest = score if score > highest else highest
        if seen >= _FOREIGN or highest > MAX_SCORE:
            return row
    return len(batch.places)


@kernel
def first_stranger(left: Batch, right: Batch) -> int:
    """The first row whose two records are not mates, or the number of rows."""
    for row in range(len(left.places)):
        if not _are_mates(left.text[left.places[row, HEADER] :], right.text[right.places[row, HEADER] :]):
            return row
    return len(left.places)


@step
def _are_mates(first: Bytes, second: Bytes) -> bool:
    """Names must be equal up to a blank, except for a final mate number as in `/1` and `/2`."""
    end = 0
    while first[end] == second[end] and first[end] > _BLANK:
        end += 1
    if first[end] <= _BLANK or second[end] <= _BLANK:
        return first[end] <= _BLANK and second[end] <= _BLANK
    return name_length(first) == end == name_length(second)


@step
def name_length(header: Bytes) -> int:
    """Up to the first blank, or to a final mate number."""
    end = 0
    while header[end] > _BLANK:
        end += 1
    marked = end > 1 and header[end - 2] in (_SLASH, _DOT, _UNDERSCORE, _COLON)
    return end - 1 if marked and _ONE <= header[end - 1] <= _FOUR else end
