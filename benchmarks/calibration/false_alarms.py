"""Audit true claims under fresh seeds. None may fail."""

from collections import Counter

from benchmarks.calibration import confirmations
from benchmarks.calibration.case import Case
from benchmarks.calibration.searches import SEARCHES
from benchmarks.calibration.study import Study, header, row
from benchmarks.calibration.true_claims import TRUE_CLAIMS

PROMISE = 1e-6


def audit_all(study: Study, title: str, cases: list[Case]) -> None:
    header(title, "audits", "points", "fail", "error", "inconclusive or not applicable")
    total: Counter[str] = Counter()

    def show(name: str, x: Counter[str]) -> None:
        wrong = study.judged(x["fail"], x["audits"], PROMISE), study.judged(x["error"], x["audits"], 0)
        row(name, x["audits"], x["points"], *wrong, x["inconclusive"] + x["not-applicable"])

    for case in study.selected(cases):
        counts: Counter[str] = Counter()
        for result in case.results(study.seed, study.scaled(case.runs)):
            points = sum(probe.stage == "search" for probe in result.probes)
            counts.update({result.verdict.value: 1, "audits": 1, "points": points})
        total += counts
        show(case.id, counts)
    show("all", total)


def main(study: Study) -> None:
    audit_all(study, "a whole default search", SEARCHES)
    audit_all(study, "one awkward point", list(TRUE_CLAIMS.values()))
    header("a defect of the tolerance", f"confirmations at level {confirmations.LEVEL:g}", "refuted")
    for defect in study.selected(confirmations.DEFECTS):
        outcomes = confirmations.forced(defect, study.seed, study.scaled(15))
        row(defect.id, outcomes.total(), study.judged(outcomes["refuted"], outcomes.total(), confirmations.LEVEL))
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
