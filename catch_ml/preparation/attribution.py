"""Settle which amplicons a library has and which samples lack primers, or ask for the primers."""

import numpy as np

from catch_ml.alignment.encoding import Packed, pack
from catch_ml.alignment.patterns import lenient_hits
from catch_ml.core.amplicons import Amplicons
from catch_ml.core.arrays import Flags, Longs
from catch_ml.core.errors import CatchError, listed
from catch_ml.core.letters import reverse_complement
from catch_ml.preparation.assays import BARE, Inserts, find_inserts
from catch_ml.preparation.discovery import PROBED, Surveyed, find_assays
from catch_ml.preparation.lanes import Lane
from catch_ml.preparation.lengths import DIMER
from catch_ml.preparation.primers import Given, says_absent
from catch_ml.preparation.reads import Reads
from catch_ml.preparation.settings import ReadSettings
from catch_ml.preparation.trimming import cut, distinct, has_clear_ends, sequences_of, window
from catch_ml.preparation.unlisted import Heads, template_heads
from catch_ml.tidying.known_primers import Primer
from catch_ml.tidying.sites import Site

SOME_TURNED = 0.02  # of reads: fewer may fit the other way round by chance
_PROBED_A_LANE = 12  # reads, so that one untrimmed sample among many shows
_STRAYS_PROBED = 2000
_FIRST_WORD = 8  # bases after a primer, which are conserved but seldom met by chance
_HARDLY_ANY = 0.01  # of reads
_SHORT_PRODUCTS = 0.05  # of single reads may reach an adapter only because they were misprimed
_GIVE_ALL = "give all primers with --forward-primer and --reverse-primer"
_ANY = Given([], [])


