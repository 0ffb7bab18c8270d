"""From the results in a check's scenarios to its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import log

from theory_checks.inference.effects import Outcome, ScenarioResult, get_worst_effect
from theory_checks.replications import Scenario
from theory_reports.document import Probe, Result, Verdict

_EXPECTED_OCCURRENCES = log(1000)
"""An outcome that is expected this often is met with probability 0.999."""
_MIN_REGION_POINTS = 5
_MIN_PARITY_POINTS = 6
"""So many sample sizes share their parity by chance once in 32 runs."""


@dataclass
class SearchState:
    """All that a check has found so far."""

    planned_count: int
    searched: list[ScenarioResult] = field(default_factory=list)
    confirmations: dict[int, ScenarioResult] = field(default_factory=dict)
    """By the index of the suspect in `searched`."""
    counterexample: ScenarioResult | None = None
    worst: ScenarioResult | None = None
    """Another confirmed counterexample, where the effect is much larger."""
    partial_result: ScenarioResult | None = None
    """The scenario that was under way when the run stopped, judged on the fits that it had."""

    @property
    def conclusions(self) -> list[ScenarioResult]:
        """Each scenario's result, with a suspect replaced by what its confirmation showed."""
        return [self.confirmations.get(index, result) for index, result in enumerate(self.searched)]

    @property
    def has_failed(self) -> bool:
        """The verdict is already a failure or an error."""
        return bool(self.counterexample) or self.has_outcome(Outcome.ERROR)

    def has_outcome(self, outcome: Outcome) -> bool:
        return bool(self.select(outcome))

    def select(self, outcome: Outcome) -> list[ScenarioResult]:
        return [result for result in self.conclusions if result.outcome == outcome]


@dataclass(frozen=True)
class Confirmed:
    """The evidence of an audit: points that were searched, and suspects that were confirmed at `level`."""

    level: float
    preposition = "at"
    noun = "points"


@dataclass(frozen=True)
class FixedTable:
    """The evidence of a study or an imported table: one look in each scenario, whose suspects are refutations."""

    noun: str = "scenarios"
    preposition = "in"


type Design = Confirmed | FixedTable


def assign_verdict(result: Result, state: SearchState, design: Design) -> Result:
    """Return `result` with the verdict and the evidence. Its `reason` says why the check stopped early, if it did."""
    conclusions = state.conclusions
    counterexample = state.counterexample
    verdict, deciding, reason = _decide_verdict(state, design, result.claim, result.reason)
    candidates = filter(None, [*conclusions, counterexample, state.worst, state.partial_result])
    measured = sorted({x.scenario: x for x in candidates if x.measures}.values(), key=lambda x: x is not deciding)
    is_exact = counterexample.exact if counterexample else bool(conclusions) and all(x.exact for x in conclusions)
    update = {
        "verdict": verdict,
        "reason": reason,
        "exact": is_exact,
        "near_threshold": _is_near_threshold(state, verdict),
        "counterexample": counterexample and counterexample.scenario.record(),
        "deciding_point": deciding and deciding.scenario.record(),
        "worst": state.worst and state.worst.scenario.record(),
        "sample": deciding and deciding.sample,
        "measures": result.measures or [measure for each in measured for measure in each.measures],
        "survivors_only": result.survivors_only or any(x.failure and x.effects for x in conclusions),
        "probes": list(_build_probes(state, design)),
    }
    return result.model_copy(update=update)


def describe_rarest_outcome(replication_count: int) -> str:
    """Describe the outcomes that so many replications may miss."""
    rarity = int(float(f"{replication_count / _EXPECTED_OCCURRENCES:.2g}"))
    if rarity < 2:
        return f"samples other than the {replication_count} tried at each point"
    return f"outcomes rarer than about 1 in {rarity:,}"


