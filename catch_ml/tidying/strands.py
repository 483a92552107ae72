"""Put all reads on one strand, without a reference.

Reads that share a long word form a family, within which strands are certain. Each family is then turned
as a whole: by conserved ribosomal sites where it has them, and otherwise as the rest of the input suggests.
"""

import numpy as np
from scipy.sparse import csr_array, hstack

from catch_ml.alignment.encoding import Packed, pack, sequence_at
from catch_ml.alignment.patterns import find_pattern
from catch_ml.alignment.words import LONG_WORD, count_words, hashed, is_simple, rolled, table_size
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Floats, Longs
from catch_ml.core.letters import MAX_LENGTH, reverse_complement
from catch_ml.runtime.jit import kernel
from catch_ml.tidying.known_primers import CONSERVED_SITES

_BASES_SEARCHED_FOR_SITES = 300_000  # bounds the time; later families follow the others
_RIBOSOMAL_SHARE = 0.25  # of sequences: with fewer, sites are chance matches in some other gene
_MIXED_SHARE = 0.1  # of sequences: with fewer on the other strand, the given one beats a guess
_LOPSIDED_SHARE, _CLEAR_MAJORITY = 0.3, 6  # up to this share, so does a majority of this many
_SHORT_WORD = 6  # bases: even unalignable relatives share many such words
_END_WEIGHT = 3  # so that the few conserved outer bases count beside all those words


def find_reversed(sequences: list[str], packed: Packed) -> Flags:
    """Which sequences to reverse-complement. They come most abundant first."""
    founders, family, relative = _families(packed)
    members = np.bincount(family)
    agreement = np.bincount(family, relative)
    strands = _strands_by_sites(packed, founders)
    if members[strands != 0].sum() < _RIBOSOMAL_SHARE * len(family):
        strands[:] = 0
    anchored = strands.any()
    # Without sites, each family's majority is all that there is to disagree with.
    majority = np.where(agreement >= 0, 1, -1)
    given = relative * (strands if anchored else majority)[family]
    telling = given[(given != 0) & (anchored | (members[family] > 1))]
    minority = min((telling > 0).sum(), (telling < 0).sum()) / max(len(telling), 1)
    if minority <= _MIXED_SHARE:
        strands = np.where(strands != 0, strands, majority if telling.sum() >= 0 else -majority)
    else:
        if not anchored and minority <= _LOPSIDED_SHARE:
            strands = np.where(np.abs(agreement) >= _CLEAR_MAJORITY, majority, 0)
        strands = _strands_by_composition([sequences[row] for row in founders], strands)
        if not anchored and strands @ agreement < 0:
            strands = -strands
    return (relative * strands[family] < 0) & (packed.lengths > 0)


def find_minority(amplicons: Amplicons, packed: Packed) -> Flags:
    """As `find_reversed`, but a study that lies almost wholly on the antisense strand stays there."""
    turned = find_reversed(amplicons.sequences, packed)
    return ~turned if amplicons.sizes[turned].sum() > (1 - _MIXED_SHARE) * amplicons.sizes.sum() else turned


def has_both_strands(packed: Packed) -> bool:
    """Whether related reads lie on different strands."""
    return bool((_families(packed)[2] < 0).any())


def _families(packed: Packed) -> tuple[Longs, Longs, Longs]:
    """The founder of each family, the family of each row, and its strand against the founder (1 or -1)."""
    lengths = packed.lengths
    # Long reads come last: a concatemer as founder would join the two strands.
    order = np.argsort(lengths > 1.3 * np.median(lengths), kind="stable")
    slots = table_size(len(packed.bases) // 64)
    founder, relative = np.empty((2, len(lengths)), np.int64)
    _join_families(packed, order, np.zeros(slots, np.int64), np.zeros(slots, np.int64), founder, relative)
    founds = founder == np.arange(len(founder))
    return np.flatnonzero(founds), (np.cumsum(founds) - 1)[founder], relative


@kernel
def _join_families(
    packed: Packed, order: Longs, words: Longs, owners: Longs, founder: Longs, relative: Longs
) -> None:
    """Each row joins the first founder with which it shares a word, or founds a family."""
    for row in order:
        bases = sequence_at(packed, row)
        founder[row], relative[row] = row, 1
        word = opposite = known = 0
        for position in range(len(bases)):
            word, opposite, known = rolled(word, opposite, known, bases[position])
            slot = hashed(word ^ opposite) & len(words) - 1
            if known >= LONG_WORD and owners[slot] and (words[slot] == word or words[slot] == opposite):
                founder[row], relative[row] = owners[slot] - 1, 1 if words[slot] == word else -1
                break
        known = 0
        for position in range(len(bases) if founder[row] == row else 0):
            word, opposite, known = rolled(word, opposite, known, bases[position])
            mixed = hashed(word ^ opposite)
            slot = mixed & len(words) - 1
            # A quarter of the words is enough, chosen alike on both strands.
            kept = known >= LONG_WORD and mixed >> 29 == 0 and not owners[slot]
            if kept and not is_simple(bases, position + 1 - LONG_WORD, position + 1):
                words[slot], owners[slot] = word, row + 1


def _strands_by_sites(packed: Packed, founders: Longs) -> Longs:
    """1 for a founder on the sense strand, -1 for one on the other, 0 where no site tells."""
    searched = founders[np.cumsum(packed.lengths[founders]) <= _BASES_SEARCHED_FOR_SITES]
    votes = np.zeros(len(founders), np.int64)
    for site, forward in CONSERVED_SITES:
        for at_end in (False, True):
            # One edit is allowed only in sites long enough to stay specific.
            found = find_pattern(packed, searched, site, at_end=at_end, reach=MAX_LENGTH, error_rate=0.057)
            votes[: len(searched)] += (found.depth > 0) * (1 if forward != at_end else -1)
    return np.sign(votes)


def _strands_by_composition(founders: list[str], known: Longs) -> Longs:
    """Turn the open founders so that their short words resemble the settled ones', clearest first."""
    bias = _strand_bias(founders)
    strands = known.copy()
    if not strands.any():
        strands[0] = 1
    while len(open_rows := np.flatnonzero(strands == 0)):
        settled: Floats = strands @ bias
        scores = (bias @ (np.sign(settled) * np.sqrt(np.abs(settled))))[open_rows]
        clearest = np.argsort(-np.abs(scores), kind="stable")[: 1 + np.count_nonzero(strands) // 2]
        strands[open_rows[clearest]] = np.where(scores[clearest] >= 0, 1, -1)
    return strands


def _strand_bias(sequences: list[str]) -> csr_array:
    """Sequences by short words: 1 where only the word occurs, -1 where only its reverse complement does."""
    packed = pack([sequence + "N" * _SHORT_WORD for sequence in sequences])
    # The bases next to a primer site are conserved even where the rest is not, so they count apart.
    firsts, lasts = packed.starts[:-1], np.maximum(packed.starts[1:] - _SHORT_WORD - 1, 0)
    depths = np.arange(_SHORT_WORD)
    heads = np.eye(5, 4)[packed.bases[firsts[:, None] + depths]]
    tails = np.eye(5, 4)[:, ::-1][packed.bases[lasts[:, None] - depths]]
    ends = csr_array(_END_WEIGHT * (heads - tails).reshape(len(sequences), -1))
    strands = packed, pack(list(map(reverse_complement, sequences)))
    words, opposites = (count_words(strand, _SHORT_WORD).sign() for strand in strands)
    return hstack([words - opposites, ends], format="csr")
