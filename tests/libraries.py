"""Simulated amplicon libraries of several markers, with the members that each should give."""

import random
import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from Bio.Data.IUPACData import ambiguous_dna_values
from gold import load_gold
from raw_reads import random_dna

from catch_ml.core.letters import MATE_GAP, reverse_complement

NEXTERA = "CTGTCTCTTATACACATCTCCGAGCCCACGAGACTAAGGCGAATCTCGTATGCCGTCTTCTGCTTGAAAAA"
# Conserved stretches beside the spacers, which hold the sites of other primers.
SSU_END = "AAGTCGTAACAAGGTTTCCGTAGGTGAACCTGCGGAAGGATCATTA"
START_5_8S = "AACTTTCAACAACGGATCTCTTGGTTCTG"
MIDDLE_5_8S = "GAAATGCGATAAGTAATGTGAATTGCAGAATTCAGTGAATCATCGAATCTTTG"
END_5_8S = "AACGCACATTGCGCCCCTTGGTATTCCGAGGGGCATGCCTGTTCGAGCGTCATT"
LSU_START = "TTGACCTCGGATCAGGTAGGGATACCCGCTGAACTTAA"


@dataclass(frozen=True)
class Marker:
    """Without `lengths` its members are cut from real 16S genes. `divergence` 1 makes them unrelated."""

    forward: str
    reverse: str
    lengths: tuple = ()
    divergence: float = 1.0
    start: str = ""
    end: str = ""

    def members(self, rng, count):
        if not self.lengths:
            return rng.sample(_regions(self.forward, self.reverse), count)
        ancestor = random_dna(rng, self.lengths[1])
        middles = (
            "".join(
                rng.choice("ACGT") if rng.random() < self.divergence else base
                for base in ancestor[: rng.randint(*self.lengths)]
            )
            for _ in range(count)
        )
        return [self.start + middle + self.end for middle in middles]


MARKERS = {
    "V4": Marker("GTGYCAGCMGCCGCGGTAA", "GGACTACNVGGGTWTCTAAT"),
    "V3-V4": Marker("CCTACGGGNGGCWGCAG", "GACTACHVGGGTATCTAATCC"),
    "V4-V5": Marker("GTGYCAGCMGCCGCGGTAA", "CCGYCAATTYMTTTRAGTTT"),
    "V5-V7": Marker("AACMGGATTAGATACCCKG", "ACGTCATCCCCACCTTCC"),
    "18S V4": Marker(
        "CCAGCASCYGCGGTAATTCC", "ACTTTCGTTCTTGATYRA", (300, 480), 0.3, "AGCTCCAATAGCGTATATTAAAG"
    ),
    "18S V9": Marker("GTACACACCGCCCGTC", "TGATCCTTCTGCAGGTTCACCTAC", (80, 110), 0.5, "GCTACTACCGATTG"),
    "ITS1": Marker("CTTGGTCATTTAGAGGAAGTAA", "GCTGCGTTCTTCATCGATGC", (110, 440), 1, SSU_END, START_5_8S),
    "ITS2": Marker(
        "GCATCGATGAAGAACGCAGC", "TCCTCCGCTTATTGATATGC", (130, 400), 1, MIDDLE_5_8S + END_5_8S, LSU_START
    ),
    "fITS7": Marker("GTGARTCATCGAATCTTTG", "TCCTCCGCTTATTGATATGC", (130, 400), 1, END_5_8S, LSU_START),
    "COI": Marker("GGWACWGGWTGAACWGTWTAYCCYCC", "TANACYTCNGGRTGNCCRAARAAYCA", (313, 313), 0.2),
    "12S": Marker("GTCGGTAAAACTCGTGCCAGC", "CATAGTGGGGTATCTAATCCCAGTTTG", (155, 175), 0.25, "CACCGCGGTTA"),
    "trnL": Marker("GGGCAATCCTGAGCCAA", "CCATTGAGTCTCTGCACCTATC", (12, 90), 1, "ATCC", "AAAGG"),
}
SAME_GENE = [{"V4", "V3-V4", "V4-V5", "V5-V7"}, {"ITS2", "fITS7"}]


def _expression(primer):
    return "".join(f"[{ambiguous_dna_values[letter]}]" for letter in primer)


@cache
def _regions(forward, reverse):
    region = re.compile(
        f"{_expression(forward)}([ACGT]{{200,450}}){_expression(reverse_complement(reverse))}"
    )
    matches = filter(None, map(region.search, load_gold().sequences[::12]))
    # One for each start and end, so that reads of any length tell the members apart.
    by_start = {match[1][60:90]: match[1] for match in matches}
    return list({insert[-90:-60]: insert for insert in by_start.values()}.values())


