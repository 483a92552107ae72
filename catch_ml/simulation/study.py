"""Simulate a whole study, and label each of its sequences by its history."""

from collections import Counter
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy.sparse import coo_array

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import check_settings
from catch_ml.formats.features import write_counts, write_fasta, write_uniques
from catch_ml.formats.folders import TABLE, UNIQUES
from catch_ml.formats.manifest import SUMMARY
from catch_ml.formats.output import output_folder, write_json, write_text
from catch_ml.formats.study import Result, Study, study_of
from catch_ml.formats.tsv import as_tsv
from catch_ml.runtime.parallel import Progress, no_progress
from catch_ml.simulation.community import Community, draw_community
from catch_ml.simulation.denoiser import Denoiser
from catch_ml.simulation.nanopore import NanoporeRun, Origin
from catch_ml.simulation.pcr import Molecule, Reaction
from catch_ml.simulation.sequencer import Sequencer
from catch_ml.simulation.settings import Settings

# Among raw reads, a join closer than this to a true sequence cannot be told from a read error.
MIN_CHIMERA_DISTANCE = 3
_DISTANCE_PER_ERROR = 0.05  # among Nanopore reads, that limit grows with the errors

_MEMBERS, _LABELS = "members.fasta", "labels.tsv"
SIMULATION_FILES = (UNIQUES, _MEMBERS, _LABELS, TABLE, SUMMARY)


@dataclass(frozen=True, repr=False)
class Simulation(Result):
    """`labels` has a row per sequence: `id`, `size`, `label`, `exact_member`, `segments`, `join_edits` and
    `species`. `join_edits` is how far switching took the molecule from a true sequence; 3 means 3 or more.
    For Nanopore reads it counts up to 3 + round(0.05 * errors_per_read), and a concatemer has 0 `segments`.

    `members` are the true sequences of the `community`, cut as the reads are.
    """

    settings: Settings
    amplicons: Amplicons
    labels: pd.DataFrame
    members: list[str]
    community: Community

    def write(self, folder: str | Path) -> None:
        """Write uniques.fasta, labels.tsv, table.tsv, members.fasta and summary.json."""
        ids, amplicons = list(self.labels["id"]), self.amplicons
        with output_folder(folder, "simulate") as out:
            write_uniques(out / UNIQUES, ids, amplicons)
            write_fasta(out / _MEMBERS, (f"member{n + 1}" for n in range(len(self.members))), self.members)
            write_text(out / _LABELS, as_tsv(self.labels))
            write_counts(out / TABLE, ["id", *amplicons.samples], ids, amplicons.counts)
            write_json(out / SUMMARY, {"settings": asdict(self.settings), **self.counts_by_label()})

    def as_study(self) -> Study:
        return study_of(self.amplicons)

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {label}" for label, count in self.counts_by_label().items())
        return f"Simulated {len(self.amplicons):,} distinct sequences ({counts})."

    def counts_by_label(self) -> dict[str, int]:
        return {label: int((self.labels["label"] == label).sum()) for label in ("good", "chimera", "unclear")}


def simulate(*, progress: Progress = no_progress, **settings: Any) -> Simulation:
    """Labelled reads from a simulated PCR. The keywords are the fields of `Settings`."""
    check_settings("simulate", settings, [field.name for field in fields(Settings)])
    chosen = Settings(**settings)
    rng = np.random.default_rng(chosen.seed)
    community = draw_community(rng, chosen)
    reaction = Reaction(rng, community.members, chosen.chimera_rate)
    sequencer: Sequencer | NanoporeRun
    if chosen.platform == "nanopore":
        sequencer = NanoporeRun(rng, chosen, community.members)
        chosen = replace(chosen, flanks=sequencer.flanks.kind)
        far = MIN_CHIMERA_DISTANCE + round(_DISTANCE_PER_ERROR * chosen.errors_per_read)
    else:
        sequencer, far = Sequencer(rng, chosen), MIN_CHIMERA_DISTANCE
    members = sorted({member[: chosen.length] for member in community.members})
    species: dict[str, str] = {}
    for member, organism in zip(community.members, community.organisms.tolist(), strict=True):
        species.setdefault(member[: chosen.length], f"species{organism + 1}")
    known, denoiser = _Histories(community.members, species, chosen.length, far), Denoiser(rng, chosen)
    cells: list[tuple[str, int, int]] = []
    for sample in range(chosen.samples):
        progress("Simulating samples", sample, chosen.samples)
        molecules = reaction.amplify(rng, community.shares_in_sample(rng, chosen), chosen.reads)
        molecules = denoiser.resolve(_merge_equal(molecules), known.near_member)
        if isinstance(sequencer, NanoporeRun):
            for read, origin in sequencer.read(rng, molecules, sample):
                cells.append((read, sample, 1))
                known.note(read, origin)
        else:
            for molecule, copies in molecules.items():
                for read, count in sequencer.read(rng, molecule.sequence, copies).items():
                    cells.append((read, sample, count))
                    known.note(read, Origin(molecule))
    progress("Simulating samples", chosen.samples, chosen.samples)
    amplicons = _collect(cells, chosen)
    labels = known.table(amplicons, 1 if chosen.processing == "denoised" else far)
    return Simulation(chosen, amplicons, labels, members, community)


