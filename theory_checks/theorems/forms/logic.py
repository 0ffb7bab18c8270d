"""Claims made of other claims."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, replace

from theory_checks.claims.claim import (
    Claim,
    CompoundClaim,
    ConvergenceRule,
    Part,
    Rule,
    ScenarioContext,
)
from theory_checks.inference.effects import Outcome, ScenarioResult, get_worst_effect


@dataclass(frozen=True, eq=False)
class AllOf(CompoundClaim):
    parts: Mapping[str, Claim]
    """By a label that can follow the word "for"."""

    @property
    def rule(self) -> Rule:  # type: ignore[override]
        return max((part.rule for part in self.parts.values()), key=lambda rule: rule.is_asymptotic)

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        results = []
        for label, part in self.parts.items():
            results.append(_add_label((yield Part(part, context.scenario.n)), label))
            if results[-1].outcome in (Outcome.SUSPECT, Outcome.ERROR):
                return results[-1]
        effects = [effect for result in results for effect in result.effects]
        closest = get_worst_effect(effects) if effects else None
        deciding = max(results, key=lambda result: (result.outcome.severity, closest in result.effects))
        return replace(
            deciding,
            scenario=context.scenario if deciding.outcome == Outcome.HOLDS else deciding.scenario,
            replications=max(result.replications for result in results),
            effects=effects,
            measures=[measure for result in results for measure in result.measures],
            ladder=[rung for result in results for rung in result.ladder],
            exact=all(result.exact for result in results),
        )


def _add_label(result: ScenarioResult, label: str) -> ScenarioResult:
    def qualify_name(component: str | None) -> str:
        return f"{label} ({component})" if component else label

    rungs = [(x, x.effect.model_copy(update={"component": qualify_name(x.effect.component)})) for x in result.ladder]
    return replace(
        result,
        note=f"for {label}, {result.note}",
        effects=[replace(x, component=qualify_name(x.component)) for x in result.effects],
        measures=[x.model_copy(update={"component": qualify_name(x.component)}) for x in result.measures],
        ladder=[rung.model_copy(update={"effect": effect}) for rung, effect in rungs],
    )


@dataclass(frozen=True, eq=False)
class AtSize(CompoundClaim):
    """The claim at the point's parameters, but at another n."""

    claim: Claim
    size: Callable[[int], int]

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        n = self.size(context.scenario.n)
        result = yield Part(self.claim, n)
        return replace(result, scenario=context.scenario, note=f"with n={n}, {result.note}")


@dataclass(frozen=True, eq=False)
class Not(CompoundClaim):
    """Holds where the claim is refuted, and is refuted where the claim is shown to hold."""

    claim: Claim
    rule = ConvergenceRule()

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        result = yield Part(self.claim, context.scenario.n)
        if result.outcome == Outcome.HOLDS:
            note = f"{result.note}, but theory says that it should not be"
            return replace(result, outcome=Outcome.SUSPECT, note=note, effects=())
        outcome = Outcome.HOLDS if result.outcome == Outcome.SUSPECT else result.outcome
        return replace(result, outcome=outcome, effects=())
