"""From amplicons to verdicts: tidy the reads, choose the mode and the model, and run the detectors."""

from functools import partial
from pathlib import Path

import numpy as np

from catch_ml.core.amplicons import Amplicons
from catch_ml.core.errors import CatchError, NoAbundances, UnlikeReference
from catch_ml.ensemble.features.fit import Fit
from catch_ml.ensemble.features.reference import resembles_reference
from catch_ml.ensemble.findings import Findings, examine, with_reference
from catch_ml.ensemble.judgement import Judgement
from catch_ml.ensemble.model import MODES, Model, check_specificity
from catch_ml.ensemble.probe import unlike_in_sample
from catch_ml.ensemble.read_errors import looks_denoised
from catch_ml.reference.database import Reference
from catch_ml.reference.loading import load_reference
from catch_ml.runtime.parallel import Progress, no_progress
from catch_ml.templates.pooling import tidy_noisy
from catch_ml.tidying import tidy

MAX_UNIQUES = 20_000_000  # over ten times the largest studies that users report
_MOST = 0.5  # of the sequences, less misreadings: if more are unlike the reference, it is of another gene
_NEARLY_ALL = 0.9  # the same before the search among the reads, while misreadings still count
_MANY_CHIMERAS, _MAX_UNSEEN_SHARE = 5, 0.15  # fewer may be chance; primers and ragged ends leave less
_MIN_REPEATED_SHARE = 0.05  # of reads: parents must repeat, and with fewer hardly any does
_STRAYS = "The counts look like duplicate records, so most chimeras will be missed; give real abundances."
_DENOISED = "The sequences are denoised, so joins one or two bases from a parent are judged too."
_RAW_MODEL = (
    "The sequences are denoised, but this model did not learn joins one or two bases from a parent, so those "
    "are kept; train it again on ASVs, or leave out --model."
)
_DENOISED_MODEL = (
    "These look like raw reads, but this model learned from denoised sequences and may miss chimeras that "
    "have read errors; denoise first, or leave out --model."
)
_ACCURATE_MODEL = (
    "These are noisy long reads, but this model learned from accurate ones and may take errors for "
    "evidence; train it again on such reads, or leave out --model."
)
_WHY_MODE = {
    "combined": "parents are sought among the more abundant reads and in {}",
    "reference": "no abundances were found, so parents are sought in {}",
    "strays": "the counts look like duplicate records, not abundances, so parents are sought in {}",
    "denovo": "the reads do not look like 16S, so parents are sought only among the more abundant reads",
}


def check_judging(
    *,
    mode: str,
    reference: Path | None,
    model: Path | Model | None,
    specificity: float | None,
    progress: Progress = no_progress,
) -> tuple[str, Model | None]:
    """Make every refusal of `judge` that needs no reads. Returns the mode that follows, and the user's model.

    Their reference is loaded, and `judge` finds it in memory. A pipe gives it only once, so that must wait.
    """
    if specificity is not None:
        check_specificity(specificity)
    if mode not in ("auto", *MODES):
        raise CatchError(f"mode must be auto, {', '.join(MODES)}, not {mode!r}")
    own_model = Model.load(model) if isinstance(model, Path) else model
    if own_model and mode not in ("auto", own_model.mode):
        raise CatchError(f"the model was trained for {own_model.mode} mode, not {mode}; leave out --mode")
    mode = own_model.mode if own_model else mode
    if mode == "denovo" and reference:
        raise CatchError("denovo mode uses no reference; leave out --reference, or use combined mode")
    if reference and str(reference) != "-" and not reference.is_fifo():
        load_reference(reference, progress)
    return mode, own_model


def judge(
    amplicons: Amplicons,
    *,
    mode: str,
    reference: Path | None,
    model: Path | Model | None,
    specificity: float | None,
    per_sample: bool,
    denoised: bool | None,
    noisy: bool,
    threads: int | None,
    progress: Progress,
) -> Judgement:
    """Give each sequence its probability of being a chimera. `predict` describes the keywords."""
    mode, own_model = check_judging(
        mode=mode, reference=reference, model=model, specificity=specificity, progress=progress
    )
    _check_reads(amplicons, mode, noisy, own_model)
    database = None if mode == "denovo" else load_reference(reference, progress)
    tidied, errors = tidy_noisy(amplicons, threads, progress) if noisy else (tidy(amplicons, threads), None)
    as_denoised = False if noisy or (own_model and not own_model.denoised) else denoised
    start = Findings(
        tidied.amplicons, tidied.joined_forms, errors=None if own_model and not own_model.noisy else errors
    )
    findings = _settle_mode(start, tidied.ranked, mode, database, reference, as_denoised, threads, progress)

    strays = findings.mode == "reference" and amplicons.has_abundances
    why = _WHY_MODE["strays" if strays else findings.mode].format(_name(reference))
    notices = [f"Using {findings.mode} mode: {why}."] * (mode == "auto") + tidied.notices
    warnings = [*tidied.warnings]
    if findings.reference_fit is None:
        database = None
        warnings += _blindness(tidied.amplicons, noisy) or [_STRAYS] * (not tidied.ranked)
    elif reference:
        warnings += _check_own_reference(findings, findings.reference_fit, _name(reference))
    chosen = own_model or Model.shipped(findings.mode, findings.denoised, noisy)
    if noisy:
        warnings += [_ACCURATE_MODEL] * (not chosen.noisy)
    elif findings.mode != "reference":
        denoised = looks_denoised(findings.rules) if denoised is None else denoised
        notices += [_DENOISED] * (denoised and chosen.denoised)
        warnings += [_RAW_MODEL if denoised else _DENOISED_MODEL] * (denoised != chosen.denoised)
    decision = chosen, chosen.operating_point(specificity), model is None, per_sample
    return Judgement(amplicons, tidied, database, findings, *decision, notices, warnings)


