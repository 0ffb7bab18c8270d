"""`tc.Estimate`, with which an estimator labels what it returns."""

from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Estimate:
    """What an estimator found on one sample. Any part may be left out.

    For several estimands, return a dict of these by name, or give each part as a vector, dict or Series.

    Parameters
    ----------
    value
        The point estimate.
    se
        Its standard error. Without `interval`, the value and its SE give the normal interval.
    interval
        `(low, high)`, at the audit's `level`.
    pvalue
        The p-value of a test.

    Examples
    --------
    >>> def mean(x):
    ...     return Estimate(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5)
    """

    value: Any = None
    se: Any = None
    interval: Any = None
    pvalue: Any = None
