"""The letters of a sequence: IUPAC DNA, and what else people write for it."""

import re
from collections.abc import Sequence

from Bio.Data import IUPACData

from catch_ml.core.errors import CatchError, brief

MAX_LENGTH = 20_000  # four times a whole ribosomal operon, and positions still fit in 16 bits
MIN_JUDGED = 40  # bases: a shorter read has no room for a telling stretch of each of two parents
MATE_GAP = "N" * 10  # between mates that do not meet, for any number of bases; as DADA2 joins them
SHORTEST_HALF = 50  # bases on either side of it: fewer tell too few taxa apart
PAST_MAX_LENGTH = f"is longer than the limit of {MAX_LENGTH:,} bases; give amplicons, not genomes"
IUPAC = {letter: IUPACData.ambiguous_dna_values[letter] for letter in IUPACData.ambiguous_dna_letters}

_LETTERS = "".join(IUPAC).encode()
_TO_DNA = bytes.maketrans(_LETTERS.lower() + b"UuXx", _LETTERS + b"TTNN")
_GAPS = b"-.~ \t"
_MATE_GAP = re.compile(f"[^N]{MATE_GAP}(?!N)")
_COMPLEMENTS = str.maketrans(IUPACData.ambiguous_dna_complement)


def reverse_complement(sequence: str) -> str:
    return sequence.translate(_COMPLEMENTS)[::-1]


def halves_of(sequence: str) -> list[str]:
    """Both halves of joined mates, or else the whole sequence. Other runs of N stand for so many bases."""
    gap = sequence.count(MATE_GAP) == 1 and _MATE_GAP.search(sequence, SHORTEST_HALF - 1)
    if not gap or len(sequence) - gap.end() < SHORTEST_HALF:
        return [sequence]
    return [sequence[: gap.start() + 1], sequence[gap.end() :]]


def as_dna(letters: list[str], headers: Sequence[str], file_name: str) -> list[str]:
    """Upper-case IUPAC DNA without gaps, from one line each. `headers` and `file_name` are for messages."""

    def refusal(record: int, problem: str) -> CatchError:
        name = re.split(r"[\s;]", headers[record].strip())[0]
        return CatchError(f"{file_name}: record {brief(name)} {problem}")

    text = "\n".join(letters).encode()
    if text.translate(None, _LETTERS + b"\n"):
        text = text.translate(_TO_DNA, _GAPS)
        if foreign := text.translate(None, _LETTERS + b"\n"):
            raise refusal(
                text.count(b"\n", 0, text.index(foreign[:1])),
                f"is not nucleotide sequence: it holds {foreign.decode(errors='replace')[0]!r}; "
                "give DNA or RNA in IUPAC letters",
            )
        letters = text.decode().split("\n")
    if max(map(len, letters), default=0) > MAX_LENGTH:
        raise refusal([len(each) > MAX_LENGTH for each in letters].index(True), PAST_MAX_LENGTH)
    return letters
