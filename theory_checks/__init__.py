"""Property-based verification for statistical estimators.

The names load on first use: pytest imports this package in every run of every project that has it installed.
"""

lazy from theory_checks.api import Audit, Study, audit, find_detectable_effect, sample_size, study, summarize, verify
lazy from theory_checks.claims.expectation import expectation
lazy from theory_checks.errors import UsageError
lazy from theory_checks.methods.estimate import Estimate
lazy from theory_checks.methods.r.function import r
lazy from theory_checks.models.generated import Sample, model
lazy from theory_checks.models.iid import iid
lazy from theory_checks.models.own_data import FittedModel, ResampledModel
lazy from theory_checks.models.target import simulated
lazy from theory_checks.report import Report, load

__all__ = [
    "Audit",
    "Estimate",
    "FittedModel",
    "Report",
    "ResampledModel",
    "Sample",
    "Study",
    "UsageError",
    "audit",
    "expectation",
    "find_detectable_effect",
    "iid",
    "load",
    "model",
    "r",
    "sample_size",
    "simulated",
    "study",
    "summarize",
    "verify",
]
