"""Which of a result's many probes and effects decided its verdict."""

from dataclasses import dataclass
from math import inf

from theory_reports.document import Effect, Probe, Result, Verdict, grouped
from theory_reports.formatting import counted, number

OUTCOMES = ["not-applicable", "holds", "suspect", "undecided", "error", "refuted"]


@dataclass(frozen=True)
class Reading:
    """One effect, with the probe that measured it."""

    probe: Probe
    effect: Effect
    outcome: str
    """The outcome of this effect. It is the probe's outcome only if this effect caused that."""

    @property
    def level(self) -> float | None:
        """The chance that its interval misses, if it has one."""
        return None if self.effect.low == self.effect.high else self.probe.level


def readings(result: Result) -> dict[str, list[Reading]]:
    """Every effect measured, by its title."""
    return grouped((x for probe in result.probes for x in readings_at(probe)), lambda reading: title(reading.effect))


def readings_at(probe: Probe) -> list[Reading]:
    """The effects at one point. For an asymptotic claim, those at the largest n."""
    top = max((rung.n for rung in probe.ladder), default=0)
    effects = probe.effects or [rung.effect for rung in probe.ladder if rung.n == top]
    return [Reading(probe, *pair) for pair in zip(effects, _assign_outcomes(probe, effects), strict=True)]


def title(effect: Effect) -> str:
    return f"{effect.name} ({effect.component})" if effect.component else effect.name


def get_name(effect: Effect) -> str:
    """Return the name to display. A bias that counts only from above is an absolute value."""
    return "absolute bias" if (effect.name, effect.side) == ("bias", "above") else effect.name


def get_label(effect: Effect) -> str:
    """Return the name to display, with the estimand. `title` is the identifier in a chart's name."""
    return f"{get_name(effect)} ({effect.component})" if effect.component else get_name(effect)


def estimand(result: Result) -> str:
    """The target's name. For a target given as bare numbers, the names of its components or else its source."""
    names = dict.fromkeys(str(name) for x in result.measures if (name := x.component or x.where.get("estimand")))
    return result.target if result.target != "target" else ", ".join(names) or f"one value ({result.truth})"


def ends(effect: Effect) -> tuple[float, float]:
    return -inf if effect.low is None else effect.low, inf if effect.high is None else effect.high


def allowed(effect: Effect, limit: float) -> tuple[float, float]:
    """The range of effects that a tolerance or a margin allows."""
    return -inf if effect.side == "above" else -limit, inf if effect.side == "below" else limit


def outcome(reading: Reading) -> str:
    return reading.outcome


def _assign_outcomes(probe: Probe, effects: list[Effect]) -> list[str]:
    if probe.outcome not in ("undecided", "suspect", "refuted"):
        return [probe.outcome] * len(effects)
    indices = set(range(len(effects)))
    outside = {index for index in indices if not _inside_margin(effects[index])}
    # On a ladder, a distance may exceed the tolerance and still be converging.
    beyond = {index for index in (outside if probe.ladder else indices) if _beyond_tolerance(effects[index])}
    causes = (outside if probe.outcome == "undecided" else beyond) or outside or indices
    outcomes = dict.fromkeys(outside, "undecided") | dict.fromkeys(causes, probe.outcome)
    return [outcomes.get(index, "holds") for index in range(len(effects))]


def _inside_margin(effect: Effect) -> bool:
    start, end = allowed(effect, effect.margin or 0)
    return all(start <= x <= end for x in ends(effect))


def _beyond_tolerance(effect: Effect) -> bool:
    (low, high), (start, end) = ends(effect), allowed(effect, effect.tolerance or 0)
    return high < start or low > end


def decisive(result: Result) -> list[Reading]:
    """Each effect where it was refuted, or else at the reason's point, or else where it was worst. The worst first."""
    point = result.deciding_point or result.counterexample

    def weight(reading: Reading) -> tuple[bool, bool, bool, int, float]:
        is_there, (rank, size) = reading.probe.point == point, severity(reading)
        # In a pass, a suspect was cleared by its confirmation.
        is_cleared = result.verdict == Verdict.PASS and reading.probe.outcome != "holds"
        is_refuted, is_confirmation = outcome(reading) == "refuted", is_there and reading.probe.stage == "confirm"
        return is_refuted, is_there, is_confirmation, -1 if is_cleared else rank, size

    return sorted((max(alike, key=weight) for alike in readings(result).values()), key=weight, reverse=True)


def severity(reading: Reading) -> tuple[int, float]:
    """Larger is worse: the outcome, then how far the effect has gone towards its margin."""
    effect = reading.effect
    if effect.value is None:
        size = inf
    else:
        size = {"both": abs(effect.value), "above": effect.value, "below": -effect.value}[effect.side]
    return OUTCOMES.index(outcome(reading)), size / (effect.margin or 1)


def interval_text(effect: Effect) -> str:
    if effect.low == effect.high == effect.value:
        return number(effect.value)
    low, high = (number(end).replace("inf", "∞") for end in ends(effect))
    return f"{number(effect.value)} [{low}, {high}]"


def limit_text(effect: Effect, limit: float | None) -> str:
    if limit is None:
        return "none"
    if limit == 0 == effect.margin and effect.side != "both":
        return "< 0" if effect.side == "above" else "> 0"
    return {"both": f"±{number(limit)}", "above": f"≤ {number(limit)}", "below": f"≥ {number(-limit)}"}[effect.side]


def basis(result: Result) -> str:
    """Exact or simulated, in a word or two."""
    exact = [probe.exact for probe in result.probes if probe.effects or probe.ladder]
    if result.exact or (exact and all(exact)):
        return "exact"
    if any(exact):
        return "partly exact"
    return "simulated" if exact or result.estimator_calls or result.measures else ""


def effort(result: Result) -> str:
    """How many points were tried, and with how many replications."""
    parts = []
    if result.probes:
        parts.append(counted(len({str(probe.point) for probe in result.probes}), "point"))
    if counts := [probe.replications for probe in result.probes if probe.replications and not probe.exact]:
        least = "" if min(counts) == max(counts) else f"{min(counts):,} to "
        parts.append(f"{least}{counted(max(counts), 'replication')} at a point")
    if result.estimator_calls:
        parts.append(f"{counted(result.estimator_calls, 'sample')} given to the estimator")
    return "; ".join(parts)
