"""Classify how one result differs from the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from theory_checks.gate.comparison import find_growth, find_growth_at_point, find_hidden_regression
from theory_checks.gate.remeasuring import RefutingSamples
from theory_checks.recipe import Origin
from theory_reports.document import Change, Incident, Measure, Probe, Result, Verdict

_FAILING_VERDICTS = (Verdict.FAIL, Verdict.ERROR)
_MIN_COMMON_FAILURE_RATE = 0.25
"""The proportion of fits from which a cause of failure counts as common. A convention."""
_PROBE_OUTCOMES = {Verdict.FAIL: "suspect", Verdict.INCONCLUSIVE: "undecided", Verdict.NOT_APPLICABLE: "not-applicable"}


def classify_new_check(result: Result) -> Change:
    if result.verdict in _FAILING_VERDICTS:
        return Change(id=result.id, kind="new-failure", detail="The baseline does not have this check.")
    return Change(id=result.id, kind="new")


@dataclass(frozen=True)
class BaselineComparison:
    old: Result
    old_origin: Origin
    new: Result
    new_seed: int
    samples: RefutingSamples | None
    """The samples that refuted the baseline's result."""
    same_libraries: bool

    def classify_change(self, is_waived: bool = False) -> Change | None:
        """A waiver accepts a new failure, so a waived error or inconclusive result that now fails is `worse`."""
        old = self.old
        new = self.new
        verdicts = f"Its verdict was {old.verdict}, and is {new.verdict}."
        if new.verdict == Verdict.PASS:
            return None if old.verdict == Verdict.PASS else self._build_change("improved", verdicts)
        if new.has_error and not old.has_error:
            kind = "new-failure" if old.verdict == Verdict.PASS else "worse"
            return self._build_change(kind, "It breaks, which it did not in the baseline.")
        if not self._is_known_defect():
            if old.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE) and is_waived:
                return self._build_change("worse", verdicts)
            return self._build_change("new-failure" if new.verdict in _FAILING_VERDICTS else "worse", verdicts)
        if regression := self._find_new_failure_cause() or self._find_growth() or find_hidden_regression(old, new):
            return self._build_change("worse", regression)
        return self._build_change("known", "" if old.verdict == new.verdict else verdicts)

    def _build_change(self, kind: Any, detail: str) -> Change:
        return Change(id=self.new.id, kind=kind, detail=detail)

    def _is_known_defect(self) -> bool:
        """Whether the baseline shows the same defect, to which another seed may give another verdict."""
        old = self.old
        new = self.new
        if old.verdict == new.verdict or new.has_error:
            return True
        if old.verdict == Verdict.PASS:
            return old.near_threshold and new.near_threshold
        if old.verdict == Verdict.INCONCLUSIVE and new.verdict == Verdict.FAIL:
            return new.near_threshold
        if old.verdict == Verdict.FAIL and new.verdict == Verdict.INCONCLUSIVE:
            return self._remeasured is not None and self._remeasured[0].outcome == "refuted"
        return any(probe.outcome == _PROBE_OUTCOMES[new.verdict] for probe in old.probes)

    def _find_new_failure_cause(self) -> str | None:
        """Describe a new common cause of failed fits. Rare causes appear and disappear by chance."""
        old_failures = _get_failure_incidents(self.old)
        new_failures = _get_failure_incidents(self.new)
        if not (old_failures and new_failures and self.new.has_error):
            return None
        failure = new_failures[0]
        is_common = failure.count >= _MIN_COMMON_FAILURE_RATE * failure.out_of
        if is_common and not any(_is_same_failure(x, failure) for x in old_failures):
            return f"It breaks in a new way: it {failure.cause}."
        return None

    def _find_growth(self) -> str | None:
        """Test for growth as if on independent samples, then with the lower thresholds for identical samples."""
        growth = find_growth(self.old, self.new, same_streams=False)
        growth = growth or self._find_growth_at_counterexample(same_samples=False)
        if growth or not self._has_same_draws:
            return growth
        growth = self._find_growth_at_counterexample(same_samples=True)
        growth = growth or find_growth(self.old, self.new, same_streams=self._has_same_seed)
        # Code with unseeded randomness gives other numbers on the same samples even if it has not changed.
        return growth if growth and self._is_repeatable() else None

    def _find_growth_at_counterexample(self, same_samples: bool) -> str | None:
        # Only a refutation can be measured again in the same way: a search also uses control variates.
        if self.samples is None or self.old.verdict != Verdict.FAIL or self._remeasured is None:
            return None
        return find_growth_at_point(self.samples.probe, self.old.measures, *self._remeasured, same_samples)

    def _is_repeatable(self) -> bool:
        repeated = self.samples.measure() if self.samples else None
        if repeated is None or self._remeasured is None:
            return False
        return _get_measured_values(repeated[0]) == _get_measured_values(self._remeasured[0])

    @property
    def _has_same_seed(self) -> bool:
        return self.new_seed == self.old_origin.seed

    @cached_property
    def _has_same_draws(self) -> bool:
        """Whether the baseline's seed still gives its samples. A new numpy or an edited model may change them."""
        if self.samples is None or self.old_origin.draws is None:
            return False
        # A library's rounding can change a maximum over samples by any factor, but not a mean.
        is_stable = self.same_libraries or self.samples.probe.exact or self.samples.probe.stage == "confirm"
        return is_stable and self.samples.compute_digest() == self.old_origin.draws

    @cached_property
    def _remeasured(self) -> tuple[Probe, Sequence[Measure]] | None:
        """The current code's result on the baseline's refuting samples."""
        if self.samples is None:
            return None
        old_probe = self.samples.probe
        new_probe = self.new.get_counterexample_probe()
        is_reusable = self.old.verdict == Verdict.FAIL and self._has_same_seed
        if is_reusable and new_probe and _has_same_point_and_size(old_probe, new_probe):
            return new_probe, self.new.measures
        return self.samples.measure()


def _has_same_point_and_size(old: Probe, new: Probe) -> bool:
    return old.point == new.point and old.replications == new.replications


def _get_measured_values(probe: Probe) -> list[float | None]:
    return [probe.failed_share, *(effect.value for effect in probe.effects)]


def _get_failure_incidents(result: Result) -> list[Incident]:
    return [incident for incident in result.incidents if incident.kind == "failed"]


def _is_same_failure(old: Incident, new: Incident) -> bool:
    return (old.failure_kind, old.exception_type) == (new.failure_kind, new.exception_type)
