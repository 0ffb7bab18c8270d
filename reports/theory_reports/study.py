"""A study's measures and assessments, indexed by method and scenario, with their summary."""

from dataclasses import dataclass, field
from functools import cached_property
from math import isclose

from theory_reports import measures
from theory_reports.document import Assessment, Defect, Document, Measure, Where, grouped
from theory_reports.formatting import counted, format_estimate, level, listed, percent, place
from theory_reports.measures import RATE, TYPE_I_ERROR, Highlight, Table

type Scenario = tuple[tuple[str, str], ...]
"""The name and the label of each factor, including the estimand."""

ESTIMAND = "estimand"
MAX_SUMMARY_COLUMNS = 5
MAX_SUMMARY_ROWS = 12
MAX_SEPARATE_TABLES = 4
"""Up to this many scenarios, each has its own table of measures."""
MAX_EXPLORER_CELLS = 2500
"""Each cell adds about 1 kB to the page."""

# The predicate of a confirmed assessment, and of an unconfirmed one.
_PREDICATES = {
    Defect.UNDER_COVERS: ("under-covers", "may under-cover"),
    Defect.OVER_REJECTS: ("over-rejects", "may over-reject"),
    Defect.MISCALIBRATED: ("is miscalibrated", "may be miscalibrated"),
    Defect.BIASED: ("is biased", "may be biased"),
    Defect.SE_TOO_SMALL: ("understates its SE", "may understate its SE"),
    Defect.UNDERPOWERED: ("lacks power", "may lack power"),
    Defect.FITS_FAIL: ("fails to fit", "may fail to fit"),
    Defect.SE_TOO_LARGE: ("overstates its SE", "may overstate its SE"),
    Defect.CONSERVATIVE: ("is conservative", "may be conservative"),
}
_EXPECTATION_EFFECT = "difference"
_EXPECTATION_MEASURES = {"replications", "missing-estimates", "mean-estimate"}
_SUMMARY_MEASURES = ("coverage", "bias", "model-se-error", "rmse")


@dataclass
class Cell:
    """One method's measures of one estimand in one scenario."""

    method: str
    scenario: Scenario
    measures: dict[str, Measure] = field(default_factory=dict)
    assessments: list[Assessment] = field(default_factory=list)

    @property
    def estimand(self) -> str:
        return dict(self.scenario).get(ESTIMAND, "")

    @property
    def subject(self) -> str:
        return f"{self.method} ({self.estimand})" if self.estimand else self.method

    @property
    def factors(self) -> Scenario:
        return tuple(pair for pair in self.scenario if pair[0] != ESTIMAND)

    def get_assessment(self, measure_name: str) -> Assessment | None:
        return next((x for x in self.assessments if x.measure.name == measure_name), None)


