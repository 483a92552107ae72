"""What the name of a column of numbers suggests."""

import re
from enum import Enum, auto

from catch_ml.formats.delimited import plain


class Suggestion(Enum):
    NONE = auto()
    TOTAL = auto()  # of the samples' reads
    SUMMARY = auto()  # anything else that follows from them
    PROPERTY = auto()  # of the sequence
    JARGON = auto()  # a property under a name that hardly a sample has
    MOCK = auto()  # a control, which may well be even


# Names as `plain` gives them, less the words that only qualify.
_QUALIFIERS = (
    r"(?:asv|z?otu|feature|seq|sequence|read|amplicon|query|alignment|blast|rdp|ncbi|silva|gtdb|sintax|hit"
    r"|best|top|tax|taxonomy|kingdom|domain|phylum|class|order|family|genus|species|percent|percentage|pct"
    r"|perc|num|number|no|nr|n|of|in|per|all|overall|grand|row|value|raw|rel|relative)*"
)
_READS = r"(reads?|counts?|abund(ance)?|freq(uency)?|size|seqs|sequences)"
_PATTERNS = {
    Suggestion.TOTAL: rf"(totals?|tot|sums?|gesamt|summe)(of)?({_READS})?|{_READS}(totals?|sum)?",
    Suggestion.SUMMARY: (
        rf"(base)?(mean|average|avg|median|max|maximum|min|minimum|sd|std|stdev|var|variance|cv){_READS}?"
        r"|prev(alence)?|occurrences?|occupancy|incidence|spread|samples|samples?(counts?|present|observed)"
    ),
    Suggestion.JARGON: (
        r"bootstraps?|confidence|probability|p?(ident|identity)|similarity|qcovs?|bitscore|evalue"
        r"|pvalue|padj|mismatch(es)?|gapopen|[qs](start|end|len)|s?taxids?|taxonid|nchar|gccontent"
        r"|is([bc]h?imer(a|ic)|contam(inant)?)"
    ),
    Suggestion.PROPERTY: (
        r"[qs]?length(bp|nt)?|len(bp|nt)?|bp|nt|bases|width|länge|longueur|gc|support|conf|consensus|prob|p?id"
        r"|q?cov(erage)?|score|e(val)?|ee|gaps?|start|end|qual(ity)?|rank|index|idx|serial|line|cluster(id)?"
        r"|label|boots?|copy|copies|"
    ),
}
_HINTS = {hint: re.compile(f"{_QUALIFIERS}({text}){_QUALIFIERS}") for hint, text in _PATTERNS.items()}
_MOCK = re.compile(r"mock|even|zymo|atcc|equimolar|standard|control|blank|^(pos|neg|ntc)")
_LONGEST = 40  # characters: no heading above is longer, and a sequence would take long to match


def suggested_by(name: str) -> Suggestion:
    """Numbered names, such as Reads1, are those of samples; so is an initial, such as E."""
    if len(name) > _LONGEST:
        return Suggestion.NONE
    words = plain(name)
    if len(words) > 1 or name == "#":
        for hint, pattern in _HINTS.items():
            if pattern.fullmatch(words):
                return hint
    if re.match(r"(?i)(sub)?(total|sum)[\W_]+\D", name):  # of a group of samples
        return Suggestion.TOTAL
    return Suggestion.MOCK if _MOCK.search(words) else Suggestion.NONE