def _decide_verdict(
    state: SearchState, design: Design, claim: str, stop_reason: str
) -> tuple[Verdict, ScenarioResult | None, str]:
    """Return the verdict, the result that decides it, and the reason."""
    is_table = isinstance(design, FixedTable)
    held = state.select(Outcome.HOLDS)
    held_count = f"{design.preposition} {len(held):,} of {state.planned_count:,} {design.noun}"
    summary = f" It was shown to hold {held_count}." if state.planned_count > 1 else ""

    if state.counterexample:
        return Verdict.FAIL, state.counterexample, _describe_refutation(state.counterexample, state, design)

    if errors := state.select(Outcome.ERROR):
        # An audit's first point is its simplest. A table's worst scenario shows what allow_failures would have to be.
        error = max(errors, key=lambda x: x.failure.share if x.failure else 0) if is_table else errors[0]
        return Verdict.ERROR, error, _describe_result(error)

    if undecided := state.select(Outcome.UNDECIDED):
        deciding = max(undecided, key=lambda x: (0 if is_table else x.replications, x.margin_ratio))
        advice = _suggest_margin(undecided, claim) if is_table and not stop_reason else ""
        return Verdict.INCONCLUSIVE, deciding, _describe_result(deciding) + summary + advice

    if inapplicable := state.select(Outcome.NOT_APPLICABLE):
        first = inapplicable[0]
        if all(result.note == first.note for result in state.conclusions):
            return Verdict.NOT_APPLICABLE, first, f"It does not apply: {first.note}."
        return Verdict.NOT_APPLICABLE, first, _describe_result(first) + summary

    if len(state.searched) < state.planned_count or (stop_reason and is_table):
        reason = f"{stop_reason} It had held {held_count}."
        if partial := state.partial_result:
            label = "An unconfirmed suspect" if partial.outcome == Outcome.SUSPECT else "So far"
            reason += f" {label}, on {partial.replications:,} replications: {_describe_result(partial)}"
        return Verdict.INCONCLUSIVE, partial, reason

    closest = max(held, key=lambda result: result.margin_ratio)
    reason = _describe_result(closest)
    if state.planned_count > 1:
        scope = f"{design.preposition} all {state.planned_count:,} {design.noun}"
        reason = f"It holds {scope} tried. The closest call: {reason}"
    caveat = next((f"{effect.caveat} " for result in held for effect in result.effects if effect.caveat), "")
    return Verdict.PASS, closest, caveat + reason


def _describe_refutation(refutation: ScenarioResult, state: SearchState, design: Design) -> str:
    sentences = [_describe_result(refutation)]
    if refutation.exact:
        sentences.append("This is exact.")
    elif isinstance(design, Confirmed) and not refutation.proof:
        sentences.append(f"Confirmed on {refutation.replications:,} fresh samples, at level {design.level:g}.")
    elif isinstance(design, FixedTable) and state.planned_count > 1:
        failed = f"It fails in {len(state.select(Outcome.SUSPECT)):,} of {state.planned_count:,} {design.noun}"
        sentences.append(f"{failed}, and is shown to hold in {len(state.select(Outcome.HOLDS)):,}.")
    if state.worst:
        sentences.append(f"It is worse at {state.worst.scenario}: {state.worst.note}.")
    return " ".join(sentences)


def _suggest_margin(undecided: list[ScenarioResult], claim: str) -> str:
    margins = [x.passing_margin for result in undecided for x in result.effects if x.outcome != Outcome.HOLDS]
    if not (margins and all(margins) and all(result.effects for result in undecided)):
        return ""
    return f" With margin={ {claim: max(filter(None, margins))} } it would pass."


def _describe_result(result: ScenarioResult) -> str:
    note = result.note.rstrip(".")
    return f"At {result.scenario}, {note}." if str(result.scenario) else f"{note[0].upper()}{note[1:]}."


