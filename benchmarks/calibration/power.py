"""The verdicts against the size of the defect. A sound estimator may not fail, nor one from the margin on pass."""

from benchmarks.calibration import false_alarms, false_passes
from benchmarks.calibration.defects import ONE_OF_EACH_CLAIM
from benchmarks.calibration.study import Study, header, is_surprising, row

MULTIPLES = (0, 0.5, 1.2, 2, 5)
"""Of the margin."""
RUNS = 3


def main(study: Study) -> None:
    runs = study.scaled(RUNS)
    header(f"of {runs} audits, those that fail (and are inconclusive)", "margin", *(f"{x:g}×" for x in MULTIPLES))
    for defect in study.selected(ONE_OF_EACH_CLAIM):
        cells = []
        for multiple in MULTIPLES:
            verdicts = defect.of_size(multiple * defect.margin).verdicts(study.seed, runs)
            cell = f"{verdicts['fail']} ({verdicts['inconclusive']})" if verdicts["inconclusive"] else verdicts["fail"]
            wrongly_fails = multiple == 0 and is_surprising(verdicts["fail"], runs, false_alarms.PROMISE)
            wrongly_passes = multiple >= 1 and is_surprising(verdicts["pass"], runs, false_passes.PROMISE)
            cells.append(study.marked(cell, wrongly_fails or wrongly_passes))
        row(defect.id, f"{defect.margin:.2g}", *cells)
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
