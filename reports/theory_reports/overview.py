"""The headline, labels and advice that every view of a report shares."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten

from theory_reports import evidence
from theory_reports.document import Change, Defect, Document, Result, Verdict, Waiver, grouped
from theory_reports.findings import MODEL_DEFECTS, Finding
from theory_reports.formatting import confidence, counted, format_interval, incident_text, listed, percent
from theory_reports.measures import COMPARISONS, RATE, Highlight, Table, probability, tables
from theory_reports.status import Status, document_status, result_status
from theory_reports.study import Cell, Study

# The claim of a result that only carries the measures of a table.
UNJUDGED = "performance"
MAX_SUMMARY_ROWS = 10
MAX_SUMMARY_CHARACTERS = 240
"""About 40 words, so that the first chart stays on the first screen."""
LARGE_STUDY_NOTE = "For the measures in each scenario, see report.html or report.table()."
_MAX_STATED_ROWS = 2
_MIN_MISS_COUNT = 12
_ONE_SIDED_SHARE = 0.85
"""A centred interval has this share of 12 or more misses on one side with probability under 0.02."""
WORST_FIRST = [Verdict.ERROR, Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.NOT_APPLICABLE, Verdict.PASS]
SYMBOLS = dict(zip(WORST_FIRST, "!✗?–✓", strict=True))
FINDINGS = {Verdict.PASS: "holds", Verdict.FAIL: "does not hold"}
TONES = {Status.HOLDS: "good", Status.REFUTED: "bad", Status.UNDECIDED: "unsure", Status.WRONG_CALL: "unsure"}
CHANGES = {
    "new-failure": "New failure",
    "worse": "Worse",
    "disappeared": "Disappeared",
    "improved": "Improved",
    "known": "Known",
    "new": "New check",
}
NEXT_STEPS = {
    Verdict.FAIL: "Correct the method, or claim less: leave out where it fails, or allow a wider tolerance. "
    "A waiver accepts the failure for now.",
    Verdict.ERROR: "Fix the error. If a share of failed fits is acceptable, set allow_failures above it.",
    Verdict.INCONCLUSIVE: "This is neither a pass nor a failure. Remove the obstacle that is named, and run it again. "
    "Most often that takes more time or replications, or a wider margin.",
    Verdict.NOT_APPLICABLE: "Drop the claim, or keep the model to where it applies.",
}
_WORSE = (
    "It is worse than its baseline, so undo the change. To accept it, with every other result of this run, put the "
    "baseline's file in: theory-checks baseline FILE"
)
_TOO_OFTEN = (
    "Check that the model is a null hypothesis. If it is, do not rely on these p-values there: correct the test."
)
# What to do about a failure, where the claim calls for more than the usual step.
REMEDIES = {
    "coverage": "The interval is too narrow or off centre there. Correct it, or do not rely on it there.",
    "size": _TOO_OFTEN,
    "exact-size": f"{_TOO_OFTEN} A test that only rejects too seldom can claim size.",
    "power": "Take a larger sample, which tc.sample_size can find; or use a stronger test, or claim less power.",
    "calibrated": "Check that the sampler assumes the prior and the likelihood that drew the data. If it does, "
    "the sampler is wrong or has not converged, so do not rely on its intervals.",
}


@dataclass(frozen=True)
class Entry:
    """A result, with its change since the baseline."""

    result: Result
    change: Change | None = None

    @property
    def name(self) -> str:
        """The part of the id in brackets, such as var in unbiased[var]."""
        whole, opening = self.result.id, f"{self.result.claim}["
        return whole[len(opening) : -1] if whole.startswith(opening) and whole.endswith("]") else whole

    @property
    def status(self) -> Status:
        return result_status(self.result, self.change)

    @property
    def passed(self) -> bool:
        return self.result.verdict == Verdict.PASS and self.status == Status.HOLDS

    @property
    def known(self) -> bool:
        return self.change is not None and self.change.kind == "known"

    @property
    def waived_but_worse(self) -> bool:
        return self.result.waiver is not None and self.result.waiver.state == "active" and self.status != Status.HOLDS

    @property
    def irrelevant(self) -> bool:
        """The property does not apply, and was not claimed."""
        return self.result.verdict == Verdict.NOT_APPLICABLE and not self.result.gated and not self.result.waiver

    @property
    def label(self) -> str:
        result = self.result
        word = result.verdict.replace("-", " ")
        if self.irrelevant and result.claim == UNJUDGED:
            word = "measured"
        elif not result.gated:
            word = FINDINGS.get(result.verdict, word)
        if self.waived_but_worse:
            return f"{word}, waived but worse"
        if result.waiver:
            return f"{word}, waived" if result.waiver.state == "active" else f"{word}, waiver {result.waiver.state}"
        return f"{word}, known" if self.known else word

    @property
    def symbol(self) -> str:
        return SYMBOLS[self.result.verdict]

    @property
    def tone(self) -> str:
        """The colour class. It is neutral for a result that neither passes nor fails the run."""
        return "neutral" if self.status == Status.HOLDS and not self.passed else TONES[self.status]

    @property
    def highlight(self) -> Highlight:
        return Highlight(self.tone, self.symbol)

    @property
    def rank(self) -> tuple[int, int]:
        return ["bad", "unsure", "neutral", "good"].index(self.tone), WORST_FIRST.index(self.result.verdict)

    @cached_property
    def decisive(self) -> list[evidence.Reading]:
        """The effects behind the verdict, the deciding one first. An error has none."""
        return [] if self.result.verdict == Verdict.ERROR else evidence.decisive(self.result)

    @cached_property
    def finding(self) -> Finding:
        return Finding(self.result)

    @property
    def headline(self) -> str:
        return self.finding.describe(self.result.subject or self.name)

    @property
    def summary(self) -> str:
        """What was found, in a few words for a table."""
        finding = self.finding
        if self.result.verdict == Verdict.PASS:
            return finding.describe_bound()
        amount = finding.describe_amount()
        if not amount or self.result.verdict == Verdict.NOT_APPLICABLE:
            return shorten(self.result.reason, MAX_SUMMARY_CHARACTERS // 3, placeholder="…")
        prefix = f"{finding.component}: " if finding.component else ""
        if self.result.verdict == Verdict.INCONCLUSIVE and finding.reading:
            effect = finding.reading.effect
            amount = f"{evidence.get_name(effect)} {evidence.interval_text(effect)} {effect.unit}".strip()
        return f"{prefix}{amount} {finding.describe_location()}".strip()

    @property
    def heading(self) -> str:
        """The label, with the estimands that failed or were left undecided."""
        blamed = {Verdict.FAIL: "refuted", Verdict.INCONCLUSIVE: "undecided"}.get(self.result.verdict)
        names = [x.effect.component or "" for x in self.decisive if evidence.outcome(x) == blamed]
        return f"{self.label}, for {listed(list(dict.fromkeys(names)))}" if names and all(names) else self.label

    @cached_property
    def other_estimands(self) -> str:
        """What a failure leaves open about the estimands that it does not name."""
        if self.result.verdict != Verdict.FAIL or not self.result.estimator_calls or self.heading == self.label:
            return ""
        readings = [x for probe in self.result.probes for x in evidence.readings_at(probe) if x.effect.component]
        lines, unsettled = [], []
        for name, own in grouped(readings, lambda x: x.effect.component).items():
            worst = {str(x.probe.point): evidence.outcome(x) for x in sorted(own, key=evidence.severity)}
            counts = Counter(worst.values())
            if counts["suspect"] and not counts["refuted"]:
                lines.append(f"{name} is suspect too, at {counts['suspect']} of {counted(len(worst), 'point')}")
            elif counts["undecided"] and not counts["refuted"]:
                unsettled.append(str(name))
        lines += [f"the failure cut short the search for a fault in {listed(unsettled)}"] if unsettled else []
        return f"{'; '.join(lines[:8])}. Run it again after the repair." if lines else ""

    @property
    def explanation(self) -> list[tuple[str, str]]:
        """The claim, the finding, any remarks and the next step, as labelled sentences."""
        result = self.result
        lines = [("Claim" if result.gated else "Property", result.statement), ("Found", result.reason)]
        lines.append(("Not cleared", self.other_estimands))
        return [(label, text) for label, text in [*lines, *remarks(result), ("Next", self.next_step)] if text]

    @property
    def next_step(self) -> str:
        waiver = self.result.waiver
        if self.status == Status.HOLDS:
            return "This does not fail the run, but the finding stands." if waiver or self.known else ""
        if self.change and self.change.kind == "worse":
            return _WORSE
        if waiver:
            return "Remove the waiver." if waiver.state == "unneeded" else "Fix it, or review the waiver."
        if self.result.verdict == Verdict.FAIL and self.result.chapter:
            return "Correct the code that is named above, and run it again. A waiver accepts the failure for now."
        usual = NEXT_STEPS[self.result.verdict]
        if self.result.verdict == Verdict.ERROR and self.result.sample:
            command = f"put this report's folder in: theory-checks replay FOLDER {shlex.quote(self.result.id)} --pdb"
            call = f"take report.sample({self.result.id!r})."
            return f"{usual} To debug it, {command if self.result.replay else call}"
        if self.result.verdict != Verdict.FAIL:
            return usual
        return self._diagnose_misses() or REMEDIES.get(self.result.claim, usual)

    def _diagnose_misses(self) -> str:
        """Return advice on an interval that under-covers, from the sides on which it misses at the counterexample."""
        finding = self.finding
        if self.result.claim != "coverage" or not finding.measure:
            return ""
        location = finding.measure.where, finding.measure.component
        plots = [plot for plot in self.result.zip_plots if (plot.where, plot.component) == location]
        above_count = sum(low is not None and low > 0 for plot in plots for low in plot.low)
        below_count = sum(high is not None and high < 0 for plot in plots for high in plot.high)
        miss_count = above_count + below_count
        if miss_count < _MIN_MISS_COUNT:
            return ""
        evidence_text = f"of {miss_count} misses plotted, {above_count} lie above the truth and {below_count} below"
        if max(above_count, below_count) >= _ONE_SIDED_SHARE * miss_count:
            return f"The interval is off centre: {evidence_text}. Correct the bias or the skew before widening it."
        return f"The interval is too narrow: {evidence_text}. Correct its standard error or its critical value."

    @property
    def replay(self) -> tuple[str, str] | None:
        """How to repeat it: a label, and the text to copy."""
        if self.irrelevant and self.result.claim != UNJUDGED:
            return None  # To claim it would be refused.
        if self.result.replay:
            return "Replay", self.result.replay
        if self.result.replay_keywords:
            return "Replay, by the same Python call with", self.result.replay_keywords
        return None


@dataclass(frozen=True)
class Overview:
    document: Document

    @cached_property
    def entries(self) -> list[Entry]:
        changes = {change.id: change for change in self.changes}
        return [Entry(result, changes.get(result.id)) for result in self.document.results]

    @cached_property
    def changes(self) -> list[Change]:
        return sorted(self.document.changes or [], key=lambda change: list(CHANGES).index(change.kind))

    @cached_property
    def claims(self) -> dict[str, list[Entry]]:
        """The entries by claim, worst first."""
        ordered = sorted(self.entries, key=lambda entry: (entry.irrelevant, entry.rank))
        return {} if self.document.conclusion else grouped(ordered, lambda entry: entry.result.claim)

    @cached_property
    def problems(self) -> list[Entry]:
        """The entries that need explaining, worst first."""

        def get_sort_key(entry: Entry) -> tuple[tuple[int, int], bool, float]:
            is_open = entry.result.verdict == Verdict.INCONCLUSIVE and entry.decisive
            size = evidence.severity(entry.decisive[0])[1] if is_open else 0
            return entry.rank, entry.result.claim not in MODEL_DEFECTS, -size

        entries = [entry for group in self.claims.values() for entry in group]
        return sorted((entry for entry in entries if not entry.passed and not entry.irrelevant), key=get_sort_key)

    @cached_property
    def chapters(self) -> dict[str, list[Entry]]:
        """The entries of `verify` by chapter, in the order of the run. Formats 1 and 2 have one unnamed chapter."""
        return grouped(self.entries, lambda entry: entry.result.chapter)

    @cached_property
    def study(self) -> Study | None:
        return Study(self.document) if self.document.kind in COMPARISONS else None

    @cached_property
    def lead_entry(self) -> Entry | None:
        """The worst problem, if it explains the exit status. A waived or known one does not."""
        entry = next(iter(self.problems), None)
        if not entry or entry.result.verdict == Verdict.PASS or entry.result.claim == UNJUDGED:
            return None
        if self.status == Status.HOLDS:
            return None if self.gated else entry
        return entry if entry.status == self.status else None

    @cached_property
    def lead_cell(self) -> Cell | None:
        """The cell that a study's headline describes. A refuted claim takes precedence over an unclaimed defect."""
        if not self.study:
            return None
        if self.status != Status.REFUTED:
            return next(iter(self.study.defective_cells), None)
        if not self.lead_entry or self.lead_entry.result.verdict != Verdict.FAIL:
            return None
        return next(iter(self.study.refuted_cells), None)

    @cached_property
    def headline(self) -> str:
        """The main finding: what is wrong, where and by how much."""
        if self.document.conclusion:
            return self.document.conclusion[0]
        if self.study and self.lead_cell:
            return self.study.describe_cell(self.lead_cell)
        if self.document.kind == "survey" and self.status == Status.HOLDS:
            return self._describe_properties()
        if self.lead_entry:
            return self.lead_entry.headline
        if self.status != Status.HOLDS or any(entry.result.gated for entry in self.problems):
            return self.status_text
        if self.study and not self.judged:
            return self.study.describe_measures()
        return self._describe_passes()

    def _describe_properties(self) -> str:
        held = self._get_held_claims()
        failed = list(dict.fromkeys(x.result.claim for x in self.entries if x.result.verdict == Verdict.FAIL))
        subjects = listed(list(dict.fromkeys(entry.name for entry in self.entries)), 3)
        clauses = []
        if held:
            clauses.append(f"{listed(held, 3)} {'holds' if len(held) == 1 else 'hold'}")
        if failed:
            clauses.append(f"{listed(failed, 3)} {'does' if len(failed) == 1 else 'do'} not hold")
        return f"{subjects}: {'; '.join(clauses) or 'no property was decided'}"

    def _get_held_claims(self) -> list[str]:
        return [claim for claim, entries in self.claims.items() if all(entry.passed for entry in entries)]

    def _describe_passes(self) -> str:
        passed = [entry for entry in self.entries if entry.passed]
        claims = list(dict.fromkeys(entry.result.claim for entry in passed))
        if not claims:
            return self.status_text
        subjects = listed(list(dict.fromkeys(entry.result.subject or entry.name for entry in passed)), 3)
        if self.document.kind == "verify" and len(claims) > 1:
            return f"All {len(claims):,} theorems checked hold"
        if len(passed) < len(claims) * len({entry.result.subject for entry in passed}):
            return self.status_text  # The subjects have different claims.
        sizes = {entry.result.sizes for entry in passed}
        scope = f" for n = {sizes.pop()}" if len(sizes) == 1 and all(sizes) else ""
        if len(claims) == 1:
            return f"{subjects}: the claim {claims[0]} holds{scope}"
        return f"{subjects}: the claims {listed(claims, 3)} hold{scope}"

    @cached_property
    def opening(self) -> list[str]:
        """The few sentences between the headline and the first chart."""
        lines = [f"The run stopped early: {self.document.interrupted}"] if self.document.interrupted else []
        if self.document.conclusion:
            return [*lines, *self.document.conclusion[1:2]]
        if self.status_text != self.headline:
            lines.append(f"{self.status_text}.")
        if self.study and self.study.cells:
            lines += self._describe_study(self.study)
        entry = self.lead_entry or next(iter(self.problems), None)
        if entry and not self.lead_cell:
            lines += self._describe_problem(entry)
        elif not entry and len(self.entries) == 1:
            result = self.entries[0].result
            lines.append(result.range_bound or result.unseen)
        return [line for line in lines if line]

    def _describe_study(self, study: Study) -> list[str]:
        lines = [f"{study.describe_size()}."]
        if self.lead_cell and self.lead_cell.assessments[0].defect == Defect.FITS_FAIL:
            lines.append(f"{study.describe_measures()}, without the failed fits.")
        elif self.lead_cell and self.judged and not self.lead_cell.assessments[0].claimed:
            lines.append("No claim concerns this defect.")
        if study.is_assessed and not study.defective_cells and not self.problems:
            lines.append("No defect was detected; more replications may show a small one.")
        return lines

    def _describe_problem(self, entry: Entry) -> list[str]:
        result = entry.result
        if result.claim == UNJUDGED:
            return []
        if self.headline != entry.headline:
            lines = [f"{result.id}: {entry.summary.removesuffix('.')}."] if entry.summary else []
        elif result.verdict == Verdict.FAIL and entry.finding.reading:
            lines = [entry.finding.describe_precision()]
        else:
            lines = [result.range_bound or _shorten_reason(entry)]
        if result.waiver:
            lines.append(waiver_text(result.waiver))
        if entry.change and entry.change.kind == "worse":
            lines.append(f"Worse since the baseline. {entry.change.detail}")
        return lines

    @cached_property
    def advice(self) -> list[str]:
        """The sentences that follow the summary table."""
        if self.document.conclusion:
            return self.document.conclusion[2:]
        if self.document.kind == "survey" and (held := self._get_held_claims()):
            return [f"To keep what holds, audit with claims={held!r}."]
        if self.study and not self.judged and any(x.startswith(RATE) for x in self.study.measure_names):
            alpha = percent(probability(self.document, "alpha"))
            return [
                f"Under the null hypothesis, a rejection rate above α={alpha} is a defect. Otherwise it is power. "
                "For a verdict, claim size in the null scenarios and power in the others."
            ]
        return []

    @cached_property
    def summary_table(self) -> Table | None:
        """The one table of the first screen."""
        if self.document.conclusion:
            return self._build_estimate_table()
        if self.study and self.study.own_cells:
            return self.study.build_summary_table()
        if self.document.kind == "verify" and not self.problems and any(self.chapters):
            return self._build_chapter_table()
        return self._build_entry_table() if self.entries and self.judged else None

    def _build_estimate_table(self) -> Table | None:
        rows = []
        for estimate in self.document.estimates:
            value, se, low, high = format_interval(estimate)
            rows.append([estimate.name, value, se if estimate.se else "", f"{low} to {high}", estimate.method])
        header = ["Parameter", "Estimate", "SE", f"{percent(probability(self.document, 'level'), 10)} CI", "Interval"]
        return Table("", header, rows).trimmed() if rows else None

    def _build_chapter_table(self) -> Table:
        rows: list[list[str]] = []
        highlights = {}
        for chapter, entries in self.chapters.items():
            highlights[len(rows), 2] = min(entries, key=lambda entry: (entry.irrelevant, entry.rank)).highlight
            rows.append([chapter, str(len({entry.result.claim for entry in entries})), tally(entries)])
        return Table("", ["Chapter", "Theorems", "Checks"], rows, highlights)

    def _build_entry_table(self) -> Table:
        passes = [entry for entry in self.entries if entry.passed]
        entries = [*self.problems, *passes]
        shown = entries[:MAX_SUMMARY_ROWS]
        has_one_subject = len({entry.result.subject for entry in entries}) == 1
        rows = [[x.result.claim if has_one_subject else x.result.id, x.label, x.summary] for x in shown]
        if len(shown) <= _MAX_STATED_ROWS:
            for row, entry in zip(rows, shown, strict=True):
                row[0] = ": ".join(filter(None, [row[0], entry.result.statement]))
        highlights = {(index, 1): entry.highlight for index, entry in enumerate(shown)}
        if inapplicable := list(dict.fromkeys(entry.result.claim for entry in self.entries if entry.irrelevant)):
            rows.append([f"{len(inapplicable):,} more", "not applicable", listed(inapplicable)])
        title = f"The first {len(shown)} of {len(entries):,} checks, worst first" if len(shown) < len(entries) else ""
        return Table(title, ["Claim" if self.gated else "Property", "Verdict", "Finding"], rows, highlights)

    @cached_property
    def measure_tables(self) -> list[Table]:
        """The full tables of measures. A large study has none, since the page has an explorer for it."""
        if self.study:
            return [] if self.study.is_large else self.study.build_scenario_tables()
        return tables(self.document)

    @property
    def replay(self) -> tuple[str, str] | None:
        """How to repeat a whole study, summary or estimate. None if a problem's entry already shows it."""
        is_whole = self.document.kind in ("study", "summarize", "estimate") and not self.problems
        return self.entries[0].replay if is_whole and self.entries else None

    @cached_property
    def confidence(self) -> str:
        """A sentence that gives the lowest confidence of the intervals that decided the problems."""
        levels = [x.level for entry in self.problems for x in entry.decisive[:1] if x.level]
        if not levels:
            return ""
        lowest = confidence(max(1e-6, *levels))
        return f"Verdicts rest on intervals with a confidence of {lowest} or more, to keep false alarms rare."

    @cached_property
    def notes(self) -> list[str]:
        """Incidents and hints from the results that are not problems. One that several claims share is given once."""
        others = [x.result for alike in self.claims.values() for x in alike if x.passed or x.irrelevant]
        incidents = [(result, incident) for result in others for incident in result.incidents]
        alike = grouped(incidents, lambda pair: (pair[0].subject, pair[1].kind, pair[1].cause))
        notes = [f"{result.id}: {incident_text(incident)}" for (result, incident), *_ in alike.values()]
        told = {hint for entry in self.problems for hint in entry.result.hints}
        notes += dict.fromkeys(hint for result in others for hint in result.hints if hint not in told)
        if near := [result.id for result in others if result.near_threshold]:
            rest = f" and {len(near) - 5:,} more" if len(near) > 5 else ""
            notes.append(f"Near the threshold: {', '.join(near[:5])}{rest}")
        return [self.document.resumed, *notes] if self.document.resumed else notes

    @cached_property
    def judged(self) -> bool:
        """False for a table that was only measured, and for estimates from data."""
        return set(self.claims) != {UNJUDGED} and not self.document.conclusion

    @property
    def tally(self) -> str:
        return tally(self.entries) if self.judged else ""

    @cached_property
    def gated(self) -> bool:
        return any(result.gated for result in self.document.results)

    @cached_property
    def status(self) -> Status:
        return document_status(self.document)

    @property
    def tone(self) -> str:
        if self.status == Status.HOLDS and (self.lead_cell or self.problems or not self.gated):
            return "neutral"
        return TONES[self.status]

    @property
    def status_text(self) -> str:
        """The reason for the exit status, as counts of checks."""
        if self.status == Status.REFUTED:
            return "; ".join(self._reasons_for_failing())
        if self.status == Status.WRONG_CALL:
            return "Nothing was checked"
        if self.status == Status.UNDECIDED:
            undecided = sum(entry.status == Status.UNDECIDED for entry in self.entries)
            return f"{self._share(undecided)} {'was' if undecided == 1 else 'were'} left undecided"
        if not self.judged:
            return "Nothing was claimed"
        if not self.gated:
            held = sum(entry.passed for entry in self.entries)
            lacked = sum(entry.result.verdict == Verdict.FAIL for entry in self.entries)
            return f"{counted(held, 'property', 'properties')} found to hold, and {lacked:,} not; nothing was claimed"
        claimed = [entry for entry in self.entries if entry.result.gated]
        if excused := sum(not entry.passed for entry in claimed):
            return f"Nothing new is wrong; {excused:,} of {counted(len(claimed), 'check')} waived or known"
        return "The claim holds" if len(claimed) == 1 else f"All {len(claimed):,} checks pass"

    def _share(self, count: int) -> str:
        return "The check" if len(self.entries) == 1 else f"{count:,} of {len(self.entries):,} checks"

    def _reasons_for_failing(self) -> list[str]:
        failing = [entry.result for entry in self.entries if entry.status == Status.REFUTED]
        verdicts = Counter(result.verdict for result in failing if not result.waiver)
        failed, broke = verdicts[Verdict.FAIL], verdicts[Verdict.ERROR]
        worse = sum(entry.waived_but_worse for entry in self.entries)
        stale = len(failing) - failed - broke - worse
        gone = sum(change.kind == "disappeared" for change in self.changes)
        reasons = [
            (failed, f"{self._share(failed)} failed"),
            (broke, f"{self._share(broke)} ended in an error"),
            (worse, f"{counted(worse, 'waived check')} got worse"),
            (stale, f"{counted(stale, 'waiver')} expired or no longer needed"),
            (gone, f"{counted(gone, 'check')} of the baseline disappeared"),
        ]
        return [text for count, text in reasons if count]


