"""Which species, or which cluster, each record of a study belongs to."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import CatchError, brief
from catch_ml.evaluation.lookup import nearest, with_flanks
from catch_ml.evaluation.strains import Strains, read_strains
from catch_ml.formats.delimited import read_columns
from catch_ml.formats.folders import MEMBERS
from catch_ml.formats.headers import match_key
from catch_ml.formats.labels import ID_NAMES, is_missing, loose_name, one_spelling
from catch_ml.formats.sources import Location, Source
from catch_ml.formats.study import Study
from catch_ml.formats.tsv import from_text

type Membership = Location | pd.DataFrame
Names = NDArray[np.object_]

_SYNONYMS = {
    "species": ("species name", "strain", "organism", "taxon"),
    "cluster": ("cluster id", "feature", "otu", "asv"),
}
_MOCK_REACH = 0.05  # of the length: more than read errors, less than most genera differ


def species_of_records(
    study: Study,
    species: Membership | None,
    reference: Location | Mapping[str, str] | None,
    threads: int | None,
) -> tuple[Names, list[Path]]:
    """The names, which are empty where unknown, and the files that were read for them."""
    if species is not None and reference is None:
        source = Source.at(species)
        names = _read_names(study, source, "species")
    elif reference is not None and species is None:
        strains = read_strains(reference)
        source, names = strains.source, _closest_strains(study.amplicons, strains, threads)
        names = names[study.amplicons.unique_of_record]
    else:
        raise CatchError("say which species the reads are from, with either --species or --mock-reference")
    if not study.sizes[names != ""].any():
        raise CatchError(
            f"{source.name}: gives no read of {study.name} a species; check that they belong together"
        )
    return names, [source.path] if source.path else []


def clusters_of_records(study: Study, clusters: Membership) -> tuple[Names, list[Path]]:
    """As `species_of_records`, with None for a record in no cluster."""
    if not isinstance(clusters, pd.DataFrame) and Path(clusters).is_dir():
        clusters = Path(clusters) / MEMBERS
    source = Source.at(clusters)
    names = _read_names(study, source, "cluster")
    names[names == ""] = None
    return names, [source.path] if source.path else []


def _closest_strains(amplicons: Amplicons, strains: Strains, threads: int | None) -> Names:
    """Strains that share an amplicon are one species, named after them all. Any other tie names none."""
    reach = int(_MOCK_REACH * np.median(amplicons.lengths)) if len(amplicons) else 0
    references = with_flanks(strains.sequences, amplicons.sequences, threads)
    found = nearest(amplicons.sequences, references, reach, threads)
    hits = pd.DataFrame({"row": found.queries, "name": np.array(strains.names, object)[found.targets]})
    hits = hits.drop_duplicates().sort_values("name")
    ties = hits[hits.duplicated("row", keep=False)].groupby("row")["name"].agg(" / ".join)
    shared = ties[ties.index.isin(found.queries[found.distances == 0])]
    names = np.full(len(amplicons), "", object)
    names[hits["row"].to_numpy()] = hits["name"].to_numpy(object)
    names[ties.index.to_numpy()] = np.where(ties.isin(shared), ties, "")
    return names


def _read_names(study: Study, source: Source, column: str) -> Names:
    table = read_columns(
        source,
        {"id": (*ID_NAMES, "read id", "read"), column: _SYNONYMS[column], "sample": ()},
        ("id", column),
    )
    table["id"] = table["id"].map(from_text).map(match_key)
    # People type species. Programs name clusters, and may tell two apart by case alone.
    names = table[column]
    table[column] = one_spelling(names) if column == "species" else names.mask(names.map(is_missing), "")
    records = pd.DataFrame(
        {"id": [match_key(from_text(name)) for name in study.ids]}, dtype=table["id"].dtype
    )
    if "sample" in table and study.sample_of_record is not None:
        samples = study.amplicons.samples
        records["sample"] = np.array(samples, object)[study.sample_of_record]
        spelled = {loose_name(sample): sample for sample in samples}
        typed = set(table["sample"]) - set(samples)
        table["sample"] = table["sample"].replace(
            {name: spelled.get(loose_name(name), name) for name in typed}
        )
    elif study.ids_clash:
        raise CatchError(
            f"{source.name}: the same id is different sequences in different samples; add a sample column"
        )
    table = table[[*records, column]].drop_duplicates()
    if (faulty := table.duplicated(list(records))).any():
        line = faulty.idxmax()
        raise CatchError(
            f"{source.name}: line {line} gives {brief(table['id'][line])} a second {column}; keep one"
        )
    if not table["id"].isin(records["id"]).any():
        raise CatchError(f"{source.name}: none of its ids is in {study.name}; give the table for these reads")
    return records.merge(table, "left", on=list(records))[column].fillna("").to_numpy(object, copy=True)
