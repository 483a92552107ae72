"""Find the amplicons among noisy long reads: by pairs of primers, then by the words of the other reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.core.arrays import Longs
from catch_ml.core.letters import reverse_complement
from catch_ml.preparation.noisy_amplicons import RELATED, LibraryEnds, NoisyAmplicon, NoisyLibrary
from catch_ml.preparation.noisy_filter import length_margin
from catch_ml.tidying.attached import PrimerPlace, clear_hits, learn_attached
from catch_ml.tidying.flanks import LearnedFlanks, learning_sample
from catch_ml.tidying.known_primers import Primer
from catch_ml.tidying.outer_bases import (
    adapter_depths,
    are_overlong,
    learn_adapter_words,
    outer_bases,
    packed_rows,
)
from catch_ml.tidying.shared_words import SharedWords, repeated_shares, words_of

_FEWEST_READS = 4  # that make an amplicon with two primers of its own; any other needs twice as many
_CROSSED_SHARE = 0.03  # of the reads, for a pair whose primers both belong to commoner amplicons
_MANY = 0.25  # of an amplicon's reads show what all have, whatever their errors
_MOSTLY = 3  # times as often between the cuts as beyond them, for a word of the gene
_FAINTLY = RELATED / 4  # of the words of many reads together: distant species of one gene share more
_INTO_PRIMER = 9  # bases of a word: the rest lies before the primer, and is the gene's only if that goes on


@dataclass
class _Group:
    """The reads that show an amplicon, and the numbers of the primers that tell it from others."""

    rows: Longs
    sites: list[int]


def find_amplicons(sequences: list[str], given: Sequence[Primer], listed: Sequence[Primer]) -> NoisyLibrary:
    """Those with two primers come first, from the commonest. There is always one."""
    sample = learning_sample(sequences)
    is_adapter = learn_adapter_words(outer_bases(sample), sample.lengths)
    outer = outer_bases(pack(sequences))
    attached = learn_attached(outer, adapter_depths(outer, is_adapter), given, listed, _FEWEST_READS)
    finder = _Finder(sequences, LibraryEnds(is_adapter, attached), given, listed)
    if len(sites := sorted({site for group in finder.paired for site in group.sites})) < len(attached):
        # Once more without the sites that are in no pair, as they take ends from the primers.
        finder = _Finder(
            sequences, LibraryEnds(is_adapter, [attached[site] for site in sites]), given, listed
        )
    return finder.library()


class _Finder:
    """`ends` has the sites that may be primers."""

    def __init__(
        self, sequences: list[str], ends: LibraryEnds, given: Sequence[Primer], listed: Sequence[Primer]
    ) -> None:
        self._sequences, self._ends, self._given, self._listed = sequences, ends, given, listed
        cuts, self._sites = ends.of(outer_bases(pack(sequences)))
        self._genes, self._flanks = list[str](), list[str]()
        for read, (head, tail) in zip(sequences, cuts.tolist(), strict=True):
            self._genes.append(read[head : len(read) - tail])
            self._flanks += [read[:head], read[len(read) - tail :]]
        self._lengths = np.array(list(map(len, self._genes)), np.int64)

    def library(self) -> NoisyLibrary:
        if known := [self._amplicon(group, self._primers_of_pair(group)) for group in self.paired]:
            rows = np.flatnonzero((self._sites < 0).any(axis=1))
        else:
            rows = np.arange(len(self._genes))
            known = [self._unpaired(self._longer(rows))]
        return NoisyLibrary(self._ends, self._with_others(known, rows))

    @cached_property
    def paired(self) -> list[_Group]:
        groups: list[_Group] = []
        for pair in self._pairs():
            length, margin = self._length(pair), length_margin(self._length(pair))
            # The commoner amplicons that have each of its primers.
            owners = [[each for each in groups if site in each.sites] for site in pair.sites]
            if same := [each for own in owners for each in own if abs(self._length(each) - length) < margin]:
                # It only has another version of one primer.
                same[0].rows = np.union1d(same[0].rows, pair.rows)
                same[0].sites = sorted({*same[0].sites, *pair.sites})
            elif all(owners):
                # Chimeras of two amplicons are few, and ligations are as long as both together.
                together = sum(min(map(self._length, own)) for own in owners)
                if len(pair.rows) >= _CROSSED_SHARE * len(self._genes) and length + margin < together:
                    groups.append(pair)
            elif not any(owners) or len(pair.rows) >= 2 * _FEWEST_READS:
                groups.append(pair)
        return groups

    def _pairs(self) -> Iterator[_Group]:
        """Of a forward and a reverse primer, from the commonest."""
        primers, pairs = [each.primer for each in self._ends.attached], np.sort(self._sites)
        fewest = min(_FEWEST_READS, _MANY * len(pairs))
        for (first, second), reads in Counter(map(tuple, pairs.tolist())).most_common():
            if reads >= fewest and first >= 0 and primers[first].forward != primers[second].forward:
                pair = _Group(np.flatnonzero((pairs == (first, second)).all(axis=1)), [first, second])
                own = [each.primer for each in self._primers_of_pair(pair)]
                dimers = self._length(pair) < min(primers[site].shortest for site in pair.sites)
                confirmed = {primer.forward for primer in own if self._is_primer(primer, pair)}
                if len(confirmed) == 2 and not dimers:
                    yield pair

    def _is_primer(self, primer: Primer, pair: _Group) -> bool:
        """A broken read may end near a primer's site by chance, but the gene then goes on beyond that."""
        (site,) = (it for it in pair.sites if self._ends.attached[it].primer.forward == primer.forward)
        reads = (self._sequences[row] for row in pair.rows)
        turned = self._sites[pair.rows, 1] == site
        ends = [reverse_complement(read) if turn else read for read, turn in zip(reads, turned, strict=True)]
        stops = clear_hits(pack(ends), primer).depth.tolist()
        before = _INTO_PRIMER - len(primer.sequence)
        clear = [end[: max(stop + before, 0)] for end, stop in zip(ends, stops, strict=True) if stop]
        words, owners = words_of(pack(clear))
        inside, outside = self._words_by_place
        of_gene = np.unique(owners[inside.occurrences(words) > _MOSTLY * (outside.occurrences(words) + 1)])
        return len(clear) >= _MANY * len(ends) and len(of_gene) < _MANY * len(clear)

    @cached_property
    def _words_by_place(self) -> tuple[SharedWords, SharedWords]:
        return SharedWords.of(self._genes), SharedWords.of(self._flanks)

    def _with_others(self, known: list[NoisyAmplicon], rows: Longs) -> list[NoisyAmplicon]:
        """Add the amplicons of those `rows` that are far more like each other than like the `known` ones."""
        genes = [self._genes[row] for row in rows]
        packed = pack(genes)
        alike, shares = SharedWords.of(genes).shares(packed), [each.words.shares(packed) for each in known]
        # Stutters and runs of adapters are like each other too.
        left = alike > 2 * np.maximum(repeated_shares(packed), self._words_by_place[1].shares(packed))
        while (left := left & (alike > 2 * (np.sum(shares, axis=0) + RELATED))).sum() >= 2 * _FEWEST_READS:
            group = self._longer(rows[left])
            own = np.isin(rows, group.rows)
            left &= ~own
            folds = self._length(group) / np.maximum([np.median(each.lengths) for each in known], 1)
            # A sample that was trimmed before has other species of the same amplicon.
            same = (np.array(shares)[:, own].mean(axis=1) >= _FAINTLY) & (folds > 1 / 2) & (folds < 2)
            # A few very long reads are genomic DNA, or the kit's control strand.
            stray = folds.min() >= 2 and own.sum() < _MANY * len(self._genes)
            if not same.any() and not stray:
                known = [*known, self._unpaired(group)]
                shares.append(known[-1].words.shares(packed))
        return known

    def _longer(self, rows: Longs) -> _Group:
        """Without the short reads, which may be fragments or another amplicon."""
        return _Group(rows[2 * self._lengths[rows] >= np.median(self._lengths[rows])], [])

    def _unpaired(self, group: _Group) -> NoisyAmplicon:
        """It may have one listed primer. One that few of its reads have would set them apart by name."""
        ends = packed_rows(outer_bases(sample := self._sample(group)))
        attached = [
            each
            for each in self._attached(group, self._given)
            if each.primer in self._given
            or np.count_nonzero(clear_hits(ends, each.primer).depth) >= _MANY * len(sample.lengths)
        ]
        return self._amplicon(group, attached)

    def _primers_of_pair(self, group: _Group) -> list[PrimerPlace]:
        """Its own reads choose again among the listed primers, as 805R and 806R share a site."""
        attached = [self._ends.attached[site] for site in group.sites]
        given = [each.primer for each in attached if each.primer in self._given]
        return self._attached(group, given)[: len(attached)]

    def _attached(self, group: _Group, given: Sequence[Primer]) -> list[PrimerPlace]:
        outer = outer_bases(self._sample(group))
        return learn_attached(outer, adapter_depths(outer, self._ends.is_adapter), given, self._listed)

    def _amplicon(self, group: _Group, attached: list[PrimerPlace]) -> NoisyAmplicon:
        flanks = LearnedFlanks.around(self._sample(group), attached, self._ends.is_adapter)
        lengths = self._lengths[group.rows]
        # Concatemers would bring in the words of flanks and of other amplicons.
        words = SharedWords.of([self._genes[row] for row in group.rows[~are_overlong(lengths)]])
        return NoisyAmplicon(flanks, group.sites, words, lengths)

    def _sample(self, group: _Group) -> Packed:
        return learning_sample(self._sequences[row] for row in group.rows)

    def _length(self, group: _Group) -> float:
        return float(np.median(self._lengths[group.rows]))
