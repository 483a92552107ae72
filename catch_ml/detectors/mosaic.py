"""Our own evidence: how much better two or many parents explain a query than one does."""

from catch_ml.alignment.banded import GAP
from catch_ml.core.arrays import Longs, Struct, Structs
from catch_ml.detectors.engine.detector import Detector, fields
from catch_ml.detectors.engine.evidence import MAX_CANDIDATES, Evidence, Read, among, read_at
from catch_ml.detectors.engine.fitting import (
    EDITS_SHIFT,
    PREFIX_KEYS,
    SUFFIX_KEYS,
    Bimera,
    best_bimera,
    best_mosaic,
    candidate_of,
    closest_parent,
    segment_at,
)
from catch_ml.runtime.jit import kernel, step, typed

# A third or later segment must save more edits than this.
SWITCH_COST = typed(1)
_START = typed(0)
_MATCHED, _EDITED = 1, 2

# Nothing is set unless `found`. With one segment, every parent is the closest.
# `edits` and `indels` are those left by the best model, of `segments` segments.
# `parent_a` and `parent_b` meet at the model's main breakpoint; `rarest` is its least abundant parent.
# `clean_end` is the longest prefix or suffix that `end_parent` matches, but for one edit in 64 bases.
# If edits are left: all candidates differ from the query at `private_sites`, and some at `variable_sites`.
_ROW = fields(
    integers="""closest parent_a parent_b rarest end_parent first_cut last_cut segments unseen
        single_edits single_indels bimera_edits edits indels left_gain right_gain
        clean_end end_parent_edits private_sites variable_sites""",
    flags="found",
)


@kernel
def _score(evidence: Evidence, candidates: Longs, rows: Structs) -> None:
    for query in range(len(rows)):
        if candidates[query]:
            _describe(read_at(evidence, query), candidates[query], rows[query])


@step
def _describe(read: Read, candidates: int, row: Struct) -> None:
    length = len(read.bases)
    closest = closest_parent(read, candidates)
    row["found"], row["segments"], row["unseen"] = True, 1, read.unseen[closest]
    row["closest"] = row["parent_a"] = row["parent_b"] = row["rarest"] = read.parents[closest]
    row["single_edits"] = row["bimera_edits"] = row["edits"] = read.edits[closest, length]
    row["single_indels"] = row["indels"] = _indels(read, closest, _START, length)
    bimera = best_bimera(read, candidates)
    _describe_clean_end(read, row)
    if bimera.a != bimera.b:
        _describe_bimera(read, bimera, row)
    if bimera.edits > SWITCH_COST:
        _describe_mosaic(read, candidates, row)
    if row["edits"]:
        _describe_sites(read, candidates, row)


@step
def _describe_sites(read: Read, candidates: int, row: Struct) -> None:
    """Sequencing errors strike anywhere, but a new organism differs mostly where its relatives do."""
    length, sites = len(read.bases), read.columns
    for position in range(length):
        sites[position] = 0
    for candidate in range(MAX_CANDIDATES):
        if among(candidates, candidate):
            before, after = read.edits[candidate], read.edits[candidate, 1:]
            for position in range(length):
                sites[position] |= _MATCHED if after[position] == before[position] else _EDITED
    private = variable = 0
    for position in range(length):
        private += sites[position] == _EDITED
        variable += sites[position] == _EDITED | _MATCHED
    row["private_sites"], row["variable_sites"] = private, variable


@step
def _indels(read: Read, candidate: int, start: int, stop: int) -> int:
    opposite, inserted = read.opposite[candidate, start:stop], read.inserted[candidate, start:stop]
    count = 0
    for position in range(len(opposite)):
        count += (opposite[position] == GAP) + inserted[position]
    return count


@step
def _describe_clean_end(read: Read, row: Struct) -> None:
    """A chimera whose other parent is missing still has one end that a parent matches."""
    length = len(read.bases)
    prefix_keys, suffix_keys = read.scratch[PREFIX_KEYS], read.scratch[SUFFIX_KEYS]
    best, best_span, best_key = -1, 0, prefix_keys[length]
    for span in range(length + 1):
        key = min(prefix_keys[span], suffix_keys[length - span])
        if span - 64 * (key >> EDITS_SHIFT) > best:
            best, best_span, best_key = span - 64 * (key >> EDITS_SHIFT), span, key
    row["clean_end"], row["end_parent"] = best_span, read.parents[candidate_of(best_key)]
    row["end_parent_edits"] = read.edits[candidate_of(best_key), length] - (best_key >> EDITS_SHIFT)


@step
def _describe_bimera(read: Read, bimera: Bimera, row: Struct) -> None:
    length, a, b, cut = len(read.bases), bimera.a, bimera.b, bimera.first_cut
    row["segments"], row["parent_a"], row["parent_b"] = 2, read.parents[a], read.parents[b]
    row["rarest"] = read.parents[a if read.ranks[a] > read.ranks[b] else b]
    row["first_cut"], row["last_cut"] = cut, bimera.last_cut
    row["bimera_edits"] = row["edits"] = bimera.edits
    row["indels"] = _indels(read, a, _START, cut) + _indels(read, b, cut, length)
    row["left_gain"] = read.edits[b, length] - bimera.edits
    row["right_gain"] = read.edits[a, length] - bimera.edits


@step
def _describe_mosaic(read: Read, candidates: int, row: Struct) -> None:
    """Take a model of three or more segments where it earns its switches."""
    segments = best_mosaic(read, candidates, SWITCH_COST)
    if segments < 3:
        return
    edits = indels = 0
    rarest = segment_at(read, _START)[0]
    for segment in range(segments):
        parent, start, stop = segment_at(read, segment)
        edits += read.edits[parent, stop] - read.edits[parent, start]
        indels += _indels(read, parent, start, stop)
        if read.ranks[parent] > read.ranks[rarest]:
            rarest = parent
    if row["edits"] - edits <= SWITCH_COST * (segments - 2):
        return
    if row["segments"] == 1:  # an insert between two stretches of one parent: report where it begins
        first, _, cut = segment_at(read, segments - 1)
        second, _, stop = segment_at(read, segments - 2)
        row["parent_a"], row["parent_b"] = read.parents[first], read.parents[second]
        row["first_cut"] = last_cut = cut
        lead = read.edits[first, cut] - read.edits[second, cut]
        while last_cut < stop and read.edits[first, last_cut + 1] - read.edits[second, last_cut + 1] == lead:
            last_cut += 1
        row["last_cut"] = last_cut
    row["segments"], row["edits"], row["indels"] = segments, edits, indels
    row["rarest"] = read.parents[rarest]


MOSAIC = Detector("mosaic", _ROW, _score, may_parent=lambda parent, query: parent > 0, reads="any")
