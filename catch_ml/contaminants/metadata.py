"""Sample sheets that say how much DNA each sample had, and which are blanks."""

import re
from typing import NoReturn

import numpy as np
import pandas as pd

from catch_ml.core.errors import CatchError, brief
from catch_ml.formats.delimited import Sheet, number_in, plain
from catch_ml.formats.labels import is_missing, loose_name
from catch_ml.formats.sources import Source

# Names and cells as `plain` gives them. Earlier patterns win.
_KINDS = r"(sample)?(type|role)"
_OF_DNA = r"(original|sample|g?dna|library|pcr|amplicon|qubit|picogreen|nanodrop)*"
_COLUMNS = {
    "concentration": [
        rf"{_OF_DNA}(conc|concentration|quant|quantreading){_OF_DNA}|qubit|picogreen|dna",
        r"ng(per)?[uμ]l",
    ],
    "dilution": [r"(dna|relative)?dilution(factor|ratio)?"],
    "blank": [r"(is)?(blank|neg|negative|negativecontrol|negcontrol|ntc)", r"(is|sampleor)?control", _KINDS],
}
_UNIT = r"[pnuμ]g(per)?[uμm]l1?|nm"
_OFF_SCALE = re.compile(
    r"(?i)[<≤>≥].*|.*too ?(low|high).*|low|out of range|(un|not )detect\w+|below .*|b[dq]l|lo[dq]"
)
_AMOUNT = re.compile(r"(?i)([-+]?[\d.,]*\d(?:e[-+]?\d+)?) ?([pnuµμ]g ?/ ?[uµμm]l|nm)?")
_AMBIGUOUS_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_REAGENT = r"(extraction|kit|reagent|water|h2o|buffer)"
_STEP = rf"({_REAGENT}|dna|pcr|library|sequencing|sampling|field|lab)"
_NEGATIVE = rf"{_STEP}*(neg(ative)?|notemplate){_STEP}*"
_BLANK = re.compile(
    rf"(?!no[nt]?a?blank).*blank(?!et).*|{_STEP}*ntc.*|notemplate\d*"
    rf"|({_NEGATIVE}|{_STEP}*{_REAGENT})(control|ctrl)s?(sample)?\d*"
)
_YES = re.compile(rf"true|t|yes|y|1|x|{_NEGATIVE}|nc|control(sample)?")
_NO = re.compile(r"false|f|no|n|0|no[nt]?a?blank|(true|real)?sample|real|mock.*|pos(itive)?(control|ctrl)?")
# NC, "PCR negative" and "HIV-negative control" may be subjects. Water is a habitat, but H2O seldom is.
_DOUBTFUL = re.compile(rf"(?!pos|mock).*(control|ctrl).*|{_NEGATIVE}|nc|h2o|pbs")


def sounds_like_blank(name: str) -> bool:
    return _BLANK.fullmatch(plain(name)) is not None


