"""One reader for each library's results. None imports its library.

A reader is `read(result, level, requested)`. It gives None for an object that it does not know.
"""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from theory_checks.introspection import get_package_name
from theory_checks.methods.columns import Output
from theory_checks.methods.readers import arch, lifelines, linearmodels, r, scipy, sklearn, statsmodels

Reader = Callable[[Any, float, Collection[str]], Output | None]

_BY_PACKAGE: dict[str, Reader] = {
    "arch": arch.read,
    "lifelines": lifelines.read,
    "linearmodels": linearmodels.read,
    "scipy": scipy.read,
    "statsmodels": statsmodels.read,
    "theory_checks": r.read,
}


@lru_cache(maxsize=256)
def reader_of(kind: type) -> Reader | None:
    """A subclass belongs to the library of its nearest ancestor. scikit-learn is a protocol, which others follow."""
    packages = (get_package_name(str(ancestor.__module__)) for ancestor in kind.__mro__)
    default = sklearn.read if hasattr(kind, "get_params") else None
    return next((_BY_PACKAGE[package] for package in packages if package in _BY_PACKAGE), default)