class Attribution:
    """`assays` end with one for reads without primers, which count in the lanes that `keep_bare` ones.

    `whole` marks the reads that are not known to stop at the sequencer's last cycle.
    """

    def __init__(self, lanes: list[Lane], settings: ReadSettings, open_ended: bool) -> None:
        self.assays = [BARE]
        self.keep_bare = np.ones(len(lanes), bool)
        self.notices: list[str] = []
        self.warnings: list[str] = []
        self._lanes, self._open_ended, self._given = lanes, open_ended, Given.of(settings)
        self._asks = not all(self._given) and not says_absent(settings)

    def settle(self, reads: Reads, whole: Flags, lane_of_read: Longs) -> None:
        """From the first reads of every lane."""
        surveyed = Surveyed.of(reads, self._open_ended, whole)
        self._check_given(surveyed)
        found = find_assays(surveyed, self._given, probed=max(PROBED, _PROBED_A_LANE * len(self._lanes)))
        if any(self._given) and not found:
            raise CatchError(
                f"{self._lanes[0].forward.name}: the given primers do not lie at the ends of the reads as a "
                "pair; check them, or leave them out to have them found"
            )
        self.assays = [*found, BARE]
        inserts = find_inserts(reads.packed, self.assays, self._open_ended)
        if found:
            self._choose_lanes(reads, inserts, lane_of_read)
            turned = inserts.cuts.turned[inserts.assays < len(found)].mean()
            if SOME_TURNED < turned < 1 - SOME_TURNED:
                self.notices.append(
                    "Reads come in both directions, and were turned to start at the forward primer."
                )
        if self._asks:
            self._check_all_cut(reads, inserts, whole, self.keep_bare[lane_of_read])

    def reconsider(self, strays: Amplicons, whole: Flags, share: float, kept: list[str]) -> bool:
        """Whether some reads that lacked their primers are an amplicon after all, which was added.

        Each of the `strays` stands for a `share` of the study. `kept` are its abundant sequences.
        """
        surveyed = Surveyed(pack(strays.sequences), strays.sizes, self._open_ended, whole)
        known = self.assays[:-1]
        if new := find_assays(surveyed, self._given, known, _STRAYS_PROBED):
            self.assays = [*known, *new, BARE]
            return True
        if any(self._given) and (new := find_assays(surveyed, _ANY, known, _STRAYS_PROBED)):
            names = listed((assay.name for assay in new), 3)
            self.warnings.append(
                f"Reads of {names} were dropped, as those primers were not among the given ones."
            )
            return False
        strays = strays.take(np.flatnonzero(~self._from_other_end(surveyed.packed)))
        return self._keep_unknown(strays, share, "\n".join([*kept, *map(reverse_complement, kept)]))

    @property
    def described(self) -> list[str]:
        names = list(dict.fromkeys(assay.name for assay in self.assays if assay.sites))
        found = "" if all(self._given) else ", as found in the reads"
        return [f"Cut off the primers {listed(names)}{found}."] * bool(names) + self.notices

    def _keep_unknown(self, strays: Amplicons, share: float, known: str) -> bool:
        """Abundant templates that are in no known amplicon have unlisted primers, or none."""
        ends = [
            template_heads(strays, at_end, known=known) for at_end in (False, True)[: 2 - self._open_ended]
        ]
        heads = max(ends, key=lambda each: (each.vary or each.agree, each.reads))
        if not (heads.vary or heads.several):
            return False
        if not self._asks or heads.reads * share < _HARDLY_ANY:
            self.warnings.append(
                f"{heads.reads * share:.1%} of the reads were dropped, but look like another amplicon: "
                f"some begin with {heads.example}. To keep it, {_GIVE_ALL}."
            )
            return False
        if heads.vary or heads.agree:
            raise self._unlisted(heads, "some reads lack the primers of the others, but begin alike")
        self.keep_bare[:] = True
        self.notices.append("Reads without primers are an amplicon of their own, and were kept.")
        return True

    def _check_given(self, reads: Surveyed) -> None:
        def is_absent(group: list[Primer]) -> bool:
            holders = np.any([reads.holders(Site.trusted(primer)) for primer in group], axis=0)
            return bool(reads.sizes[holders].sum() < _HARDLY_ANY * reads.sizes.sum())

        absent = [group for group in self._given if group and is_absent(group)]
        # Reads that stop short of the far primer rightly lack one of the two.
        if absent and (not self._open_ended or len(absent) == sum(map(bool, self._given))):
            seen = [assay.name for assay in find_assays(reads, _ANY)]
            remedy = (
                f"the reads hold {listed(seen, 3)}; check the sequence, which goes 5' to 3' as ordered"
                if seen
                else "check the sequence or, if the primers are already off, leave the option out"
            )
            names = " and ".join(" or ".join(primer.name for primer in group) for group in absent)
            raise CatchError(f"{self._lanes[0].forward.name}: hardly any read holds {names}; {remedy}")

    def _choose_lanes(self, reads: Reads, inserts: Inserts, lane_of_read: Longs) -> None:
        """A lane without primers is kept if its reads start as the others do once theirs are cut off."""
        trimmed = cut(reads, inserts.cuts)
        usable = trimmed.lengths >= DIMER
        led = np.array([not assay.is_bare for assay in self.assays])[inserts.assays] & usable
        words = set(sequences_of(window(trimmed, 0, _FIRST_WORD), np.flatnonzero(led)))
        led |= usable & self._from_other_end(reads.packed)
        firsts = sequences_of(window(reads, 0, _FIRST_WORD), np.arange(len(led)))
        counts, leds, alike = (
            np.bincount(lane_of_read, flags & usable, len(self._lanes))
            for flags in (usable, led, np.array([word in words for word in firsts]))
        )
        # Few have primers, and many begin as inserts do.
        bare = (leds < 0.1 * counts) & (alike >= 0.2 * counts)
        usual = bool(self._given.forward) or leds[~bare].sum() >= counts[~bare].sum() / 2
        self.keep_bare = bare | ~(usual | (leds > counts / 2)) | (not led.any())
        if bare.any() and not bare.all():
            first = self._lanes[int(bare.argmax())].sample
            self.notices.append(f"The primers were already off in {bare.sum():,} samples, such as {first}.")

    def _from_other_end(self, reads: Packed) -> Flags:
        """The single reads that start at the far primer of an amplicon."""
        rows = np.arange(len(reads.lengths))
        sites = [assay.end for assay in self.assays if assay.end and self._open_ended]
        depths = (lenient_hits(reads, rows, site.primer.sequence, False, site.reach).depth for site in sites)
        return sum(depths, 0 * rows) > 0

    def _check_all_cut(self, reads: Reads, inserts: Inserts, whole: Flags, keeps_bare: Flags) -> None:
        trimmed = cut(reads, inserts.cuts)
        clear = has_clear_ends(trimmed, only_start=True), has_clear_ends(trimmed, only_start=False)
        for number, assay in enumerate(self.assays):
            own = (inserts.assays == number) & (keeps_bare | (not assay.is_bare))
            for at_end, site in enumerate((assay.start, assay.end)):
                if site and self._given.has_any(site):
                    continue
                open_end = bool(at_end and self._open_ended)
                uniques = distinct(trimmed, own & clear[at_end] & (whole | (not open_end)))
                heads = template_heads(uniques, bool(at_end), ragged=open_end)
                if heads.reads < (_SHORT_PRODUCTS if open_end else _HARDLY_ANY) * len(own):
                    continue
                if heads.vary:
                    past = f" past {site.primer.name}" if site else ""
                    raise self._unlisted(heads, f"copies of one sequence begin in different ways{past}")
                if heads.agree and assay.closed and not site:
                    raise self._unlisted(
                        heads,
                        f"the reads have {assay.name} at one end, and all begin alike at the other",
                        "the word none for an end that has no primer",
                    )

    def _unlisted(self, heads: Heads, evidence: str, otherwise: str = "--keep-primers") -> CatchError:
        return CatchError(
            f"{self._lanes[0].forward.name}: {evidence}, as in {heads.example}, so they seem to carry a "
            f"primer that is not listed, and where it ends cannot be told; {_GIVE_ALL}, or else {otherwise}"
        )