@dataclass
class Library:
    """`members` maps each marker to its inserts and their reads in a sample. `lead` goes before a primer."""

    members: dict
    primers: bool = True
    lead: str = "none"
    cycles: int = 250
    paired: bool = True
    mixed: bool = False
    two_colour: bool = False
    samples: int = 2
    seed: int = 0

    @classmethod
    def of(cls, counts, **design):
        """With so many members of each marker."""
        rng = random.Random(0)
        members = {name: dict.fromkeys(MARKERS[name].members(rng, n), 30) for name, n in counts.items()}
        return cls(members, **design)

    @classmethod
    def drawn(cls, seed):
        rng = random.Random(seed)
        paired, primers = rng.random() < 0.8, rng.random() < 0.7
        names = rng.sample(list(MARKERS), rng.choice([1, 1, 2, 3]))
        if not (paired and primers):  # nothing would tell two amplicons of one gene apart
            names = [
                name
                for name in names
                if not any(
                    {name, earlier} <= gene for gene in SAME_GENE for earlier in names[: names.index(name)]
                )
            ]
        members = {
            name: {
                insert: rng.randint(12, 24 if place else 90)
                for insert in MARKERS[name].members(rng, 3 if place else 7)
            }
            for place, name in enumerate(names)
        }
        lead = rng.choice(["none", "spacers", "random", "tags"]) if primers else "none"
        mixed = paired and rng.random() < 0.35
        return cls(
            members, primers, lead, rng.choice([150, 250, 300]), paired, mixed, rng.random() < 0.5, seed=seed
        )

    def __str__(self):
        return f"{list(self.members)} " + " ".join(
            f"{k}={v}" for k, v in vars(self).items() if k != "members"
        )

    def save(self, folder):
        rng = random.Random(self.seed)
        folder.mkdir(parents=True, exist_ok=True)
        for sample in range(self.samples):
            molecules = self._molecules(rng)
            rng.shuffle(molecules)
            for mate, strand in enumerate([str, reverse_complement][: 1 + self.paired], 1):
                text = self._sequenced(rng, list(map(strand, molecules)), sample, mate)
                (folder / f"s{sample}_R{mate}.fastq").write_text(text)
        return folder

    def _molecules(self, rng):
        spacers, tags = ([random_dna(rng, length) for length in lengths] for lengths in (range(8), (12, 14)))

        def led(primer, end):
            lead = {"none": "", "spacers": rng.choice(spacers), "tags": tags[end]}.get(self.lead)
            bases = "".join(rng.choice(ambiguous_dna_values[letter]) for letter in primer)
            return (
                (random_dna(rng, rng.randint(2, 6)) if lead is None else lead) + bases if self.primers else ""
            )

        molecules = []
        for name, inserts in self.members.items():
            for insert, reads in inserts.items():
                for _ in range(reads):
                    molecule = (
                        led(MARKERS[name].forward, 0)
                        + insert
                        + reverse_complement(led(MARKERS[name].reverse, 1))
                    )
                    molecules.append(
                        reverse_complement(molecule) if self.mixed and rng.random() < 0.5 else molecule
                    )
        return molecules

    def _sequenced(self, rng, molecules, sample, mate):
        """Quality falls towards the end, more so in the reverse read, and errors follow it."""
        generator = np.random.default_rng(rng.getrandbits(32))
        past = "G" * self.cycles if self.two_colour else random_dna(rng, self.cycles)
        text = "".join((molecule + NEXTERA + past)[: self.cycles] for molecule in molecules)
        bases = np.frombuffer(text.encode(), np.uint8).reshape(-1, self.cycles).copy()
        poor = generator.random(bases.shape) < 0.004 + 0.015 * mate * np.linspace(0, 1, self.cycles) ** 4
        wrong = generator.random(bases.shape) < np.where(poor, 10**-1.1, 10**-3.7) * 4 / 3
        bases[wrong] = generator.choice(list(b"ACGT"), wrong.sum())
        scores = np.where(poor, ord(","), ord("F")).astype(np.uint8)
        return "".join(
            f"@M1:7:FC:1:{sample}:{number}:9 {mate}:N:0:{sample}\n"
            f"{read.tobytes().decode()}\n+\n{score.tobytes().decode()}\n"
            for number, (read, score) in enumerate(zip(bases, scores, strict=True))
        )

    def stands_for(self, feature, member):
        """Only a member that is too long for the reads may have a gap or, in single reads, lack its end."""
        if member in (strands := (feature, reverse_complement(feature))):
            return True
        taken = 40 * self.primers  # at most, by a lead and a primer
        if not self.paired:
            return len(feature) >= self.cycles - taken - 20 and member.startswith(feature)
        halves = [strand.split(MATE_GAP) for strand in strands if strand.count(MATE_GAP) == 1]
        too_long = len(member) > 2 * (self.cycles - taken) - 12
        return too_long and any(member.startswith(start) and member.endswith(end) for start, end in halves)

    def faults(self, result):
        """Members that are not exactly one feature, other features, and amplicons that were confused."""
        faults, matched = [], set()
        sizes = dict(zip(result.features.sequences, result.features.sizes.tolist(), strict=True))
        for name, inserts in self.members.items():
            for member, reads in inserts.items():
                own = [feature for feature in sizes if self.stands_for(feature, member)]
                matched.update(own)
                if len(own) != 1 or not 0.6 < sizes[own[0]] / (self.samples * reads) < 1.1:
                    faults.append(
                        f"{name} of {len(member)} bases, {reads} reads: {[sizes[each] for each in own]}"
                    )
        return faults + [
            f"no member: {feature} ({size})" for feature, size in sizes.items() if feature not in matched
        ]
