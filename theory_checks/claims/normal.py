"""The estimate is close to normal at the n asked for."""

import numpy as np
from scipy import optimize, special

from theory_checks.claims.claim import (
    Diagnostics,
    EstimatorClaim,
    SequentialRule,
)
from theory_checks.claims.figures import build_sampling_figures
from theory_checks.inference.effects import Effect, ScenarioResult
from theory_checks.inference.intervals import Interval, compute_kolmogorov_distance, compute_kolmogorov_interval
from theory_checks.inference.look import Estimand, Look
from theory_checks.settings import Thresholds


class Normal(EstimatorClaim):
    name = "normal"
    statement = "At this sample size the estimate's distribution is close to some normal distribution."
    formula = r"\min_{m, s} \sup_t |\operatorname{P}(T \le t) - \Phi((t - m) / s)| \approx 0"
    rule = SequentialRule(bounded=True)
    supports_tables = True
    in_survey = False

    def compute_effects(self, look: Look) -> list[Effect]:
        thresholds = look.settings.resolve_thresholds(Thresholds(0.03, 0.05))
        return [
            Effect(
                "Kolmogorov distance from the nearest normal", _distance(look, x), "", thresholds, "", "above", x.name
            )
            for x in look.estimands()
        ]

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return 2000

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        return Diagnostics(figures=build_sampling_figures(look, centred=True))

    def may_have_wrong_estimand(self, result: ScenarioResult) -> bool:
        return False


def _distance(look: Look, x: Estimand) -> Interval:
    order, weights = np.argsort(x.errors), getattr(look.evidence, "weights", None)
    errors, weights = x.errors[order], None if weights is None else weights[order]
    low, middle, high = np.quantile(errors, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    z = (errors - middle) / ((high - low) / 1.349 or look.evidence.compute_sd(errors) or 1)

    def distance(normal: np.ndarray) -> float:
        return compute_kolmogorov_distance(special.ndtr((z - normal[0]) * np.exp(-normal[1])), weights)

    # Each sublevel set of the distance is convex in (m/s, 1/s), so it has no minimum but the least.
    options = {"initial_simplex": [[0, 0], [0.2, 0], [0, 0.2]], "xatol": 1e-3, "fatol": 1e-4}
    least = optimize.minimize(distance, [0, 0], method="Nelder-Mead", options=options).fun
    return Interval.exactly(least) if look.evidence.is_exact else compute_kolmogorov_interval(least, len(z), look.alpha)
