"""Learn what lies around the genes of noisy long reads, with the primers that the user gave."""

from catch_ml.preparation.noisy_amplicons import NoisyLibrary
from catch_ml.preparation.noisy_discovery import find_amplicons
from catch_ml.preparation.primers import Given
from catch_ml.preparation.settings import ReadSettings
from catch_ml.tidying.known_primers import PRIMERS


def learn_library(sequences: list[str], settings: ReadSettings) -> tuple[NoisyLibrary, list[str]]:
    """With warnings. Listed primers are sought only for an end of which the user says nothing."""
    given = [primer for group in Given.of(settings) for primer in group]
    said = {True: settings.forward_primer, False: settings.reverse_primer}
    sought = [primer for primer in PRIMERS if not said[primer.forward] and not settings.keep_primers]
    library = find_amplicons(sequences, given, sought)
    warnings = [
        f"The primer {primer.name} is not at the ends of the reads, so it was not cut; check it."
        for primer in given
        if primer not in library.primers
    ]
    for amplicon in library.amplicons:
        found = amplicon.flanks.primers
        lacking = {primer.forward for primer in sought} - {primer.forward for primer in found}
        if lacking and amplicon.flanks.is_adapter is not None:
            ends = "one end" if found else "either end"
            which = f" of the amplicon '{amplicon.name}'" * (len(library.amplicons) > 1)
            warnings.append(
                f"Adapters were cut, but no listed primer was found at {ends}{which}, so primers stay on; "
                "give them with --forward-primer and --reverse-primer."
            )
    return library, list(dict.fromkeys(warnings))
