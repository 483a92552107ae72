"""What the header of a record says: its id, its abundance and its sample."""

import re
import unicodedata
from collections.abc import Sequence

# Each pattern matches every line once, so that one call reads a whole batch of headers.
_ID = re.compile(r"^[^\S\n]*([^\s;]*).*", re.MULTILINE)
_SIZE = re.compile(r"^(?:.*?(?:[; \t]size|/ab)=([^;/\s]*))?.*", re.MULTILINE | re.IGNORECASE)
_SAMPLE = re.compile(r"^(?:.*?;(?:sample|barcodelabel)=([^;\s]*))?.*", re.MULTILINE | re.IGNORECASE)
_OTU = re.compile(r"^(?:\S+[ \t]+(Otu[0-9]+)\|[0-9]+)?.*", re.MULTILINE | re.IGNORECASE)
_FINAL_NUMBER = re.compile(r"^(?:([^\s;]*)_([0-9]{1,15})(?![^\s;]))?.*", re.MULTILINE)
_INDEX = re.compile(r"(?: [1-4]:[YN]:\d+:|#(?=[ACGTN]{4}))([ACGTN+]+|\d+)")
_CASAVA = re.compile(r"([^:]+:\d+:[^:]+):(\d+)(?::\d+){3}")
_BARCODE = re.compile(r"(?:\s(?:barcode|new_bc)=|\sRG:Z:\S*_(?=barcode))(\S+)")
_PORE_RUN = re.compile(r"\s(?:runid=|RG:Z:)([^\s_]+)")
_LIMA = re.compile(r"^(?:.*?[ \t]bc(?:=|:B:[A-Za-z],)(\d+),(\d+))?.*", re.MULTILINE)
_RELABELLED = re.compile(r"(.+?)(?:_L00\d)?\.(\d+)(?:[./][12])?")
_LAST_MATE = 4
_ACCESSION = r"[A-Z]RR\d+"
# An archive's run, or a lane, tile and position.
_NO_SAMPLE = re.compile(rf"{_ACCESSION}|([._:-]\d+){{3}}$")
_ARCHIVED_RUN_OR_MOVIE = re.compile(rf"{_ACCESSION}(?=\.)|[^\s/]+(?=/\d+/)|")


def ids_of(headers: Sequence[str]) -> list[str]:
    """Each header up to its first blank or `;`."""
    return _ID.findall("\n".join(headers)) if headers else []


def match_key(name: str) -> str:
    """What must agree between an id in a table and that of its record."""
    return unicodedata.normalize("NFC", _ID.findall(name)[0])


def sizes_of(headers: Sequence[str]) -> list[str]:
    """The text of each `;size=N` or `/ab=N/`, empty where there is none."""
    return _field(_SIZE, headers, ("size=", "/ab="))


def with_size(header: str, size: int) -> str:
    """The header with another abundance, if it states one."""
    found = _SIZE.match(header)
    return f"{header[: found.start(1)]}{size}{header[found.end(1) :]}" if found and found[1] else header


def samples_of(headers: Sequence[str]) -> list[str]:
    """The text of each `;sample=NAME` or `;barcodelabel=NAME`, empty where there is none."""
    return _field(_SAMPLE, headers, ("sample=", "barcodelabel="))


def otus_of(headers: Sequence[str]) -> list[str]:
    """The OTU that mothur's get.oturep names, as in `id Otu1|10`; empty where there is none."""
    return _field(_OTU, headers, ("otu",))


def indexes_of(headers: Sequence[str]) -> list[str]:
    """The index reads or sample numbers in those headers of Illumina's that have one."""
    return _INDEX.findall("\n".join(headers))


def run_of(header: str) -> str:
    """The instrument, run and flow cell in a header of Illumina's; empty for any other."""
    return found[1] if (found := _CASAVA.match(header)) else ""


def lane_of(header: str) -> str:
    return found[2] if (found := _CASAVA.match(header)) else ""


def barcodes_of(headers: Sequence[str]) -> list[str]:
    """The barcodes that Nanopore's software or QIIME 1 has assigned, in those headers that have one."""
    return _BARCODE.findall("\n".join(headers))


def flow_cell_run_of(header: str) -> str:
    """The run in a header of Illumina's or of Nanopore's; empty for any other."""
    return run_of(_original_name(header)) or (found[1] if (found := _PORE_RUN.search(header)) else "")


def _original_name(header: str) -> str:
    """Illumina's, which an archive keeps after its own."""
    return next(filter(_CASAVA.match, header.split()[:2]), "")


def lima_barcodes_of(headers: Sequence[str]) -> list[str]:
    """The two numbers of each `bc=3,3`, whichever end has which; empty where there are none."""
    if "bc" not in (text := "\n".join(headers)):
        return [""] * len(headers)
    return [",".join(sorted(pair)) if pair[0] else "" for pair in _LIMA.findall(text)]


def relabelled_samples_of(headers: Sequence[str]) -> list[str]:
    """The name in each id such as usearch's `gut.12`. None unless all have one, and no mate's number."""
    if not headers or not _RELABELLED.fullmatch(ids_of(headers[:1])[0]):
        return []
    found = [_RELABELLED.fullmatch(name) for name in ids_of(headers)]
    names = [each[1] for each in found if each]
    if len(names) < len(headers) or any(map(_NO_SAMPLE.search, set(names))):
        return []
    return names if any(len(each[2]) > 1 or int(each[2]) > _LAST_MATE for each in found if each) else []


def origin_of(header: str) -> tuple[str, str]:
    """The run and the lane, as far as a header says, also if the read has been given a new name."""
    original = _original_name(header)
    named = _ARCHIVED_RUN_OR_MOVIE.match(header)
    return run_of(original) or (named[0] if named else ""), lane_of(original)


def final_numbers_of(headers: Sequence[str]) -> list[tuple[str, str]]:
    """Each id of the form `name_12` as its two parts, both empty for any other id."""
    return _FINAL_NUMBER.findall("\n".join(headers))


def _field(pattern: re.Pattern[str], headers: Sequence[str], keys: tuple[str, ...]) -> list[str]:
    text = "\n".join(headers)
    lower = text.lower()
    return pattern.findall(text) if any(key in lower for key in keys) else [""] * len(headers)
