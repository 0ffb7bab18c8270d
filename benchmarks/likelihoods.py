"""Measure `tc.verify` on the likelihoods of likelihoods_models.py.

python benchmarks/likelihoods.py speed      the times of a pass, of a wrong derivative and of all the theorems
python benchmarks/likelihoods.py defects    the checks that each planted defect fails
python benchmarks/likelihoods.py seeds      the verdicts on the sound models, over 20 seeds
"""

import argparse
import time
from collections import Counter
from typing import Any

from likelihoods_models import EXAMPLES

import theory_checks as tc

SPEED_CASES = {
    "a wrong score": ("score", ("mle",)),
    "a wrong Hessian": ("hessian", ("mle",)),
    "sound, with score and Hessian": ("", ("mle", "information")),
    "sound, with only the log-likelihood": ("", ("mle", "information", "score", "hessian")),
    "sound, with every piece and the MLE": ("", ()),
}


def list_problems(report: Any) -> list[str]:
    return [f"{x.claim}: {x.verdict}" for x in report.results if x.verdict not in ("pass", "not-applicable")]


def measure_speed(options: argparse.Namespace) -> None:
    """The CPU time is that of this process, so it is the whole of the work only with --workers 0."""
    example = EXAMPLES["tobit"]
    tc.verify(**example.build_arguments("score"), points=1, workers=0)  # Load the modules before timing.
    for label, (defective, omitted) in SPEED_CASES.items():
        if options.without_mle and "mle" not in omitted:
            continue
        start_time = time.perf_counter()
        start_cpu_time = time.process_time()
        report = tc.verify(**example.build_arguments(defective, omitted), workers=options.workers)
        times = f"{time.perf_counter() - start_time:.1f} s, {time.process_time() - start_cpu_time:.1f} s of CPU"
        print(f"{label}: {times}", *list_problems(report), sep="; ", flush=True)


def list_defects(options: argparse.Namespace) -> None:
    for name, example in EXAMPLES.items():
        for piece in example.pieces:
            report = tc.verify(**example.build_arguments(piece), workers=options.workers)
            print(f"{name}, {piece}", *list_problems(report), sep="; ", flush=True)


def count_verdicts(options: argparse.Namespace) -> None:
    arguments = {
        name: x.build_arguments(omitted=("mle",) if options.without_mle else ()) for name, x in EXAMPLES.items()
    }
    passes: Counter[str] = Counter()
    for seed in range(options.seeds):
        for name in EXAMPLES:
            report = tc.verify(**arguments[name], seed=seed, workers=options.workers)
            passes[name] += report.ok
            if not report.ok:
                print(f"{name}, seed {seed}", *list_problems(report), sep="; ")
        print(f"passes in {seed + 1} seeds: {dict(passes)}", flush=True)


if __name__ == "__main__":
    commands = {"speed": measure_speed, "defects": list_defects, "seeds": count_verdicts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--without-mle", action="store_true")
    parsed = parser.parse_args()
    commands[parsed.command](parsed)
