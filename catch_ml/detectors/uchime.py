"""An approximation of UCHIME (Edgar et al. 2011) as vsearch runs it, with the UCHIME2 and 3 rule."""

from functools import partial

from catch_ml.core.arrays import Bytes, Ints, Longs, Struct, Structs
from catch_ml.detectors.engine.detector import Detector, Vote, fields
from catch_ml.detectors.engine.evidence import (
    ALL_AGREE,
    ALL_DIFFER,
    KIND,
    LIKE_A,
    LIKE_B,
    MAX_CANDIDATES,
    NO_HIT,
    PARENTS_AGREE,
    Evidence,
    Read,
    among,
    compare_parents,
    read_at,
    several,
)
from catch_ml.runtime.jit import kernel, step

_WINDOW = 32  # vsearch's, for choosing parents
STRICT_SKEW = 16  # the abskew of UCHIME3
NO_VOTE_WEIGHT, NO_VOTE_PSEUDOCOUNT = 8.0, 1.4  # vsearch's xn and dn
MIN_SCORE, MIN_DIVERGENCE, MIN_DIFFERENCES = 0.28, 0.8, 3  # its minh, mindiv and mindiffs

# `exact` is the UCHIME2 rule. Parents mean something only where the score is above zero.
_ROW = fields(
    integers="parent_a parent_b left_yes left_no left_abstain right_yes right_no right_abstain",
    reals="score divergence identity_model identity_a identity_b identity_ab",
    flags="chimera suspect exact",
)


@kernel
def _score(pool: int, evidence: Evidence, candidates: Longs, rows: Structs) -> None:
    for query in range(len(rows)):
        read, places, hits = read_at(evidence, query), evidence.hits[query, pool], candidates[query]
        for candidate in range(evidence.counts[query]):
            hits &= ~((places[candidate] == NO_HIT) << candidate)
        if several(hits) and len(read.bases) >= _WINDOW:
            first, second = _choose_parents(read, hits, places)
            if second >= 0:
                compare_parents(read, first, second)
                _vote(read.columns[: len(read.bases)], read.parents[first], read.parents[second], rows[query])


@step
def _choose_parents(read: Read, candidates: int, places: Ints) -> tuple[int, int]:
    """The candidate that wins most windows, and the one that wins most of what is left."""
    windows = len(read.bases) - _WINDOW + 1
    best, unclaimed = read.scratch[MAX_CANDIDATES, :windows], read.scratch[MAX_CANDIDATES + 1]
    for candidate in range(MAX_CANDIDATES):
        if among(candidates, candidate):
            matches = read.scratch[candidate]
            before, after = read.edits[candidate], read.edits[candidate, _WINDOW:]
            for window in range(windows):
                matches[window] = _WINDOW - (after[window] - before[window])
    first = _most_wins(read, candidates, places, best)
    claimed_to = 0
    for position in range(len(read.bases)):
        if position < windows and read.scratch[first, position] == best[position]:
            claimed_to = position + _WINDOW
        unclaimed[position] = position >= claimed_to
    # The first parent competes again, standing in for the near copies of it that the original would try.
    for candidate in range(MAX_CANDIDATES):
        if among(candidates, candidate):
            _count_unclaimed_matches(read, candidate, unclaimed)
    second = _most_wins(read, candidates, places, best)
    return first, second if second != first else -1


@step
def _count_unclaimed_matches(read: Read, candidate: int, unclaimed: Ints) -> None:
    bases, opposite, matches = read.bases, read.opposite[candidate], read.scratch[candidate]
    totals = read.scratch[MAX_CANDIDATES + 2]
    total = totals[0] = 0
    for position in range(len(bases)):
        total += unclaimed[position] & (bases[position] == opposite[position])
        totals[position + 1] = total
    later_totals = totals[_WINDOW:]
    for window in range(len(bases) - _WINDOW + 1):
        matches[window] = later_totals[window] - totals[window]


