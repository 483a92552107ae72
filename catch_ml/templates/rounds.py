"""Find a study's templates, in rounds over ever more of its reads.

A round places the reads on the templates so far, splits each template's reads by their variants, and takes
the consensus of each group. Reads that fit nowhere become drafts for the next.
"""

import numpy as np
import pandas as pd

from catch_ml.core.arrays import Longs
from catch_ml.runtime.parallel import Progress, in_threads
from catch_ml.templates.bare_reads import BareReads
from catch_ml.templates.errors import Errors, Strands, gains_by_joining
from catch_ml.templates.gathered import Gathered
from catch_ml.templates.piles import polished, variants_in
from catch_ml.templates.placing import place
from catch_ml.templates.pruning import PARENT_FOLD, pruned
from catch_ml.templates.variants import MIN_READS, split_pile

_STAGE = "Gathering reads into templates"
_ROUNDS, _FIRST_READS = 5, 1000
DRAFTS = 40  # new ones in a round
_PILE, _STRANGERS, _POLISHING = 600, 2000, 100  # reads: more add little but time
_PARENTS = ["closest", "parent_a", "parent_b"]


def find_templates(
    reads: BareReads, threads: int | None, progress: Progress, drafts: int = DRAFTS
) -> Gathered:
    """The templates, most reads first, and every read's place among them."""
    everyone, most = np.arange(len(reads.sequences)), len(reads.drawn)
    sizes = (
        np.geomspace(_FIRST_READS / 2, most or 1, _ROUNDS)
        .round()
        .clip(_FIRST_READS, most)
        .astype(int)
        .tolist()
    )
    templates, done, work = reads.at(reads.drawn[:drafts]), 0, sum(sizes) + len(everyone)
    for number, size in enumerate(sizes, 1):
        progress(_STAGE, done, work)
        rows, done = reads.drawn[:size], done + size
        placed = place(reads.at, rows, templates, threads)
        gathered = Gathered(templates, placed, Errors.shown_by(placed, rows))
        templates = _refined(reads, rows, gathered, threads)
        if number < _ROUNDS - 1:  # a draft needs two rounds to become a consensus
            templates += reads.at(rows[~gathered.alike][-drafts:])
    progress(_STAGE, done, work)
    placed = place(reads.at, everyone, templates, threads)
    errors = Errors.shown_by(placed.iloc[reads.drawn], reads.drawn)
    gathered = _settled(reads, Gathered(templates, placed, errors), threads)
    progress(_STAGE, work, work)
    return gathered


def _refined(reads: BareReads, rows: Longs, gathered: Gathered, threads: int | None) -> list[str]:
    """Strangers get a pile of their own, or a rare organism would be lost among a common relative's reads."""
    placed, errors, support = gathered.placed, gathered.errors, gathered.support()
    joined = gains_by_joining(placed) & errors.explain(placed, "joined_")
    strangers, chosen = ~joined & ~gathered.copies, np.flatnonzero(gathered.alike)
    piles = pd.Series(chosen).groupby([gathered.closest[chosen], strangers[chosen]]).indices

    def propose(pile: tuple[int, bool]) -> list[tuple[str, Strands]]:
        (template, strange), everyone = pile, chosen[piles[pile]]
        some, draft = everyone[: _STRANGERS if strange else _PILE], gathered.templates[template]
        sequences, turned = reads.at(rows[some]), reads.cores.turned[rows[some]]
        proposals = []
        for group in split_pile(variants_in(draft, sequences), turned, errors):
            size, joins = Strands.of(turned[group], len(everyone) / len(some)), joined[some[group]]
            if joins.mean() < 0.5:
                group = group[np.argsort(joins, kind="stable")]
            elif PARENT_FOLD * size.reads <= support[template]:
                continue
            proposals.append(
                (polished(draft, [sequences[row] for row in group[:_POLISHING]], errors.rate), size)
            )
        return proposals

    large = [pile for pile, members in piles.items() if len(members) >= MIN_READS]
    proposed: dict[str, Strands] = {}
    for proposals in in_threads(propose, large, threads):
        for template, size in proposals:
            proposed[template] = Strands(*np.add(proposed.get(template, 0), size))
    return pruned(proposed, errors, threads)


def _settled(reads: BareReads, gathered: Gathered, threads: int | None) -> Gathered:
    """Without the templates that their own reads do not bear out."""
    old, placed = gathered.templates, gathered.placed
    both, turned = (gathered.support(reads.copies * among).tolist() for among in (True, reads.cores.turned))
    sizes = map(Strands, both, turned, strict=True)
    proposed = {template: size for template, size in zip(old, sizes, strict=True) if size.reads >= MIN_READS}
    templates = pruned(proposed, gathered.errors, threads)
    rank_of = {template: rank for rank, template in enumerate(templates)}
    ranks = np.array([*(rank_of.get(template, -1) for template in old), -1], np.int32)
    placed = placed.assign(**{name: ranks[placed[name]] for name in _PARENTS})
    stale = np.flatnonzero((placed[_PARENTS] < 0).any(axis=1) | ~placed["found"])
    again = place(reads.at, stale, templates, threads).set_axis(stale)
    return Gathered(templates, pd.concat([placed.drop(stale), again]).sort_index(), gathered.errors)
