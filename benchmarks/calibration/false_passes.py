"""Audit a defect of exactly the margin. It may pass 1 time in 1,000."""

from dataclasses import replace

from benchmarks.calibration import defects
from benchmarks.calibration.case import Case
from benchmarks.calibration.study import Study, header, row

PROMISE = 1e-3
ONE_POINT = [x.at_margin() for x in [*defects.ONE_OF_EACH_CLAIM, *defects.AWKWARD, *defects.OUTLIERS]]
"""The sharp test: there is no other point that could also stand in the way of a pass."""
AMONG_MANY = [
    replace(x.among_many(x.margin), runs=3)
    for x in [defects.BIAS, defects.SMALL_SE, defects.UNDERCOVERAGE, *defects.OUTLIERS]
]


def audit_all(study: Study, title: str, cases: list[Case]) -> None:
    header(title, "audits", "passes")
    all_runs = all_passes = 0
    for case in study.selected(cases):
        # A shorter confirmation saves time, and can only add passes.
        hasty, runs = replace(case, settings=case.settings | {"false_alarm": 0.1}), study.scaled(case.runs)
        passes = hasty.verdicts(study.seed, runs)["pass"]
        all_runs, all_passes = all_runs + runs, all_passes + passes
        row(case.id, runs, study.judged(passes, runs, PROMISE))
    row("all", all_runs, study.judged(all_passes, all_runs, PROMISE))


def main(study: Study) -> None:
    audit_all(study, "a defect of the margin, at the only point", ONE_POINT)
    audit_all(study, "a defect of the margin, in a whole search", AMONG_MANY)
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
