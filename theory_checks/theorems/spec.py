"""The arguments of `verify`, and the checks of the bundled theorems."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import theory_estimators
from theory_checks.arguments import get_import_path, resolve_first_points, resolve_object
from theory_checks.checks import AuditCheck, AuditPlan
from theory_checks.errors import UsageError
from theory_checks.methods.estimator import Estimator
from theory_checks.models.axis import build_size_axis
from theory_checks.recipe import StoredVerification
from theory_checks.settings import Settings
from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.catalogue import CHAPTER_NAMES, THEOREMS
from theory_checks.theorems.families import FAMILIES
from theory_checks.theorems.figures import textbook_figures
from theory_checks.theorems.model_spec import ModelVerificationSpec
from theory_checks.theorems.terms import Terms, replacements

_EFFORT = 16
"""A multiplier of the default budget, since a variance on very skewed data takes millions of replications."""
_TITLE = "The theorems of point estimation"


@dataclass(frozen=True, eq=False)
class VerificationSpec:
    use: Mapping[str, Callable[..., Any] | str] | None = None
    """Replacements for bundled estimators, as functions or import paths."""
    selection: str | None = None
    families: Sequence[Bundled] = tuple(FAMILIES)
    first_point: Sequence[str] = ()

    def build_plan(self, settings: Settings) -> AuditPlan:
        functions = {name: resolve_object(value) for name, value in (self.use or {}).items()}
        plan = AuditPlan(
            kind="verify",
            title=_TITLE,
            checks=list(_build_checks(self.families, replacements(functions, list(self.families)))),
            settings=settings,
            stored_spec=self._store(),
            estimators={"theory_estimators": theory_estimators, **functions},
            figures=textbook_figures,
        )
        if self.selection:
            plan = plan.select_matching(self.selection)
        if functions:
            plan = self._select_replaced_checks(plan, list(functions))
        return resolve_first_points(plan, self.first_point)

    def _select_replaced_checks(self, plan: AuditPlan, names: list[str]) -> AuditPlan:
        """Keep the checks that call a replacement, so that it is not credited with a pass of bundled code."""
        plan = plan.select_checks([check for check in plan.checks if not check.is_builtin])
        used = {name for check in plan.checks if isinstance(check, TheoremCheck) for name in check.replaced_names}
        called = [name for name in names if name in used]
        if not called:
            raise UsageError(f"No check that matches {self.selection!r} calls your {' or '.join(names)}.")
        return replace(plan, title=f"{_TITLE}, with your {', '.join(called)}")

    def _store(self) -> StoredVerification | None:
        paths = {}
        for name, function in (self.use or {}).items():
            if (path := get_import_path(function)) is None:
                return None
            paths[name] = path
        return StoredVerification(use=paths)


def build_verification_spec(
    *, use: Any = None, selection: str | None = None, first_point: Sequence[str] = (), **arguments: Any
) -> VerificationSpec | ModelVerificationSpec:
    """Return the spec for the user's model if `arguments` has one, and otherwise for the bundled families."""
    if arguments.get("model") is None:
        if names := [name for name in ("mle", "n", "failed") if arguments.get(name) is not None]:
            raise UsageError(f"{names[0]} applies only to your own model. Pass model too.")
        return VerificationSpec(use, selection, first_point=first_point)
    if use:
        raise UsageError("use replaces a bundled estimator, so it cannot be passed with model. Pass yours as mle.")
    return ModelVerificationSpec(selection=selection, first_point=first_point, **arguments)


@dataclass(frozen=True, eq=False, kw_only=True)
class TheoremCheck(AuditCheck):
    replaced_names: tuple[str, ...] = ()
    """The keys of `use` that the check calls."""


def _build_checks(families: Sequence[Bundled], replaced: dict[str, Estimator]) -> Iterator[TheoremCheck]:
    @cache
    def narrow_family(family: Bundled, **ranges: Any) -> Bundled:
        return family.narrowed(**ranges)

    scanned: set[tuple[str, str]] = set()
    for theorem in THEOREMS:
        sizes = build_size_axis(theorem.n)
        for family in families:
            if theorem.unmet(family):
                continue
            terms = Terms(narrow_family(family, **theorem.ranges), replaced)
            claim = theorem.claim(terms)
            replaced_names = tuple(name for name in terms.used if name in replaced)
            # A gross defect shows in any theorem, so each replacement is scanned once in each family.
            unscanned = set()
            if not claim.rule.is_asymptotic:
                unscanned = {(name, family.name) for name in replaced_names} - scanned
            scanned |= unscanned
            if theorem.id.startswith("statsmodels-"):
                group = "statsmodels"  # One group, so that only one worker imports statsmodels.
                truth = "statsmodels"
            else:
                group = f"{family.name}-{'large' if claim.rule.is_asymptotic else 'small'}"
                truth = "closed forms, with moments and densities from scipy.stats"
            yield TheoremCheck(
                name=theorem.id,
                subject=family.name,
                claim=claim,
                model=terms.model,
                sizes=sizes,
                statement=theorem.statement,
                formula=theorem.formula,
                estimator=terms.describe_used() or f"the {family.name} family",
                target=getattr(getattr(claim, "target", None), "label", ""),
                truth=truth,
                smallest_n=theorem.smallest_n,
                chapter=CHAPTER_NAMES.get(theorem.id, ""),
                is_builtin=not terms.is_replaced,
                is_scanned=bool(unscanned),
                effort=_EFFORT,
                group=f"{group}-yours" if terms.is_replaced else group,
                replaced_names=replaced_names,
            )