@dataclass(frozen=True)
class Study:
    document: Document

    @cached_property
    def cells(self) -> list[Cell]:
        """The cells, nested by factor. Levels and methods keep the order in which they first appear."""
        cells: dict[str, Cell] = {}

        def get_cell(measure: Measure) -> Cell:
            key = repr((measure.where, measure.component))
            if key not in cells:
                method = measures.subject_of(self.document, measure) or "The method"
                cells[key] = Cell(method, self.get_scenario(measure.where))
            return cells[key]

        for measure in measures.distinct(self.document.results):
            get_cell(measure).measures[measure.name] = measure
        assessments = [x for result in self.document.results for x in result.assessments or []]
        for assessment in sorted(assessments, key=Assessment.get_sort_key):
            cell = get_cell(assessment.measure)
            cell.assessments.append(assessment)
            cell.measures.setdefault(assessment.measure.name, assessment.measure)
        for cell in cells.values():
            self._relabel_power(cell)
            if cell.estimand in self.expectation_names:  # Its distance from a claimed bound is not a bias.
                cell.measures = {name: x for name, x in cell.measures.items() if name in _EXPECTATION_MEASURES}
        pairs = dict.fromkeys(pair for cell in cells.values() for pair in cell.scenario)
        indices = {pair: index for index, pair in enumerate(pairs)}
        return sorted(cells.values(), key=lambda cell: [indices[pair] for pair in cell.scenario])

    def get_scenario(self, where: Where) -> Scenario:
        return tuple((name, level(value, 10)) for name, value in measures.scenario_of(self.document, where).items())

    def _relabel_power(self, cell: Cell) -> None:
        """Where the true value is the null value, the share of intervals that exclude it is a type I error rate."""
        null = self.document.settings.get("null", 0)
        if not cell.measures.keys() >= {"power", "mean-estimate", "bias"} or not isinstance(null, int | float):
            return
        mean = cell.measures["mean-estimate"].value
        bias = cell.measures["bias"].value
        if mean is not None and bias is not None and isclose(mean - null, bias, abs_tol=1e-12 * abs(null)):
            cell.measures[TYPE_I_ERROR] = cell.measures.pop("power").model_copy(update={"name": TYPE_I_ERROR})

    @cached_property
    def scenarios(self) -> dict[Scenario, list[Cell]]:
        return grouped(self.cells, lambda cell: cell.scenario)

    @cached_property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """The levels of each factor that varies."""
        pairs = dict.fromkeys(pair for scenario in self.scenarios for pair in scenario)
        factors = grouped(pairs, lambda pair: pair[0])
        return {name: [label for _, label in group] for name, group in factors.items() if len(group) > 1}

    @cached_property
    def measure_names(self) -> list[str]:
        return list(dict.fromkeys(name for cell in self.cells for name in cell.measures))

    @property
    def is_large(self) -> bool:
        return len(self.scenarios) > MAX_SEPARATE_TABLES

    @cached_property
    def is_assessed(self) -> bool:
        return any(result.assessments is not None for result in self.document.results)

    @cached_property
    def defective_cells(self) -> list[Cell]:
        """The cells that have an assessment, worst first."""
        cells = [cell for cell in self.cells if cell.assessments]
        return sorted(cells, key=lambda cell: cell.assessments[0].get_sort_key())

    @cached_property
    def refuted_cells(self) -> list[Cell]:
        """The cells in which a claim is refuted, worst first, each with that assessment first."""
        cells = []
        for cell in self.defective_cells:
            assessments = sorted(cell.assessments, key=lambda x: not (x.claimed and x.confirmed))
            if assessments[0].claimed and assessments[0].confirmed:
                cells.append(Cell(cell.method, cell.scenario, cell.measures, assessments))
        return sorted(cells, key=lambda cell: cell.assessments[0].get_sort_key())

    @cached_property
    def expectation_names(self) -> set[str]:
        """The claims made with `tc.expectation`. Each has cells of its own, with its name as the estimand."""
        results = self.document.results
        return {x.claim for x in results if any(y.name == _EXPECTATION_EFFECT for p in x.probes for y in p.effects)}

    @cached_property
    def own_cells(self) -> list[Cell]:
        """The cells of the methods' own output."""
        return [cell for cell in self.cells if cell.estimand not in self.expectation_names]

    @cached_property
    def summary_names(self) -> list[str]:
        """The measures of the summary table: those with a defect, the usual ones, and the user's own."""
        present = dict.fromkeys(name for cell in self.own_cells for name in cell.measures)
        defective = [x.measure.name for cell in self.defective_cells for x in cell.assessments]
        usual = [name for name in _SUMMARY_MEASURES if name in present]
        others = [name for name in present if name not in measures.STANDARD_MEASURES]
        names = list(dict.fromkeys([*defective, *others, *usual]))[:MAX_SUMMARY_COLUMNS]
        return names or [name for name in ("mean-estimate",) if name in present]

    def describe_size(self) -> str:
        scenario_count = len({cell.factors for cell in self.cells})
        parts = [counted(len(self.methods), "method"), counted(scenario_count, "scenario")]
        if counts := [int(x.value or 0) for x in get_measures(self.cells, "replications")]:
            lowest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
            parts.append(f"{lowest}{counted(max(counts), 'replication')}")
        return ", ".join(parts)

    def describe_cell(self, cell: Cell) -> str:
        """Return a headline for the two worst defects of `cell`."""
        clauses = [f"{_get_predicate(x)} ({self._describe_amount(x)})" for x in cell.assessments[:2]]
        return f"{cell.subject} {listed(clauses)}{self._describe_location(cell)}"

    def _describe_amount(self, assessment: Assessment) -> str:
        measure = assessment.measure
        value = format_measure(measure)
        match assessment.defect:
            case Defect.BIASED | Defect.SE_TOO_SMALL | Defect.SE_TOO_LARGE:
                return value if value.startswith("-") else f"+{value}"
            case Defect.FITS_FAIL:
                return f"{value} of the samples"
            case Defect.MISCALIBRATED:
                return f"{measures.label(measure.name).lower()}: {value}, not 50%"
        ideal = measures.probability(self.document, "level")
        if assessment.defect == Defect.UNDERPOWERED:
            ideal = measures.probability(self.document, "power")
        elif measure.name.startswith(RATE):
            ideal = measures.alpha_of(self.document, measure.name)
        return f"{value}, not {percent(ideal, 10)}"

    def _describe_location(self, cell: Cell) -> str:
        varying = {name: label for name, label in cell.factors if name in self.levels}
        return f" at {place(dict(varying))}" if varying else ""

    def describe_measures(self) -> str:
        """Return a headline that quotes the main measure, and implies no verdict."""
        name = next((name for name in self.summary_names if name != "failure-rate"), "")
        cells = [cell for cell in self.own_cells if get_measures([cell], name)]
        if not cells:
            return f"The performance of {counted(len(self.document.results), 'method')} was measured"
        cells.sort(key=lambda cell: cell.measures[name].value or 0)
        extremes = [cells[0], cells[-1]]
        lowest, highest = (format_measure(cell.measures[name]) for cell in extremes)
        if len(cells) == 1 and name == RATE:
            return f"{cells[0].subject} rejects {lowest} of the time"
        if lowest == highest:
            return f"{measures.label(name)} is {lowest}"
        first, last = (f"{cell.subject}{self._describe_location(cell)}" for cell in extremes)
        return f"{measures.label(name)} ranges from {lowest} ({first}) to {highest} ({last})"

    def build_summary_table(self) -> Table:
        """Return methods by measures. A cell holds its worst defect, or else its range over the scenarios."""
        subjects = grouped(self.own_cells, lambda cell: cell.subject)
        shown = set(list(dict.fromkeys([*(x.subject for x in self.defective_cells), *subjects]))[:MAX_SUMMARY_ROWS])
        rows: list[list[str]] = []
        highlights = {}
        for subject, cells in subjects.items():
            if subject not in shown:
                continue
            row = [subject]
            for name in self.summary_names:
                text, highlight = _summarize_cells(cells, name)
                if highlight:
                    highlights[len(rows), len(row)] = highlight
                row.append(text)
            rows.append(row)
        title = "Range over the scenarios" if self.levels.keys() - {ESTIMAND} else ""
        if title and highlights:
            title += ", or the worst value of a defect"
        if len(subjects) > len(shown):
            title = f"{title or 'Measures'} ({len(shown)} of {len(subjects):,} rows, defects first)"
        return Table(title, ["Method", *map(measures.label, self.summary_names)], rows, highlights)

    def build_scenario_tables(self) -> list[Table]:
        """Return measures by methods for each scenario."""
        return [
            measures.by_column(place(dict(scenario)), [(cell.method, list(cell.measures.values())) for cell in cells])
            for scenario, cells in self.scenarios.items()
        ]

    @cached_property
    def explorer_rows(self) -> dict[Scenario, list[Cell | None]]:
        """A cell for each method, by scenario. Above MAX_EXPLORER_CELLS, scenarios with a defect take precedence."""
        prioritized = dict.fromkeys([*(cell.scenario for cell in self.defective_cells), *self.scenarios])
        shown = set(list(prioritized)[: max(MAX_EXPLORER_CELLS // len(self.methods), 1)])
        rows = {}
        for scenario, cells in self.scenarios.items():
            if scenario in shown:
                by_method = {cell.method: cell for cell in cells}
                rows[scenario] = [by_method.get(method) for method in self.methods]
        return rows


def get_measures(cells: list[Cell], name: str) -> list[Measure]:
    """Return the measures called `name` that have a value."""
    return [cell.measures[name] for cell in cells if name in cell.measures and cell.measures[name].value is not None]


def format_measure(measure: Measure) -> str:
    """Round to the Monte Carlo error. A probability is a percentage."""
    if measure.value is None:
        return "undefined"
    if measures.is_probability(measure.name):
        return format_estimate(100 * measure.value, 100 * (measure.mcse or 0)) + "%"
    return format_estimate(measure.value, measure.mcse) + ("%" if measure.name == "model-se-error" else "")


def build_highlight(assessment: Assessment, extent: str = "") -> Highlight:
    note = _get_predicate(assessment) + extent
    if not assessment.confirmed:
        return Highlight("unsure", "?", note)
    if assessment.defect in (Defect.CONSERVATIVE, Defect.SE_TOO_LARGE) and not assessment.claimed:
        return Highlight("neutral", "△", note)
    return Highlight("bad", "✗", note)


def _get_predicate(assessment: Assessment) -> str:
    confirmed, unconfirmed = _PREDICATES[assessment.defect]
    return confirmed if assessment.confirmed else unconfirmed


def _summarize_cells(cells: list[Cell], name: str) -> tuple[str, Highlight | None]:
    if assessments := [x for cell in cells if (x := cell.get_assessment(name))]:
        worst = min(assessments, key=Assessment.get_sort_key)
        count = sum((x.defect, x.confirmed) == (worst.defect, worst.confirmed) for x in assessments)
        extent = f" in {count:,} of {len(cells):,}" if len(cells) > 1 else ""
        return format_measure(worst.measure), build_highlight(worst, extent)
    ordered = sorted(get_measures(cells, name), key=lambda measure: measure.value or 0)
    extremes = ordered[:1] + ordered[-1:]
    if measures.is_probability(name):  # Both ends get the same number of decimals.
        error = max((measure.mcse or 0 for measure in extremes), default=0)
        extremes = [measure.model_copy(update={"mcse": error}) for measure in extremes]
    return " to ".join(dict.fromkeys(map(format_measure, extremes))), None
