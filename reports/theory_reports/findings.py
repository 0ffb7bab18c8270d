"""A result's deciding effect in natural units: the quantity, its values, and a sentence about it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from theory_reports import evidence, measures
from theory_reports.document import Measure, Point, Result, Verdict, Where, coordinates
from theory_reports.formatting import Z95, format_estimate, number, percent, place

_RATE_EFFECT = "error of the rejection rate at α="
# The measures that express an effect in natural units, in order of preference. Effect names are stable identifiers.
_MEASURE_NAMES = {
    "bias": ("relative-bias", "bias"),
    "coverage error": ("coverage",),
    "error of the SE": ("model-se-error",),
}
MODEL_DEFECTS = {
    "density-integrates-to-one": "The density does not integrate to 1",
    "score-matches-loglikelihood": "The score does not match the log-likelihood",
    "hessian-matches-loglikelihood": "The Hessian does not match the log-likelihood",
    "sampler-matches-density": "The sampler does not match the density",
}
"""The theorems whose failure identifies a piece of a user's model. Other failures may be consequences of these."""


@dataclass(frozen=True)
class Finding:
    result: Result

    @cached_property
    def reading(self) -> evidence.Reading | None:
        """The deciding effect. An error has none."""
        if self.result.verdict == Verdict.ERROR:
            return None
        return next(iter(evidence.decisive(self.result)), None)

    @property
    def point(self) -> Point | None:
        if self.reading:
            return self.reading.probe.point
        return self.result.deciding_point or self.result.counterexample

    @property
    def component(self) -> str:
        return (self.reading and self.reading.effect.component) or ""

    @cached_property
    def candidates(self) -> list[list[Measure]]:
        """For each measure that expresses the deciding effect, its values at the points tried."""
        if not self.reading or self.reading.probe.ladder:
            return []
        effect = self.reading.effect
        names = _MEASURE_NAMES.get(effect.name, ())
        if effect.name.startswith(_RATE_EFFECT):
            names = (f"{measures.RATE}-{effect.name.removeprefix(_RATE_EFFECT)}", measures.RATE)
        known = [x for x in measures.distinct([self.result]) if x.value is not None and x.component == effect.component]
        return [values for name in names if (values := [x for x in known if x.name == name])]

    @cached_property
    def measure(self) -> Measure | None:
        """The preferred measure at the deciding point."""
        return next((x for values in self.candidates for x in values if self.point and is_at(x, self.point)), None)

    @cached_property
    def ideal(self) -> float:
        """The claimed value of `measure`. It comes from the result, since a pytest run can mix several levels."""
        if not self.reading or not self.measure or not measures.is_probability(self.measure.name):
            return 0
        readings = evidence.readings(self.result)[evidence.title(self.reading.effect)]
        values = {_get_location(x.where): x.value or 0 for x in self.candidates[0]}
        differences = [(self.measure.value or 0) - (self.reading.effect.value or 0)]
        for reading in readings:
            if (location := _get_location(dict(reading.probe.point))) in values:
                differences.append(values[location] - (reading.effect.value or 0))
        # A point that was simulated twice has one measure and two effects, so take the mode.
        [(ideal, _)] = Counter(round(x, 9) for x in differences).most_common(1)
        return ideal

    def describe_amount(self) -> str:
        """Return a clause such as "the 95% interval covers 75%", or "" if nothing was measured."""
        if self.result.verdict == Verdict.ERROR:
            shares = [x.failed_share for x in self.result.probes if x.point == self.point and x.failed_share]
            return f"{percent(shares[-1], 2)} of the fits fail" if shares else ""
        if not self.reading:
            return ""
        if not self.measure:
            effect = self.reading.effect
            return f"the {evidence.get_name(effect)} is {number(effect.value, 2)} {effect.unit}".rstrip()
        value = self.measure.value or 0
        size = self._format_value(abs(value))
        match self.measure.name:
            case "coverage":
                return f"the {percent(self.ideal, 6)} interval covers {size}"
            case "model-se-error":
                return f"the standard error is {size} too {'large' if value > 0 else 'small'}"
            case "relative-bias" if value > -1:
                is_high = (self.reading.effect.value or 0) > 0
                return f"the estimate is {size} too {'high' if is_high else 'low'} on average"
            case "relative-bias":
                return f"the relative bias is {self._format_value(value)}"
            case "bias":
                return f"the bias is {self._format_value(value)}"
        return f"the test rejects {size} of the time ({percent(self.ideal, 6)} claimed)"

    def describe_bound(self) -> str:
        """Return what a pass has shown about the deciding effect."""
        if not self.reading or not self.reading.effect.margin:
            return ""
        effect = self.reading.effect
        relation = "within " if effect.side == "both" else ""
        return (
            f"{evidence.get_name(effect)} {relation}{evidence.limit_text(effect, effect.margin)} {effect.unit}".strip()
        )

    def describe_location(self) -> str:
        """Return the deciding point, to which the amount belongs, and the region of a failure if it is known."""
        label = place(self.point) if self.point else ""
        location = f"at {label}" if label else ""
        return f"{location}, and fails {self.result.region_text}" if self.result.region_text else location

    def describe_precision(self) -> str:
        """Return a sentence with the ordinary 95% interval of the measure that `describe_amount` quotes."""
        measure = self.measure
        if not measure or measure.value is None or not self.point:
            return ""
        text = f"{measures.label(measure.name).removesuffix(' (%)')}: {self._format_value(measure.value)}"
        low, high = map(self._format_value, compute_interval(measure))
        if low == high:
            return f"{text}."
        return f"{text} (95% Monte Carlo interval {low} to {high})."

    def _format_value(self, value: float) -> str:
        assert self.measure
        scale = get_scale(self.measure.name)
        text = format_estimate(scale * value, scale * (self.measure.mcse or 0))
        return text if self.measure.name == "bias" else f"{text}%"

    def describe(self, name: str) -> str:
        """Return a headline for a result that did not pass. `name` is the estimator or the family."""
        claim = self.result.claim
        amount = self.describe_amount()
        location = self.describe_location()
        measurement = f"{amount} {location}".strip()
        subject = f"{name} ({self.component})" if self.component else name
        match self.result.verdict:
            case Verdict.FAIL if claim in MODEL_DEFECTS:
                entry = f" in entry {self.component}" if self.component else ""
                return MODEL_DEFECTS[claim] + entry + (f": {measurement}" if amount else "")
            case Verdict.FAIL if self.measure and not self.result.chapter:
                return f"{self.component or name}: {measurement}"
            case Verdict.ERROR if amount:
                return f"{name}: {measurement}"
            case Verdict.NOT_APPLICABLE:
                return f"{claim} does not apply to {name}"
        predicate = {Verdict.FAIL: "fails", Verdict.ERROR: "ended in an error"}.get(self.result.verdict, "is undecided")
        if not amount:
            return f"{claim} {predicate} for {subject} {location}".strip()
        if self.result.verdict == Verdict.INCONCLUSIVE:
            return f"{subject}: the claim {claim} is undecided {location}".strip()
        return f"{claim} {predicate} for {subject}: {measurement}"


def get_scale(measure_name: str) -> int:
    """Return the factor that converts a measure to the unit in which it is displayed."""
    return 100 if measure_name == "relative-bias" or measures.is_probability(measure_name) else 1


def compute_interval(measure: Measure) -> tuple[float, float]:
    """Return the 95% Monte Carlo interval of `measure`."""
    value = measure.value or 0
    half_width = Z95 * (measure.mcse or 0)
    if measures.is_probability(measure.name):
        return max(value - half_width, 0), min(value + half_width, 1)
    return value - half_width, value + half_width


def is_at(measure: Measure, point: Point) -> bool:
    """Whether `measure` was taken at `point`. A study's measure also has the method as a coordinate."""
    location = coordinates(measure.where)
    return all(location.get(name) == value for name, value in coordinates(dict(point)).items())


def _get_location(where: Where) -> tuple[tuple[str, str], ...]:
    return tuple((name, str(value)) for name, value in coordinates(where).items())