def _merge_equal(molecules: Counter[Molecule]) -> Counter[Molecule]:
    """Of several histories that give one sequence, keep the simplest."""
    simplest: dict[str, Molecule] = {}
    merged: Counter[Molecule] = Counter()
    for molecule in sorted(molecules, key=lambda molecule: molecule.switches):
        merged[simplest.setdefault(molecule.sequence, molecule)] += molecules[molecule]
    return merged


def _collect(cells: list[tuple[str, int, int]], settings: Settings) -> Amplicons:
    sizes: Counter[str] = Counter()
    for read, _, count in cells:
        sizes[read] += count
    cells = [cell for cell in cells if sizes[cell[0]] >= settings.min_size]
    samples, counts = (np.array([cell[field] for cell in cells], np.int64) for field in (1, 2))
    table = coo_array((counts, (np.arange(len(cells)), samples)), shape=(len(cells), settings.samples))
    names = [f"sample{number}" for number in range(1, settings.samples + 1)]
    return Amplicons.merged([cell[0] for cell in cells], table, names)


class _History(NamedTuple):
    """The molecules behind a read lie from `nearest` to `furthest` edits from a true sequence."""

    nearest: int
    furthest: int
    segments: int

    def label(self, least_edits: int) -> str:
        return "chimera" if self.nearest >= least_edits else "unclear" if self.furthest else "good"


class _Histories:
    def __init__(self, members: list[str], species: dict[str, str], length: int | None, far: int) -> None:
        self.far = far  # edits are counted up to this
        self.length, self.whole_members = length, {member[:length]: member for member in members}
        self.members = list(self.whole_members)
        self.closest = {member: (member, 0) for member in self.members}
        self.of_read: dict[str, _History] = {}
        # A read that several species gave goes to the first, and a chimera to none.
        self.species_of_member, self.species_of_read = species, species.copy()

    def near_member(self, molecule: Molecule) -> tuple[str, int] | None:
        """The true sequence that a near join is closest to, and the edits between them."""
        member, edits = self._closest_member(molecule)
        return (self.whole_members[member], edits) if 0 < edits < self.far else None

    def _closest_member(self, molecule: Molecule) -> tuple[str, int]:
        sequence = molecule.sequence[: self.length]
        if sequence not in self.closest:
            cutoff = self.far - 1
            near = process.extractOne(
                sequence, self.members, scorer=Levenshtein.distance, score_cutoff=cutoff
            )
            self.closest[sequence] = (near[0], int(near[1])) if near else ("", self.far)
        return self.closest[sequence]

    def _closest_to_fragment(self, origin: Origin) -> tuple[str, int]:
        """Members are compared from the end that the fragment retains, and may stop anywhere."""
        sequence = origin.molecule.sequence[: self.length]
        if sequence in self.whole_members:
            return sequence, 0
        part = origin.kept_of(sequence)
        if holder := next((member for member in self.members if part in member), None):
            return holder, 0

        def end_of(member: str, size: int) -> str:
            return member[-size:] if origin.lost_at_start else member[:size]

        # Cutting a member to the fragment's length at most doubles the edits.
        ends = [end_of(member, len(part)) for member in self.members]
        near = process.extract(part, ends, scorer=Levenshtein.distance, score_cutoff=2 * self.far, limit=None)
        closest, fewest = "", self.far
        for _, _, row in near:
            member = self.members[row]
            for size in range(max(1, len(part) - fewest + 1), len(part) + fewest):
                if (edits := Levenshtein.distance(part, end_of(member, size), score_cutoff=fewest)) < fewest:
                    closest, fewest = member, edits
        return closest, fewest

    def note(self, read: str, origin: Origin) -> None:
        if origin.ligated:
            member, distance = "", self.far
        elif origin.lost_at_start or origin.lost_at_end:
            member, distance = self._closest_to_fragment(origin)
        else:
            member, distance = self._closest_member(origin.molecule)
        if not distance:
            self.species_of_read.setdefault(read, self.species_of_member[member])
        segments = 0 if origin.ligated else origin.molecule.switches + 1 if distance else 1
        history = _History(distance, distance, segments)
        if earlier := self.of_read.get(read):
            largest = map(max, earlier[1:], history[1:], strict=True)
            history = _History(min(earlier.nearest, distance), *largest)
        self.of_read[read] = history

    def table(self, amplicons: Amplicons, least_edits: int) -> pd.DataFrame:
        """A join counts as a chimera if it lies `least_edits` from every true sequence."""
        members = set(self.members)
        is_member = [sequence in members for sequence in amplicons.sequences]
        histories = [
            _History(0, 0, 1) if member else self.of_read[sequence]
            for sequence, member in zip(amplicons.sequences, is_member, strict=True)
        ]
        return pd.DataFrame(
            {
                "id": [f"seq{row}" for row in range(1, len(amplicons) + 1)],
                "size": amplicons.sizes,
                "label": [history.label(least_edits) for history in histories],
                "exact_member": np.array(is_member, int),
                "segments": [history.segments for history in histories],
                "join_edits": [history.furthest for history in histories],
                "species": [self.species_of_read.get(sequence, "") for sequence in amplicons.sequences],
            }
        )