@step
def _most_wins(read: Read, candidates: int, places: Ints, best: Ints) -> int:
    """All who reach a window's best count win it, unless that is zero. Returns -1 if nobody wins any."""
    for window in range(len(best)):
        best[window] = 1
    for candidate in range(MAX_CANDIDATES):
        if among(candidates, candidate):
            matches = read.scratch[candidate]
            for window in range(len(best)):
                best[window] = max(best[window], matches[window])
    winner, most = -1, (0, 1, 0)
    for candidate in range(MAX_CANDIDATES):
        if among(candidates, candidate):
            matches, wins = read.scratch[candidate], 0
            for window in range(len(best)):
                wins += matches[window] == best[window]
            merit = (wins, -places[candidate], -read.ranks[candidate])
            if merit > most:
                winner, most = candidate, merit
    return winner


@step
def _side_score(yes: int, no: int, abstain: int) -> float:
    return yes / (NO_VOTE_WEIGHT * (no + NO_VOTE_PSEUDOCOUNT) + abstain)


@step
def _vote(columns: Bytes, first: int, second: int, row: Struct) -> None:
    """Try every cut and both orders of the parents. Flagged columns equal no kind, so they do not vote."""
    counted = like_a = like_b = neither = all_differ = 0
    for column in columns:
        counted += column <= KIND
        like_a += column == LIKE_A
        like_b += column == LIKE_B
        neither += (column == PARENTS_AGREE) | (column == ALL_DIFFER)
        all_differ += column == ALL_DIFFER
    left_a = left_b = left_neither = 0
    best, swapped = 0.0, False
    left = right = (0, 0, 0)
    for column in columns:
        if column == ALL_AGREE or column > KIND:
            continue
        left_a += column == LIKE_A
        left_b += column == LIKE_B
        left_neither += column >= PARENTS_AGREE
        swap = left_b > left_a
        votes_left = (max(left_a, left_b), min(left_a, left_b), left_neither)
        right_a, right_b = like_a - left_a, like_b - left_b
        votes_right = (right_a if swap else right_b, right_b if swap else right_a, neither - left_neither)
        if votes_left[0] > votes_left[1] and votes_right[0] > votes_right[1]:
            score = _side_score(*votes_left) * _side_score(*votes_right)
            if score > best:
                best, swapped, left, right = score, swap, votes_left, votes_right
    if best == 0:
        return
    if swapped:
        first, second, like_a, like_b = second, first, like_b, like_a
    model_differences = left[1] + right[1] + neither
    row["score"], row["parent_a"], row["parent_b"] = best, first, second
    row["left_yes"], row["left_no"], row["left_abstain"] = left
    row["right_yes"], row["right_no"], row["right_abstain"] = right
    row["identity_model"] = 100 - 100 * model_differences / counted
    row["identity_a"] = 100 - 100 * (like_b + neither) / counted
    row["identity_b"] = 100 - 100 * (like_a + neither) / counted
    row["identity_ab"] = 100 - 100 * (like_a + like_b + all_differ) / counted
    row["divergence"] = divergence = 100 * (min(like_a, like_b) + neither - model_differences) / counted
    row["suspect"] = best >= MIN_SCORE
    differences = min(left[0] + left[1] + left[2], right[0] + right[1] + right[2])
    row["chimera"] = best >= MIN_SCORE and divergence >= MIN_DIVERGENCE and differences >= MIN_DIFFERENCES
    row["exact"] = model_differences == 0


UCHIME = Detector(
    "uchime",
    _ROW,
    partial(_score, 0),
    bars_parents="suspect",
    votes=(Vote("UCHIME", "score", "chimera"),),
    reads="any",
)
UCHIME3 = Detector(
    "uchime3",
    _ROW,
    partial(_score, 1),
    only="denovo",
    may_parent=lambda parent, query: parent >= STRICT_SKEW * query,
    bars_parents="exact",
    votes=(Vote("UCHIME3", "score", "exact"),),
)
