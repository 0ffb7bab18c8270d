"""An R function that Python can call, pickle and name."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from theory_checks.errors import UsageError
from theory_checks.introspection import describe_exception, remove_paths
from theory_checks.methods.r.process import call, rscript

_SEEDS = 2**31 - 1


def r(source: str | PathLike[str], name: str | None = None) -> RFunction:
    """An R function, to use as an estimator or a reference. It needs `Rscript` on the PATH.

    Parameters
    ----------
    source
        R code whose value is a function. With `name`, the path of an R file, which is read now.
    name
        The function that the file defines.

    Examples
    --------
    >>> mad = r("function(x) mad(x, constant = 1)")
    >>> mad([1, 2, 4])
    1.0
    """
    rscript()
    if name is not None:
        try:
            return RFunction(Path(source).read_text(encoding="utf-8-sig"), name)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"Cannot read the R file {source} ({describe_exception(error)}).") from None
    if not isinstance(source, str) or (source.endswith((".R", ".r")) and "(" not in source):
        raise UsageError(f'Give R code, or a file and the name of a function in it: tc.r("{source}", "fit").')
    return RFunction(source, None)


@dataclass(frozen=True)
class RFunction:
    """The function called `function` in `code`, or else the code's value."""

    code: str
    function: str | None

    @property
    def __name__(self) -> str:
        return f"{self.function or shorten(remove_paths(self.code), 60, placeholder='…')} in R"

    def __call__(self, /, *data: Any, rng: np.random.Generator | None = None, **options: Any) -> Any:
        """Call it with `data` by position and `options` by name. R is seeded from `rng`, or numpy's global state."""
        seed = np.random.randint(_SEEDS) if rng is None else rng.integers(_SEEDS)
        return call(self.code, self.function, int(seed), data, options)
