"""Performance measures, gathered into tables."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf

from theory_reports.document import Document, Measure, Result, Where, grouped
from theory_reports.formatting import level, percent, place, with_error

COMPARISONS = ("study", "summarize")
RATE = "rejection-rate"
"""With several levels there is one for each, as in rejection-rate-0.01."""
TYPE_I_ERROR = "type-i-error"
"""The name under which the measure `power` is displayed where the null hypothesis is true."""
CAPTION = "Monte Carlo standard errors are in brackets, unless they are zero."
_DEFAULTS = {"level": 0.95, "alpha": 0.05, "power": 0.8}
LABELS = {
    "empirical-se": "Empirical SE",
    TYPE_I_ERROR: "Type I error rate",
    "failure-rate": "Failed fits",
    "mse": "MSE",
    "rmse": "Root MSE",
    "cramer-rao-bound": "Cramér–Rao bound",
    "reference-mse": "MSE of the reference",
    "mean-ratio": "Mean ÷ true value",
    "exact-mean-ratio": "Exact mean ÷ true value",
    "model-se": "Model SE",
    "model-se-error": "Model SE error (%)",
    "relative-precision": "Relative precision (%)",
    "bias-eliminated-coverage": "Bias-eliminated coverage",
    "rank-below-half": "Truth below the posterior median",
    "rank-in-middle-half": "Truth in the central 50%",
}
_PROBABILITIES = {"coverage", "bias-eliminated-coverage", "power", "failure-rate", TYPE_I_ERROR}
_RANKS = {"rank-below-half", "rank-in-middle-half"}
_ZERO_IS_IDEAL = {"bias", "relative-bias", "empirical-se", "mse", "rmse", "model-se-error", "relative-precision"}
STANDARD_MEASURES = {
    *LABELS,
    *_PROBABILITIES,
    *_ZERO_IS_IDEAL,
    *("replications", "missing-estimates", "mean-estimate", "median-estimate", "interval-width"),
    *("mean-model-variance", "median-model-variance"),
}
"""What a study measures unasked. Any other measure is a rejection rate or the user's own."""


@dataclass(frozen=True)
class Highlight:
    """The emphasis of one cell of a table."""

    tone: str
    symbol: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    """Text in cells. The first cell of a row is its heading."""

    title: str
    header: list[str]
    rows: list[list[str]]
    highlights: dict[tuple[int, int], Highlight] = field(default_factory=dict)
    """By the indices of the row and the column."""

    def inline_highlights(self, *, with_symbols: bool = True) -> Table:
        """Return the table with each highlight as text, for a view without styles."""
        rows = [list(row) for row in self.rows]
        for (row, column), highlight in self.highlights.items():
            note = f" ({highlight.note})" if highlight.note else ""
            symbol = f"{highlight.symbol} " if with_symbols else ""
            rows[row][column] = f"{symbol}{rows[row][column]}{note}"
        return Table(self.title, self.header, rows)

    def transposed(self, corner: str) -> Table:
        header, *rows = (list(column) for column in zip(self.header, *self.rows, strict=True))
        return Table(self.title, [corner, *header[1:]], rows)

    def trimmed(self) -> Table:
        """Without its empty columns."""
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        return Table(self.title, [self.header[i] for i in kept], [[row[i] for i in kept] for row in self.rows])


def label(name: str) -> str:
    if name.startswith(f"{RATE}-"):
        return f"Rejection rate at α={name.removeprefix(f'{RATE}-')}"
    words = name.replace("-", " ")
    return LABELS.get(name) or words[:1].upper() + words[1:]


def distinct(results: Iterable[Result]) -> list[Measure]:
    """Each measure once. Claims share their draws but stop at different times, so keep the most precise."""
    measures = (measure for result in results for measure in result.measures)
    repeats = grouped(measures, lambda measure: (measure.name, measure.component, repr(measure.where)))
    return [min(same, key=lambda measure: inf if measure.mcse is None else measure.mcse) for same in repeats.values()]


def by_column(title: str, columns: list[tuple[str, list[Measure]]]) -> Table:
    """A row for each measure."""
    cells = [{measure.name: with_error(measure.value, measure.mcse) for measure in column} for _, column in columns]
    names = dict.fromkeys(name for column in cells for name in column)
    rows = [[label(name), *(column.get(name, "") for column in cells)] for name in names]
    return Table(title, ["Measure", *(heading for heading, _ in columns)], rows)


