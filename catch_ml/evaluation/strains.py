"""The known sequences of a mock community, and which of them are gene copies of one strain."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from catch_ml.core.errors import CatchError, brief
from catch_ml.core.letters import as_dna, reverse_complement
from catch_ml.formats.headers import ids_of
from catch_ml.formats.sequences import read_records
from catch_ml.formats.sources import Location, Source
from catch_ml.inference.engine.short import MIN_SHORT

MAX_REFERENCES = 20_000  # far more than any mock has gene copies
_STATED = re.compile(r"[;\s\[]strain=(.+?)(?=[;\]]|\s\w+=|$)", re.IGNORECASE)
_NUMBER = r"[ ._|-]+(?:(?:copy|allele|operon|rrn|v)?\d{1,2}|(?:rrn)?[a-z])"
# One number ends the name of a gene copy, or several after the name of the gene, as in E_coli_16S_2_v1.
_COPY_NUMBER = re.compile(
    rf"(?:[ ._|-]+(?:16S|18S|ITS\d?|rRNA|gene|copy|allele|operon|rrn))+(?:{_NUMBER})*$|{_NUMBER}$",
    re.IGNORECASE,
)
_NUMBERED_APART = re.compile(r"(?<![a-z])(?:sp|species|strain|isolate|z?otu|asv)$", re.IGNORECASE)
_WORD, _SHARED_WORDS = 12, 0.4  # about 93% identity


class Strains(NamedTuple):
    """`names` has the strain of each of the `sequences`."""

    source: Source
    names: list[str]
    sequences: list[str]


def read_strains(reference: Location | Mapping[str, str] | Strains) -> Strains:
    """Read a FASTA file, or a mapping of header to sequence.

    Records are of one strain if their headers say `strain=NAME` alike, or if their names differ only in a
    final copy number and their sequences are close.
    """
    if isinstance(reference, Strains):
        return reference
    if isinstance(reference, Mapping):
        text = "".join(f">{header}\n{sequence}\n" for header, sequence in reference.items())
        source = Source("reference", content=text.encode())
    else:
        source = Source.at(os.fspath(reference))
    headers: list[str] = []
    sequences: list[str] = []
    for records in read_records(source):
        headers += records.headers
        sequences += as_dna(records.letters, records.headers, source.name)
        if len(headers) > MAX_REFERENCES:
            raise CatchError(
                f"{source.name}: has more than the limit of {MAX_REFERENCES:,} records; give only the mock's "
                "members here, and a large database with --database"
            )
    if not headers:
        raise CatchError(f"{source.name}: holds no sequences; give the mock's members as FASTA")
    for header, sequence in zip(headers, sequences, strict=True):
        if not header.strip():
            raise CatchError(f"{source.name}: a record has no name; write its strain after the >")
        if len(sequence) < MIN_SHORT:
            raise CatchError(
                f"{source.name}: record {brief(header)} has under {MIN_SHORT} bases; complete or remove it"
            )
    return Strains(source, _strain_names(headers, sequences), sequences)


def _strain_names(headers: list[str], sequences: list[str]) -> list[str]:
    names = _record_names(headers)
    stems = [_COPY_NUMBER.sub("", re.sub(r"[()]", "", name[:200])) for name in names]
    copies = defaultdict(list)
    for record, header in enumerate(headers):
        if stated := _STATED.search(header):
            names[record] = stated[1].strip()
        else:
            copies[stems[record].casefold()].append(record)
    for records in copies.values():
        stem = min(stems[record] for record in records)
        numbered = len(records) > 1 and not _NUMBERED_APART.search(stem)
        if stem and numbered and _are_close([sequences[record] for record in records]):
            for record in records:
                names[record] = stem
    return names


def _record_names(headers: list[str]) -> list[str]:
    """The id, or the whole header where the id may be just a genus."""
    ids = ids_of(headers)
    uses = Counter(name for name, _ in set(zip(ids, headers, strict=True)))
    return [
        " ".join(header.split()) if name.rstrip(".").isalpha() or uses[name] > 1 else name
        for name, header in zip(ids, headers, strict=True)
    ]


def _are_close(sequences: list[str]) -> bool:
    def words(sequence: str) -> set[str]:
        return {sequence[start : start + _WORD] for start in range(len(sequence) - _WORD + 1)}

    longest = max(sorted(sequences), key=len)
    known = words(longest) | words(reverse_complement(longest))
    return all(len(own & known) >= _SHARED_WORDS * len(own) for own in map(words, sequences))
