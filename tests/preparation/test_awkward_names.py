"""Whatever its samples are called and its files are named, a study comes back exactly or is refused."""

import random
from collections import Counter

import pytest
from raw_reads import counts_by_sample, ends_of, records, save, save_archive

import catch_ml
from catch_ml import CatchError

# Names that are easily confused stand together, and a study takes whole rows.
NAMES = [
    ("PMA", "PMA-", "PMA+"),
    ("a.1", "a_1", "a_2", "a"),
    ("S1", "S2", "x_S1"),
    ("R1", "R2", "I1"),
    ("soil_R1", "soil_R2", "soil_I1"),
    ("x_L001", "x_L002", "x"),
    ("gut-1", "gut 1", "gut1", "gut_"),
    ("samF", "samR", "b_f", "b_r"),
    ("1", "2", "007", "1.10"),
    ("leaf", "leaf_single", "leaf_U", "leaf_val"),
    ("undetermined soil", "forward", "Öl", "barcode01"),
]
CASE_ONLY = ("Skin", "skin")
HEADERS = {
    "Casava": "M1:7:FC:1:{serial}:{{0}}:9 {mate}:N:0:{serial}",
    "slash": "HWI:1:{serial}:{{0}}:9/{mate}",
    "ENA": "ERR10{serial}.{{0}} {{0}}/{mate}",
    "fastq-dump -I": "SRR10{serial}.{{0}}.{mate} {{0}} length=150",
    "fasterq-dump": "SRR10{serial}.{{0}} {{0}} length=150",
    "numbered": "r{{0}}",
    "numbered mates": "{{0}}/{mate}",
}
# The forward file and any reverse one. Reads are dealt out among the lanes of a scheme that has them.
SCHEMES = {
    "Illumina": ("{name}_S{serial}_L00{lane}_R1_001.fastq.gz", "{name}_S{serial}_L00{lane}_R2_001.fastq.gz"),
    "Illumina, single": ("{name}_S{serial}_L00{lane}_R1_001.fastq",),
    "R1": ("{name}_R1.fq", "{name}_R2.fq"),
    "SRA": ("{name}_1.fastq", "{name}_2.fastq"),
    "fw": ("{name}.fw.fq", "{name}.rv.fq"),
    "own words": ("{name}-endA.fq", "{name}-endB.fq"),
    "Trim Galore": ("{name}_1_val_1.fq", "{name}_2_val_2.fq"),
    "Trim Galore, single": ("{name}_trimmed.fq",),
    "Trimmomatic": ("{name}_1P.fq", "{name}_2P.fq"),
    "folder a sample": ("{name}/read1.fq", "{name}/read2.fq"),
    "folder a mate": ("forward/{name}.fq", "reverse/{name}.fq"),
    "single": ("{name}.fq",),
    "MinKNOW": ("fastq_pass/{name}/FAX1_pass_{name}_0a1b2c3d_4e5f6a7b_{lane}.fastq",),
    "QIIME 2 export": ("{name}_{serial}_L001_R1_001.fastq.gz", "{name}_{serial}_L001_R2_001.fastq.gz"),
    "QIIME 2 archive": ("{name}_{serial}_L001_R1_001.fastq.gz", "{name}_{serial}_L001_R2_001.fastq.gz"),
    "mothur": ("{serial}_R1.fq", "{serial}_R2.fq"),
}


def write_study(folder, scheme, header, molecules):
    """`molecules` has a list for each sample. Returns what the user would give."""
    patterns, rows = SCHEMES[scheme], []
    lanes = 2 if "{lane}" in patterns[0] else 1
    if scheme == "MinKNOW":
        header = "{serial}-{lane}-{{0}} runid=4e5f6a7b"
    for serial, (name, own) in enumerate(molecules.items(), 1):
        for lane in range(1, lanes + 1):
            dealt = own[lane - 1 :: lanes]
            ends = ends_of(dealt) if len(patterns) == 2 else [dealt]
            files = [pattern.format(name=name, serial=serial, lane=lane) for pattern in patterns]
            for mate, (file, letters) in enumerate(zip(files, ends, strict=True), 1):
                save(folder / file, records(letters, header.format(serial=serial, mate=mate, lane=lane)))
            rows.append((name, *files))
    if scheme == "mothur":
        return save(folder / "study.files", "".join("\t".join(row) + "\n" for row in rows))
    if scheme.startswith("QIIME 2"):
        lines = [f"{name},{one},forward\n{name},{two},reverse\n" for name, one, two in rows]
        save(folder / "MANIFEST", "sample-id,filename,direction\n" + "".join(lines))
    if scheme == "QIIME 2 archive":
        return save_archive(folder.with_suffix(".qza"), "SampleData[PairedEndSequencesWithQuality]", folder)
    return folder


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_study_comes_back_exactly_or_is_refused(tmp_path, community, scheme):
    rng = random.Random(scheme)
    genes = [community.sequences[f"real{n}"] for n in range(1, 9)]
    rows = rng.sample(NAMES, len(NAMES)) * 2
    refused = []
    for number, header in enumerate([*HEADERS.values(), rng.choice(list(HEADERS.values()))]):
        names = [*rows[2 * number], *rows[2 * number + 1], *CASE_ONLY * (number == len(HEADERS))]
        depth = rng.choice([12, None])  # equal depths make samples look more like mates
        molecules = {name: rng.choices(genes, k=depth or rng.randint(6, 20)) for name in names}
        molecules["blank"] = []
        reads = write_study(tmp_path / f"study{number}", scheme, header, molecules)
        try:
            prepared = catch_ml.prepare(reads, keep_primers=True, threads=1)
        except CatchError as error:
            refused.append(str(error))
        else:
            assert counts_by_sample(prepared) == {name: Counter(own) for name, own in molecules.items()}
    # Only the study whose names differ in case has a reason to be refused.
    assert len(refused) <= 1, refused
