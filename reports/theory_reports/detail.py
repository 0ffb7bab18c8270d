"""The facts, tables and charts of one result, for the page's Details section."""

from dataclasses import dataclass
from urllib.parse import quote

from theory_reports import evidence, measures
from theory_reports.charts import result_charts
from theory_reports.charts.plot import Chart
from theory_reports.document import Probe
from theory_reports.formatting import confidence, place, plain
from theory_reports.measures import Table
from theory_reports.overview import Entry, Overview

# How many results get every chart, get any chart, and start open. results.json always has everything.
MOST_IN_FULL = 40
MOST_CHARTED = 400
MOST_OPEN = 12


@dataclass(frozen=True)
class Detail:
    entry: Entry
    full: bool
    """With more charts, and every effect and measure at every point."""
    charted: bool
    unfolded: bool
    power: float
    """The power that the run claims, for the power curve."""

    @property
    def anchor(self) -> str:
        """The result's id, as it stands in a URL."""
        return quote(plain(self.entry.result.id), safe="[]():/=,")

    @property
    def facts(self) -> list[tuple[str, str]]:
        result = self.entry.result
        ranges = [f"{name}: {text}" for name, text in result.ranges.items()]
        facts = [
            ("Estimator", result.estimator),
            ("Model", result.model),
            ("Estimand", evidence.estimand(result)),
            ("True value", result.truth),
            ("Range tried", "; ".join(ranges)),
            ("Sample sizes", result.sizes),
            ("Evidence", "; ".join(filter(None, [evidence.basis(result), evidence.effort(result)]))),
        ]
        if result.estimator_calls and not result.incidents:
            facts.append(("Failed or warned fits", "none"))
        if sample := result.sample:
            facts.append(("The sample", f"replication {sample.replication} of {sample.stream}, at {sample.point}"))
        return [(label, text) for label, text in facts if text]

    @property
    def effects(self) -> Table:
        rows = [
            [
                evidence.get_label(x.effect),
                evidence.outcome(x).replace("-", " "),
                evidence.interval_text(x.effect),
                x.effect.unit,
                confidence(x.level) if x.level else "",
                *(evidence.limit_text(x.effect, limit) for limit in (x.effect.tolerance, x.effect.margin)),
                place(x.probe.point),
            ]
            for x in self.entry.decisive
        ]
        header = ["Effect", "Outcome", "Value [interval]", "Unit", "Confidence", "Tolerance", "Margin", "At"]
        return Table("", header, rows).trimmed()

    @property
    def charts(self) -> list[Chart]:
        return list(result_charts(self.entry.result, 4 if self.full else 1, self.power)) if self.charted else []

    @property
    def tables(self) -> list[Table]:
        result = self.entry.result
        if not self.charted:
            return []
        points = [row for probe in result.probes for row in _probe_rows(probe, self.full)]
        shown = measures.distinct([result]) if self.full else measures.as_n_grows(result)
        header = ["Point", "Outcome", "Replications", "Effect", "Value [interval]", "Margin", "Note"]
        survivors = " (of the surviving fits only)" if result.survivors_only else ""
        measured = measures.by_point(f"Performance measures{survivors}", shown)
        tables = [Table("Every point tried", header, points), measured.transposed("At")]
        return [table.trimmed() for table in tables if table.rows]


def details(overview: Overview) -> list[Detail]:
    """A Detail for each result. In a large run, the problems are shown in full and the rest briefly."""
    ranks = {id(entry): rank for rank, entry in enumerate(overview.problems)}
    power = measures.probability(overview.document, "power")

    def detail(entry: Entry) -> Detail:
        rank = ranks.get(id(entry), len(overview.entries) - 1)
        return Detail(entry, rank < MOST_IN_FULL, rank < MOST_CHARTED, rank < MOST_OPEN, power)

    return [detail(entry) for alike in overview.claims.values() for entry in alike]


def _probe_rows(probe: Probe, every_effect: bool) -> list[list[str]]:
    """A row for each effect at a point, or only for the worst."""

    stage = ", on fresh data" if probe.stage == "confirm" and probe.point.n is not None else ""
    size = "exact" if probe.exact else f"{probe.replications:,}"
    readings = sorted(evidence.readings_at(probe), key=evidence.severity, reverse=True)
    # A suspect's note only repeats its numbers.
    note = "" if readings and probe.outcome in ("suspect", "refuted") else probe.note
    rows = [
        [
            place(probe.point),
            evidence.outcome(x).replace("-", " ") + stage,
            size,
            evidence.get_label(x.effect),
            evidence.interval_text(x.effect),
            evidence.limit_text(x.effect, x.effect.margin),
            "" if i else note,
        ]
        for i, x in enumerate(readings if every_effect else readings[:1])
    ]
    return rows or [[place(probe.point), probe.outcome.replace("-", " ") + stage, size, "", "", "", note]]
