"""Audit scipy, statsmodels and scikit-learn.

    python examples/survey/run.py                  # everything that has no saved report yet
    python examples/survey/run.py 'fit-gen*' rlm   # some of it

Each audit saves its report in a folder of its own. Delete that folder to run the audit again.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from designs import DESIGNS, PROPORTION_METHODS, Design, compute_proportion_interval
from fits import FITS, SCALES, SIZE, Fit
from nulls import NULLS
from saved import matching, parser_for

import theory_checks as tc


def audit_fit(fit: Fit, **settings) -> tc.Report:
    model = tc.iid(fit.distribution, **fit.shapes, loc=0, **({"scale": SCALES} if fit.has_scale else {}))
    claims = ["maximum-likelihood", "equivariant"]
    return tc.audit(fit.estimator, model=model, target="parameters", n=SIZE, claims=claims, **settings)


def audit_design(design: Design, **settings) -> tc.Report:
    model = tc.model(design.generate, truth=design.truth)
    target = (lambda truth: {design.component: truth}) if design.component else "truth"
    return tc.audit(
        design.estimator, model=model, target=target, n=design.n, claims=design.claims, max_calls=32_000, **settings
    )


def audit_proportion(method: str, **settings) -> tc.Report:
    return tc.audit(
        lambda x: compute_proportion_interval(int(x.sum()), len(x), method),
        model=tc.iid("bernoulli", p=[0.01, 0.05, 0.3]),
        target="p",
        n=50,
        returns="interval",
        claims=["coverage"],
        **settings,
    )


def audit_size(test, generate, n: int, **settings) -> tc.Report:
    """brunnermunzel gives NaN when the groups do not overlap."""
    limits = {"max_calls": 64_000, "allow_failures": 0.01}
    return tc.audit(test, model=tc.model(generate), n=n, claims=["size"], **limits, **settings)


def audits() -> Iterator[tuple[str, partial]]:
    yield from ((f"proportion-{method}", partial(audit_proportion, method)) for method in PROPORTION_METHODS)
    yield from ((name, partial(audit_design, design)) for name, design in DESIGNS.items())
    yield from ((name, partial(audit_size, *null)) for name, null in NULLS.items())
    yield from ((name, partial(audit_fit, fit)) for name, fit in FITS.items())


def save(report: tc.Report, folder: Path, with_samples: bool) -> None:
    report.save(folder)
    for result in report.results:
        if with_samples and result.verdict == "fail":
            np.savetxt(folder / f"{result.claim}.txt", report.sample(result.claim))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--time-budget", type=float, default=120, help="seconds for each audit")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    everything = dict(audits())
    for name in matching(everything, options.patterns):
        folder = options.out / name
        if (folder / "results.json").exists():
            report = tc.load(folder)
        else:
            report = everything[name](name=name, time_budget=options.time_budget, workers=options.workers)
            if "interrupted" in (report.document.interrupted or ""):
                raise KeyboardInterrupt
            save(report, folder, with_samples=name in FITS)
        for result in report.results:
            print(f"{result.id}: {result.verdict}, {result.estimator_calls:,} calls. {result.reason}", flush=True)


if __name__ == "__main__":
    main()