class Metadata:
    """`cells` is the sheet as text, indexed by line. Each method gives a value for every row."""

    def __init__(self, source: Source) -> None:
        self.name, self.sheet = source.name, Sheet(source)
        self.cells = self.sheet.frame()
        if self.cells.empty:
            raise CatchError(f"{self.name}: the sample sheet has no rows; add one for each sample")
        if self.sheet.short_header and self.sheet.separator == "," and '"' not in self.sheet.header.text:
            self._refuse_header(
                "has fewer names than the rows have cells; name every column, and write decimal points"
            )

    @property
    def remarks(self) -> pd.Series:
        """The rows that are comments, unless a sample has just that name."""
        return self.cells[0].str.startswith("#")

    def column(self, role: str, chosen: str | None) -> int | None:
        """The column that the user has `chosen`, or else the one whose name suits the role."""
        names = self.sheet.names
        if chosen is not None and names.count(chosen) == 1:
            return names.index(chosen)
        patterns = [re.escape(plain(chosen))] if chosen else _COLUMNS.get(role, [])
        for pattern in patterns:
            fitting = re.compile(f"({pattern})({_UNIT})?").fullmatch
            found = [column for column, name in enumerate(names) if fitting(plain(name))]
            if len(found) > 1:
                both = " and ".join(brief(names[column]) for column in found[:2])
                self._refuse_header(f"has the columns {both}; say with --{role}-column which to use")
            if found:
                return found[0]
        if chosen:
            self._refuse_header(f"has no column {brief(chosen)}, only {brief(', '.join(names), 100)}")
        return None

    def matching(self, samples: list[str]) -> tuple[int, pd.Series]:
        """The column that names most of `samples`, and for each of its rows the sample's number or -1."""
        by_name = pd.Series(range(len(samples)), samples)
        by_key = by_name.rename(_sample_key)
        by_key = by_key[~by_key.index.duplicated(keep=False) & (by_key.index != "")]

        def numbers(column: int) -> pd.Series:
            exact = self.cells[column].map(by_name)
            # Beside a row for S-1, one for S1 is another sample.
            loose = self.cells[column][~self.remarks].map(_sample_key).map(by_key[~by_key.isin(exact)])
            return exact.fillna(loose).fillna(-1).astype(int)

        def merit(column: int) -> tuple[bool, int]:
            found = len(set(numbers(column)) - {-1})
            # Samples named 1, 2, 3 also fit row numbers and batches, so the column's name comes first.
            named = re.fullmatch(r"sample(id|name)?|id|name", plain(self.sheet.names[column])) is not None
            return named and 2 * found > min(len(samples), len(self.cells)), found

        column = max(self.cells, key=merit)
        return column, numbers(column)

    def concentrations(self, column: int) -> pd.Series:
        """NaN where none was measured, or it was off the scale."""
        cells = self.cells[column]
        cells = cells[[not (is_missing(cell) or _OFF_SCALE.fullmatch(cell)) for cell in cells]]
        parts = cells.map(_AMOUNT.fullmatch)
        self._refuse(parts.isna(), column, "write a number, or leave it empty")
        self._refuse_mixed_units(parts.map(lambda part: part[2] or ""), column)
        # A Qubit's export has the unit in the next column, and changes it from row to row.
        if any(re.fullmatch(r".*units?", plain(name)) for name in self.sheet.names[column + 1 : column + 2]):
            self._refuse_mixed_units(self.cells[column + 1][cells.index], column + 1)
        numbers = self._numbers(parts.map(lambda part: part[1]), column)
        return numbers.where(numbers > 0).reindex(self.cells.index)

    def dilutions(self, column: int) -> pd.Series:
        """Concentrations relative to the undiluted sample; NaN for samples outside the series."""
        advice = "write dilutions as 1:10, 1:100 and so on"
        cells = self.cells[column]
        cells = cells[[not is_missing(cell) for cell in cells]]
        parts = (
            cells.str.replace(r"(?i)^(neat|undiluted|stock)$", "1:1", regex=True)
            .str.replace(r"^1 ?[:/] ?\d{1,3}(?:[., ]\d{3})+$", _without_thousands_marks, regex=True)
            .str.replace(r"^10 ?\^ ?(?=-?\d+$)", "1e", regex=True)
            .map(re.compile(r"(?i)(0?1 ?(?::|/|in) ?)?([\d.,]*\d(?:e[-+]?\d+)?)(?: ?x|[ -]?fold)?").fullmatch)
        )
        self._refuse(parts.isna(), column, advice)
        numbers = self._numbers(parts.map(lambda part: part[2]), column)
        is_ratio = parts.map(lambda part: part[1] is not None).astype(bool)
        self._refuse((numbers <= 0) | (is_ratio & (numbers < 1)), column, advice)
        # Plain numbers are either all folds or all fractions. Steps of the series are neither.
        bare = numbers[~is_ratio]
        if is_ratio.any() or (bare > 1).any():
            self._refuse(bare < 1, column, advice)
        if bare.nunique() > 2 and set(bare) == set(range(1, bare.nunique() + 1)):
            self._refuse(bare == 3, column, f"these look like steps of the series; {advice}")
        return np.minimum(numbers, 1 / numbers).reindex(self.cells.index)

    def blanks(self, column: int) -> pd.Series:
        """A column of sample types may hold any other word; a column of flags may not."""
        cells = self.cells[column]
        words = cells.str.replace(r"^([01])[.,]0+$", r"\1", regex=True).map(plain)
        blank = cells.map(sounds_like_blank).astype(bool)
        if re.fullmatch(_KINDS, plain(self.sheet.names[column])):
            doubtful = words.str.fullmatch(_DOUBTFUL.pattern).astype(bool) & ~blank
            self._refuse(
                doubtful, column, "if that means a blank, write blank; or name the blanks with --blank"
            )
            return blank
        blank |= words.str.fullmatch(_YES.pattern).astype(bool)
        unknown = ~blank & ~(words.str.fullmatch(_NO.pattern) | cells.map(is_missing)).astype(bool)
        unknown |= (words == "") & (cells.str.strip("-.") != "")  # a plus or a tick
        self._refuse(unknown, column, "write true for blanks and false for others, or name them with --blank")
        return blank

    def check_sample_types(self, blank: pd.Series, column: int) -> None:
        """A column of flags that leaves out blanks is likely to be about something else."""
        for other, name in enumerate(self.sheet.names):
            if re.fullmatch(_KINDS, plain(name)):
                self._refuse(
                    self.cells[other].map(sounds_like_blank).astype(bool) & ~blank,
                    other,
                    f"'{brief(self.sheet.names[column])}' disagrees, so say with --blank-column which to use",
                )

    def _numbers(self, texts: pd.Series, column: int) -> pd.Series:
        """Whether 1,234 has a decimal comma shows only in the column's other numbers."""
        unclear = texts.map(lambda text: _AMBIGUOUS_MARK.fullmatch(text) is not None).astype(bool)
        last_marks = (re.sub(r"[^.,]", "", text) for text in texts[~unclear])
        decimal = {marks[-1] for marks in last_marks if marks and marks.count(marks[-1]) == 1}
        if not decimal:
            commas = unclear & texts.map(lambda text: "," in text)
            self._refuse(commas, column, "write it with a decimal point and no thousands separator")
            # Whoever writes 100 does not write 1.000 for one.
            if any(text.isdigit() and int(text) for text in texts):
                thousands = unclear & texts.str.endswith(".000")
                self._refuse(thousands, column, "write it without the point, as 1000 or as 1")

        def number(text: str) -> float:
            if len(decimal) == 2 and _AMBIGUOUS_MARK.fullmatch(text):
                return np.nan
            comma = decimal == {","} or (len(decimal) == 2 and text.rfind(",") > text.rfind("."))
            return number_in(text.replace(".", "").replace(",", ".") if comma else text.replace(",", ""))

        numbers = texts.map(number).astype(float)
        self._refuse(numbers.isna(), column, "write it with a decimal point and no thousands separator")
        return numbers

    def _refuse_mixed_units(self, units: pd.Series, column: int) -> None:
        units = units[units != ""].map(lambda unit: plain(unit).replace("μ", "u"))
        self._refuse(units != next(iter(units), ""), column, "give all concentrations in one unit")

    def _refuse(self, faulty: pd.Series, column: int, advice: str) -> None:
        if faulty.any():
            line = faulty.idxmax()
            cell, name = brief(self.cells[column][line]), brief(self.sheet.names[column])
            raise self.sheet.error(line, f"has '{cell}' in column '{name}'; {advice}")

    def _refuse_header(self, problem: str) -> NoReturn:
        raise self.sheet.error(self.sheet.header.line, problem)


def _sample_key(name: str) -> str:
    """Spreadsheets drop leading zeros, and R puts X before digits and dots for other signs."""
    return re.sub(r"^x?0*(?=\d)", "", loose_name(name))


def _without_thousands_marks(ratio: re.Match[str]) -> str:
    """1:1,000 and 1:1.000 can mean only one thing; 1:3.125 is left as it is."""
    return re.sub(r"[., ]", "", ratio[0]) if ratio[0].endswith("000") else ratio[0]