def _settle_mode(
    findings: Findings,
    ranked: bool,
    mode: str,
    database: Reference | None,
    path: Path | None,
    denoised: bool | None,
    threads: int | None,
    progress: Progress,
) -> Findings:
    """`auto` uses all that applies. A reference for another gene is refused, unless `auto` chose it."""
    amplicons, known = findings.amplicons, (findings.concatemers, findings.errors)
    among_reads = partial(examine, amplicons, "denovo", None, threads, progress, denoised, *known)
    if database is None:
        return among_reads()
    may_do_without = mode == "auto" and not path and amplicons.has_abundances
    combined = mode == "combined" or (mode == "auto" and ranked)
    try:
        if combined and not may_do_without:
            _probe(findings, database, _NEARLY_ALL, threads)
        findings = among_reads() if combined else findings
        return _compared(findings, database, threads, progress)
    except UnlikeReference as how_many:
        if may_do_without:
            return findings if combined else among_reads()
        remedy = "use --mode denovo" if amplicons.has_abundances else "give abundances"
        raise UnlikeReference(
            f"{how_many} are unlike anything in {_name(path)}; give a reference for this gene with "
            f"--reference, or {remedy}"
        ) from None


def _compared(findings: Findings, database: Reference, threads: int | None, progress: Progress) -> Findings:
    """With what the reference shows, unless most sequences are unlike it."""
    _probe(findings, database, _MOST, threads)
    searchable = findings.rules.searchable
    findings = with_reference(findings, database, threads, progress)
    assert findings.reference_fit
    # A template stands for all its reads, or a few stray ones would outvote it.
    weights = searchable * (findings.amplicons.sizes if findings.errors else 1)
    if (unlike := weights[~resembles_reference(findings.reference_fit)].sum()) > _MOST * weights.sum():
        raise UnlikeReference(f"{unlike:,} of {weights.sum():,} sequences")
    return findings


def _probe(findings: Findings, database: Reference, share: float, threads: int | None) -> None:
    if findings.errors:  # its forms are no fair sample of the reads
        return
    if counts := unlike_in_sample(findings.amplicons, findings.rules.searchable, database, share, threads):
        raise UnlikeReference("{:,} of {:,} sampled sequences".format(*counts))


def _check_own_reference(findings: Findings, fit: Fit, name: str) -> list[str]:
    """Refuse one that holds the chimeras too, and warn of one that spans only part of the reads."""
    if findings.denovo_fit:
        plain = findings.denovo_fit.clear_chimera & findings.rules.searchable
        held = np.count_nonzero(plain & fit.exact)
        if held >= _MANY_CHIMERAS and 2 * held > plain.sum():
            raise CatchError(
                f"{name} holds {held:,} of the {plain.sum():,} plainest chimeras among the reads, and "
                "would vouch for them; give a chimera-free reference, or leave out --reference"
            )
    unseen = (fit["unseen"] / fit.lengths)[fit.found]
    if len(unseen) and np.median(unseen) > _MAX_UNSEEN_SHARE:
        return [f"{name} lacks {np.median(unseen):.0%} of a typical read; switches there go unseen."]
    return []


def _blindness(amplicons: Amplicons, noisy: bool) -> list[str]:
    repeated, total = amplicons.counts.data[amplicons.counts.data > 1].sum(), amplicons.sizes.sum()
    if repeated >= _MIN_REPEATED_SHARE * total:
        return []
    remedy = "use a reference" if noisy else "denoise the reads first, or use a reference"
    return [
        f"Only {repeated:,} of {total:,} reads occur more than once in a sample, so most chimeras have "
        f"no parent there and will be missed; {remedy}."
    ]


def _check_reads(amplicons: Amplicons, mode: str, noisy: bool, own_model: Model | None) -> None:
    if own_model and own_model.noisy and not noisy:
        raise CatchError("the model learned from noisy long reads, and these are not; leave out --model")
    if mode in ("denovo", "combined") and not amplicons.has_abundances and not noisy:
        raise NoAbundances(f"{mode} mode needs abundances, and none were found")
    if len(amplicons) > MAX_UNIQUES:
        raise CatchError(f"the limit is {MAX_UNIQUES:,} distinct sequences; split the study by sample")


def _name(reference: Path | None) -> str:
    return "the bundled 16S reference" if reference is None else reference.name