def _is_near_threshold(state: SearchState, verdict: Verdict) -> bool:
    if verdict not in (Verdict.PASS, Verdict.FAIL):
        return False
    deciding = [state.worst or state.counterexample] if state.counterexample else state.conclusions
    effects = [get_worst_effect(result.effects) for result in deciding if result.effects and not result.ladder]
    if verdict == Verdict.PASS:
        effects += [effect for result in state.searched if not result.ladder for effect in result.effects]
    return any(effect.near_threshold for effect in effects)


def _build_probes(state: SearchState, design: Design) -> Iterator[Probe]:
    """Yield a record of each result. A table has no confirmation, so its suspects count as confirmed."""
    unconfirmed = [*state.searched, state.partial_result]
    unconfirmed_ids = set(map(id, unconfirmed))
    results = [*state.searched, *state.confirmations.values(), state.worst, state.counterexample, state.partial_result]
    for result in {id(result): result for result in results if result}.values():
        is_suspect = result.outcome == Outcome.SUSPECT
        if isinstance(design, FixedTable):
            is_confirmed = is_suspect
        else:
            is_confirmed = id(result) not in unconfirmed_ids and not result.proof
        is_refuted = is_suspect and (is_confirmed or result.proof)
        yield result.to_probe("confirm" if is_confirmed else "search", is_refuted)


def describe_region(region: dict[str, tuple[float, float]], ranges: dict[str, tuple[float, float]]) -> str:
    """Describe the part of the ranges that a region takes, as in "for n ≤ 23"."""
    conditions = []
    for name, (low, high) in region.items():
        match low > ranges[name][0], high < ranges[name][1]:
            case True, True:
                conditions.append(f"{name} = {low:g}" if low == high else f"{low:g} ≤ {name} ≤ {high:g}")
            case True, False:
                conditions.append(f"{name} ≥ {low:g}")
            case False, True:
                conditions.append(f"{name} ≤ {high:g}")
    return f"for {' and '.join(conditions)}" if conditions else "across the ranges"


def count_suspects(results: Sequence[ScenarioResult]) -> list[str]:
    """Return a hint on how many of the points were suspect, and which."""
    results = list({result.scenario: result for result in results}.values())  # A confirmation comes last.
    if len(results) < _MIN_REGION_POINTS:
        return []
    suspects = [result.scenario for result in results if result.outcome == Outcome.SUSPECT]
    others = [result.scenario for result in results if result.outcome != Outcome.SUSPECT]
    if not others:
        return [f"The effect exceeded the tolerance at all {len(results)} points tried."]
    hint = f"Of the {len(results)} points tried, the effect exceeded the tolerance at {len(suspects)}"
    hint += f"{_describe_boundary(others, suspects)}."
    if undecided_count := sum(result.outcome not in (Outcome.SUSPECT, Outcome.HOLDS) for result in results):
        hint += f" It may do so at {undecided_count} more, which got only a brief look."
    return [hint]


def _describe_boundary(others: list[Scenario], suspects: list[Scenario]) -> str:
    """Name the one coordinate that separates the suspect points from the others, if there is one."""
    for name in ["n", *others[0].theta]:
        other_values = [x.n if name == "n" else x.theta[name] for x in others]
        suspect_values = [x.n if name == "n" else x.theta[name] for x in suspects]
        if not all(isinstance(value, str | int | float) for value in (*suspect_values, *other_values)):
            continue  # Values such as arrays have no order.
        if any(isinstance(value, str | bool) for value in (*suspect_values, *other_values)):
            if len(set(suspect_values)) == 1 and suspect_values[0] not in other_values:
                return f": those with {name}={suspect_values[0]}"
        elif max(suspect_values) < min(other_values):
            return f": those with {name} ≤ {max(suspect_values):g}"
        elif min(suspect_values) > max(other_values):
            return f": those with {name} ≥ {min(suspect_values):g}"
    parities = {scenario.n % 2 for scenario in suspects}
    if len(parities) == 1 and len({scenario.n for scenario in suspects}) >= _MIN_PARITY_POINTS:
        return f", all with {'odd' if parities.pop() else 'even'} n"
    return ""