def by_point(title: str, measures: list[Measure]) -> Table:
    """A column for each point and estimand."""
    points = grouped(measures, lambda measure: (repr(measure.where), measure.component))
    return by_column(title, [(_heading(column[0]), column) for column in points.values()])


def _heading(measure: Measure) -> str:
    return ": ".join(filter(None, [measure.component, place(measure.where)])) or "Value"


def build_estimator(document: Document, where: Where) -> str:
    column = document.settings.get("method")
    return level(where[column], 10) if isinstance(column, str) and column in where else ""


def subject_of(document: Document, measure: Measure) -> str:
    """The method, with the estimand where there are several."""
    return " ".join(filter(None, [build_estimator(document, measure.where), measure.component]))


def scenario_of(document: Document, where: Where) -> Where:
    return {name: value for name, value in where.items() if name != document.settings.get("method")}


def probability(document: Document, setting: str) -> float:
    """The run's level, alpha or power."""
    given = document.settings.get(setting)
    given = given[0] if isinstance(given, list) and given else given
    return given if isinstance(given, float) and 0 < given < 1 else _DEFAULTS[setting]


def alpha_of(document: Document, name: str) -> float:
    """The level at which a rejection rate was measured."""
    own = re.fullmatch(rf"{RATE}-(0\.\d+|\d(\.\d+)?e-\d+)", name)
    return float(own[1]) if own else probability(document, "alpha")


def is_probability(name: str) -> bool:
    return name in _PROBABILITIES or name in _RANKS or name.startswith(RATE)


def ideal(document: Document, name: str) -> float | None:
    """Return the reference value of a measure, if it has one. For a rate, only a claim says whether it is α."""
    if name.startswith(RATE):
        claims = {result.claim for result in document.results}
        is_size = bool(claims & {"size", "exact-size"})
        if "power" in claims:
            return None if is_size else probability(document, "power")
        return alpha_of(document, name) if is_size else None
    if name in ("coverage", "bias-eliminated-coverage"):
        return probability(document, "level")
    if name == TYPE_I_ERROR:
        return 1 - probability(document, "level")
    if name in _RANKS:
        return 0.5
    return 0 if name in _ZERO_IS_IDEAL else None


def caption(document: Document) -> str:
    names = {measure.name for result in document.results for measure in result.measures}
    text = CAPTION
    if "coverage" in names:
        text += f" Coverage is of {percent(probability(document, 'level'), 10)} intervals."
    if RATE in names:
        text += f" Tests are at α={probability(document, 'alpha'):g}."
    if any(result.survivors_only for result in document.results):
        text += " Each measure leaves out the fits that lack a value which it needs."
    return text


def tables(document: Document) -> list[Table]:
    """The tables of measures for an estimate or a survey. `Study` builds those of a study."""
    measured = [result for result in document.results if result.measures]
    if document.kind == "estimate":
        return [by_point(name, distinct(own)) for name, own in grouped(measured, lambda x: x.subject).items()]
    return list(_surveyed(measured)) if document.kind == "survey" else []


def _surveyed(results: list[Result]) -> Iterator[Table]:
    """A table for each result that measures something new, so that a column never mixes two sets of replications."""
    seen: set[tuple[str, str]] = set()
    for result in sorted(results, key=lambda result: -len({measure.name for measure in result.measures})):
        if not (names := {(result.subject, measure.name) for measure in result.measures}) <= seen:
            yield by_point(f"Measured for {result.id}", as_n_grows(result))
        seen |= names


def as_n_grows(result: Result) -> list[Measure]:
    """The measures at up to three points that differ only in n, or else at up to three that share an n."""
    points = list(grouped(distinct([result]), lambda measure: repr(measure.where)).values())
    if not points:
        return []
    alike = max(grouped(points, lambda point: repr(point[0].where.get("parameters"))).values(), key=len)
    if len(alike) > 1:
        alike.sort(key=lambda point: sample_size(point[0]))
    else:
        alike = max(grouped(points, lambda point: sample_size(point[0])).values(), key=len)
    first_middle_last = sorted({0, len(alike) // 2, len(alike) - 1})
    return [measure for i in first_middle_last for measure in alike[i]]


def sample_size(measure: Measure) -> float:
    n = measure.where.get("n")
    return n if isinstance(n, int | float) else 0
