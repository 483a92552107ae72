"""Sequencing runs made from known inserts, for the tests of prepare and run."""

import gzip
import random
import zipfile

from Bio.Data.IUPACData import ambiguous_dna_values

from catch_ml.core.letters import MATE_GAP, reverse_complement

FORWARD, REVERSE = "GTGYCAGCMGCCGCGGTAA", "GGACTACNVGGGTWTCTAAT"
ADAPTER = "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC"


def random_dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def fragments(inserts, primers=None, spacers=0, mixed=False, seed=0):
    """A molecule for each read of `inserts`, which maps sequences to counts, in random order."""
    rng = random.Random(seed)

    def lead(primer):
        bases = "".join(rng.choice(ambiguous_dna_values[letter]) for letter in primer)
        return random_dna(rng, rng.randint(0, spacers)) + bases

    molecules = []
    for insert, count in inserts.items():
        for _ in range(count):
            molecule = lead(primers[0]) + insert + reverse_complement(lead(primers[1])) if primers else insert
            molecules.append(reverse_complement(molecule) if mixed and rng.random() < 0.5 else molecule)
    rng.shuffle(molecules)
    return molecules


def fastq(molecules, length=None, mate=1, name="read", quality="I", errors=0.0):
    """Reads of `length` run on into the adapter. A wrong base has a low quality."""
    rng = random.Random(mate)
    records = []
    for number, molecule in enumerate(molecules):
        bases = molecule if mate == 1 else reverse_complement(molecule)
        bases = list((bases + ADAPTER + random_dna(rng, length))[:length] if length else bases)
        scores = [quality] * len(bases)
        for position in range(len(bases) if errors else 0):
            if rng.random() < 4 * errors:
                scores[position] = "'"
                if rng.random() < 0.25:
                    bases[position] = rng.choice("ACGT".replace(bases[position], ""))
        scores[:1] = "5" if quality == "I" else quality
        records.append(f"@{name}{number} {mate}:N:0:1\n{''.join(bases)}\n+\n{''.join(scores)}\n")
    return "".join(records)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())
    return path


def save_pair(folder, molecules, length=200, name="A_R{}.fastq.gz", **keywords):
    return [
        save(folder / name.format(mate), fastq(molecules, length, mate, name[0], **keywords))
        for mate in (1, 2)
    ]


def counts_of(amplicons):
    return dict(zip(amplicons.sequences, amplicons.sizes.tolist(), strict=True))


def records(letters, header, quality="I"):
    """FASTQ text. `header` is formatted with each read's number, from 1."""
    return "".join(
        f"@{header.format(number)}\n{bases}\n+\n{quality * len(bases)}\n"
        for number, bases in enumerate(letters, 1)
    )


def ends_of(molecules, first=150, second=150):
    """The bases of the forward reads, and those of the reverse reads."""
    return (
        [(molecule + ADAPTER + "A" * first)[:first] for molecule in molecules],
        [(reverse_complement(molecule) + ADAPTER + "A" * second)[:second] for molecule in molecules],
    )


def joined_ends(molecule, first, last):
    return molecule[:first] + MATE_GAP + molecule[-last:]


def counts_by_sample(prepared):
    table = prepared.amplicons.counts.toarray().T.tolist()
    return {
        sample: {
            sequence: count
            for sequence, count in zip(prepared.amplicons.sequences, row, strict=True)
            if count
        }
        for sample, row in zip(prepared.amplicons.samples, table, strict=True)
    }


def save_archive(path, semantic_type, folder):
    """A QIIME 2 archive of the files in `folder`."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("uuid/metadata.yaml", f"uuid: uuid\ntype: {semantic_type}\n")
        for file in folder.iterdir():
            archive.write(file, f"uuid/data/{file.name}")
    return path
