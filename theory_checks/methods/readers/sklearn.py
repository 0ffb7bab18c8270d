"""scikit-learn: linear models and covariance estimators. Names follow statsmodels too: const, x1, x2, ..."""

from collections.abc import Collection
from typing import Any

import numpy as np

from theory_checks.methods.columns import AmbiguousOutputError, Output, to_vector


def read(model: Any, level: float, requested: Collection[str]) -> Output:
    if hasattr(model, "steps"):
        if any(step not in (None, "passthrough") for _, step in model.steps[:-1]):
            raise AmbiguousOutputError(
                "is a Pipeline, whose coefficients belong to the transformed features. "
                "If the target is in those terms, return pipeline.fit(X, y)[-1]"
            )
        return read(model[-1], level, requested)
    if hasattr(model, "coef_"):
        return _linear(model)
    if hasattr(model, "covariance_"):
        size = len(model.covariance_)
        labels = [f"location[{i}]" for i in range(size)] + [f"covariance[{i},{j}]" for i, j in np.ndindex(size, size)]
        values = np.concatenate([to_vector(model.location_), to_vector(model.covariance_)])
        return Output({"estimate": values}, {x: i for i, x in enumerate(labels)}, range(size, len(values)))
    raise AmbiguousOutputError(
        f"returned a {type(model).__name__} with no coef_ or covariance_. "
        "Say what it holds, as in: return tc.Estimate(fit.attribute_)"
    )


def _linear(model: Any) -> Output:
    """The intercepts, then the slopes of each output or class."""
    slopes = np.atleast_2d(model.coef_)
    outputs, features = slopes.shape
    intercepts = np.broadcast_to(to_vector(getattr(model, "intercept_", 0.0)), outputs)
    if hasattr(model, "_x_mean"):
        # PLS's `intercept_` is for centred features.
        intercepts = intercepts - slopes @ model._x_mean
    values = np.concatenate([intercepts, to_vector(slopes)])
    if outputs == 1:
        names = _names(model, features)
    else:
        labels = [f"intercept_[{i}]" for i in range(outputs)] + [f"coef_[{i},{j}]" for i, j in np.ndindex(slopes.shape)]
        names = {label: i for i, label in enumerate(labels)}
    return Output({"estimate": values}, names, range(outputs, len(values)))


def _names(model: Any, features: int) -> dict[str, int]:
    own = {str(name): i for i, name in enumerate(getattr(model, "feature_names_in_", ()), start=1)}
    aliases: dict[str, int] = {}
    # Without an intercept the first column may be the constant, which statsmodels would not call x1.
    if getattr(model, "fit_intercept", True):
        aliases = {"const": 0, "intercept": 0}
        if not any(name[:1] == "x" and name[1:].isdigit() for name in own):
            aliases |= {f"x{i}": i for i in range(1, features + 1)}
    aliases |= {f"coef_[{i}]": i + 1 for i in range(features)}
    return own | {name: i for name, i in aliases.items() if name not in own}