def _shorten_reason(entry: Entry) -> str:
    """Return the part of the reason that belongs on the first screen."""
    result = entry.result
    reading = entry.finding.reading
    if result.verdict == Verdict.INCONCLUSIVE and reading and reading.outcome == "undecided":
        effect = reading.effect
        measured = f"The {evidence.get_name(effect)} is {evidence.interval_text(effect)} {effect.unit}".strip()
        if effect.trusted is False:
            return f"{measured}, but that interval is not reliable."
        requirement = entry.finding.describe_bound() or "the claimed sign"
        return f"{measured}, on {reading.probe.replications:,} replications. A pass needs {requirement}."
    return shorten(result.reason, MAX_SUMMARY_CHARACTERS, placeholder="…")


def by_label(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """The entries grouped by label, worst first."""
    return grouped(sorted(entries, key=lambda entry: entry.rank), lambda entry: entry.label)


def tally(entries: Iterable[Entry]) -> str:
    return " | ".join(f"{label}: {len(alike):,}" for label, alike in by_label(entries).items())


def waiver_text(waiver: Waiver) -> str:
    until = f" until {waiver.expires}" if waiver.expires else ""
    opening = {
        "active": f"Waived{until}",
        "expired": f"The waiver{until} has expired",
        "unneeded": "The waiver is no longer needed, so remove it",
    }
    return f"{opening[waiver.state]}: {waiver.reason}"


def change_text(change: Change) -> str:
    return f"{CHANGES[change.kind]}: {change.id}" + (f". {change.detail}" if change.detail else "")


def remarks(result: Result) -> list[tuple[str, str]]:
    lines = []
    if result.counterexample:
        lines.append(("Counterexample", str(result.counterexample)))
    if result.near_threshold:
        lines.append(("Note", "Near the threshold: the effect seems to lie between the tolerance and the margin."))
    lines += [("Incident", incident_text(incident)) for incident in result.incidents]
    if result.survivors_only:
        lines.append(("Note", "Each measure leaves out the fits that lack a value which it needs."))
    if result.unseen:
        lines.append(("Limit", result.unseen))
    lines += [("Hint", hint) for hint in result.hints]
    if result.waiver:
        lines.append(("Waiver", waiver_text(result.waiver)))
    return lines
