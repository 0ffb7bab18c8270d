"""The `fit` of every continuous distribution, at the shapes of scipy's own tests. Nothing here uses theory_checks."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from scipy import stats
from scipy.stats._distr_params import distcont

SIZE = 100
SCALES = [1e-3, 1, 1e3]
WHOLE_SHAPES = ("erlang", "irwinhall", "ksone", "kstwo")
"""Their shape is a count, so the fit is told it."""


@dataclass(frozen=True)
class Fit:
    distribution: stats.rv_continuous
    shapes: dict[str, float]

    @property
    def estimator(self):
        fixed = {f"f{name}": x for name, x in self.shapes.items() if self.distribution.name in WHOLE_SHAPES}
        return partial(self.distribution.fit, **fixed)

    @property
    def free(self) -> list[bool]:
        """Which of the values that `fit` returns it has estimated."""
        return [self.distribution.name not in WHOLE_SHAPES] * len(self.shapes) + [True, self.has_scale]

    @property
    def has_scale(self) -> bool:
        """vonmises is circular, and its fit always returns a scale of 1."""
        return self.distribution is not stats.vonmises


def _fits():
    seen = Counter()
    for name, values in distcont:
        seen[name] += 1
        distribution = getattr(stats, name)
        shapes = dict(zip((distribution.shapes or "").replace(",", " ").split(), values, strict=True))
        yield f"fit-{name}" + (f"-{seen[name]}" if seen[name] > 1 else ""), Fit(distribution, shapes)


FITS = dict(_fits())
