"""Resolve and validate the arguments that audits and studies share: estimators, claims, the model and the target.

An *import path* is `module:name`, `path/to/file.py:name` or `path/to/file.R:name`.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
from scipy import stats

from theory_checks.arrays import to_list
from theory_checks.checks import AuditPlan
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.expectation import Expectation
from theory_checks.claims.registry import CLAIMS
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.introspection import describe_exception, get_function_name, get_signature
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.outputs import RETURNS
from theory_checks.methods.posterior import Posterior
from theory_checks.methods.r.function import r
from theory_checks.models.axis import Axis
from theory_checks.models.generated import Generated
from theory_checks.models.iid import Iid
from theory_checks.models.model import Model
from theory_checks.models.target import GIVE_TARGET, NO_TARGET, Target, resolve_sample_target, resolve_target
from theory_checks.recipe import Range, StoredDesign, StoredFamily, Values, make_relative_path
from theory_checks.settings import Settings
from theory_reports.document import Point

_UNBOUND: Any = None
"""The estimator and the target of a claim before `about` binds them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DesignSpec:
    """The arguments that `AuditSpec` and `StudySpec` share. `tc.audit` documents them."""

    model: Model
    target: Any = None
    n: Any = None
    claims: Sequence[Any] | Mapping[Any, Any] | None = None
    returns: str = "estimate"
    failed: Callable[[Any], Any] | None = None
    name: str | None = None
    model_path: str | None = None
    """The import path of `model`, if it was imported by one."""
    target_path: str | None = None
    """The import path of `target`, if it was imported by one."""

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise UsageError("model must come from tc.iid(distribution, ...) or tc.model(generate, ...).")
        if self.returns not in RETURNS:
            raise build_unknown_name_error("kind of return value", self.returns, RETURNS)
        if self.failed is not None and not callable(self.failed):
            raise UsageError(
                "failed must be a function of the estimator's output, as in lambda fit: not fit.converged."
            )
        _require_generator_arguments(self.get_model())

    def get_model(self) -> Model:
        """Return the model with all its parameters. A study's scenarios can add some."""
        return self.model

    def resolve_target(self, sizes: Axis, claims: Sequence[EstimatorClaim]) -> Target:
        """Return the target, or NO_TARGET if `claims` need none."""
        returns_draws = self.returns == "draws"
        if not returns_draws and any("truth_rank" in claim.columns for claim in claims):
            raise UsageError("The claim calibrated is about posterior draws. Set returns='draws'.")
        if self.target is not None:
            return resolve_target(self.target, self.get_model())
        is_required = any(claim.requires_target for claim in claims)
        compares_draws = returns_draws and any(claim.compares_parts for claim in claims)
        if not is_required and not compares_draws and (claims or self.returns == "p-value"):
            return NO_TARGET
        if sample_target := resolve_sample_target(self.get_model(), int(sizes.low)):
            return sample_target
        if returns_draws:
            raise UsageError(
                "Give each parameter its prior, as in mu=stats.norm(0, 1); or give target, the true value."
            )
        if is_required:
            raise UsageError(f"{GIVE_TARGET} A test needs neither, for a claim such as size.")
        return NO_TARGET  # A study without claims, whose methods must then return p-values.

    def build_estimator(self, function: Any, target: Target, settings: Settings, **options: Any) -> Estimator:
        estimator_class = Posterior if self.returns == "draws" else Estimator
        return estimator_class(function, target, self.returns, settings.level, **options)

    def store_design(self, sizes: Axis | None) -> StoredDesign | None:
        """Return these arguments as data, or None if one of them is an object without an import path."""
        claims = to_list(self.claims)
        if self.failed or not all(isinstance(claim, str) for claim in claims):
            return None
        model = make_portable_path(self.model_path) if self.model_path else _store_family(self.model)
        target = make_portable_path(self.target_path) if self.target_path else self.target
        if model is None or type(target) not in (type(None), str, int, float):
            return None
        expectations = [make_portable_path(claim) for claim in claims if ":" in claim]
        return StoredDesign(
            model=model,
            target=target,
            n=[] if sizes is None else _store_values(sizes),
            returns=self.returns,
            expectations=expectations,
        )


def _require_generator_arguments(model: Model) -> None:
    if not isinstance(model, Generated):
        return
    names = [*model.axes, *model.priors]
    signature = get_signature(model.generate)
    try:
        signature.bind("rng", "n", **dict.fromkeys(names))
    except TypeError as error:
        call = ", ".join(["rng", "n", *(f"{name}=..." for name in names)])
        raise UsageError(
            f"{model.name}{signature} cannot be called with ({call}): {error}. Give each parameter in tc.model, or in "
            "a study's scenarios."
        ) from None


def _store_family(model: Model) -> StoredFamily | None:
    if not isinstance(model, Iid) or getattr(stats, model.name, None) is not model.distribution.scipy:
        return None
    continuous = [name for name in model.axes if not model.distribution.parameters[name].integer]
    return StoredFamily(
        name=model.name,
        parameters={name: _store_values(axis) for name, axis in model.axes.items()},
        known=[name for name in continuous if name not in model.unknown],
    )


def _store_values(axis: Axis) -> Values:
    return Range(low=axis.low, high=axis.high) if axis.is_range else list(axis.values)


@dataclass(frozen=True, eq=False)
class Subject:
    """An estimator as the user gave it, with the import path and the keywords that would rebuild it."""

    function: Any
    import_path: str | None
    keywords: Mapping[str, Any] = field(default_factory=dict)


def resolve_subject(estimator: Any, keywords: Mapping[str, Any] = frozendict()) -> Subject:
    """`estimator` is a function, a scikit-learn estimator, an import path or a Subject."""
    if isinstance(estimator, Subject):
        return estimator
    if type(estimator) is partial and not estimator.args:
        return resolve_subject(estimator.func, {**estimator.keywords, **keywords})
    function = resolve_object(estimator)
    is_sklearn_estimator = hasattr(function, "fit") and hasattr(function, "get_params")
    if not callable(function) and not is_sklearn_estimator:
        raise UsageError(f"The estimator must be a function or a scikit-learn estimator, not {function!r}.")
    if keywords:
        function = _bind_keywords(function, keywords)
    return Subject(function, get_import_path(estimator), keywords)


def _bind_keywords(function: Any, keywords: Mapping[str, Any]) -> Any:
    try:
        with suppress(ValueError):  # Some compiled functions have no signature.
            get_signature(function).bind_partial(**keywords)
    except TypeError as error:
        raise UsageError(f"{get_function_name(function)} {error}.") from None
    if isinstance(function, type) and hasattr(function, "get_params"):
        return function(**keywords)
    return partial(function, **keywords)


def resolve_subjects(estimators: Any) -> dict[str, Subject]:
    """Resolve one estimator, a list or a dict. Outside a dict, an estimator's key is its function's name."""
    if isinstance(estimators, Mapping):
        pairs = list(estimators.items())
    elif isinstance(estimators, list | tuple):
        pairs = [(None, estimator) for estimator in estimators]
    else:
        pairs = [(None, estimators)]
    subjects: dict[str, Subject] = {}
    for key, estimator in pairs:
        subject = resolve_subject(estimator)
        name = get_function_name(subject.function) if key is None else str(key)
        if not name.strip() or subjects.setdefault(name, subject) is not subject:
            raise UsageError(f"Each estimator needs a name of its own, and {name!r} is not. Give a dict by name.")
    if not subjects:
        raise UsageError("There is no estimator. Give at least one.")
    return subjects


def resolve_claims(claims: Any, settings: Settings) -> list[EstimatorClaim]:
    """Resolve names, expectations and import paths of expectations. `settings` may name only claims that exist."""
    available = {name: claim_class(_UNBOUND, _UNBOUND) for name, claim_class in CLAIMS.items()}
    names = []
    for claim in to_list(claims):
        if isinstance(claim, str) and ":" in claim:
            claim = import_object(claim)
        if not isinstance(claim, Expectation):
            names.append(str(claim))
        elif available.setdefault(claim.name, claim) is claim:
            names.append(claim.name)
        else:
            raise UsageError(f"Two expectations are called {claim.name}. Give each a name of its own.")
    for name in [*names, *settings.named_claims]:
        if name not in available:
            raise build_unknown_name_error("claim", name, available)
    return [available[name] for name in dict.fromkeys(names)]


def get_claim_name(claim: Any) -> str:
    """Return the name of one item of `claims`: a name, an expectation or the import path of one."""
    if isinstance(claim, str) and ":" in claim:
        claim = import_object(claim)
    return claim.name if isinstance(claim, Expectation) else str(claim)


def resolve_first_points(plan: AuditPlan, first_point: str | Sequence[str] | None) -> AuditPlan:
    """Return the plan with points such as `n=2,scale=1` to evaluate before the search."""
    if not first_point:
        return plan
    axes = [item for check in plan.checks for item in check.model.axes.items()]
    text_values = {(name, value) for name, axis in axes for value in axis.values if isinstance(value, str)}
    points = [_parse_point(text, text_values) for text in to_list(first_point)]
    for point in points:
        matches = [(check, scenario) for check in plan.checks if (scenario := check.resolve_scenario(point))]
        if not matches:
            raise UsageError(f"No model in this run has just the parameters of the point {point}.")
        if not any(check.contains(scenario) for check, scenario in matches):
            raise UsageError(f"The point {point} is outside the ranges of this run.")
    return replace(plan, checks=[check.add_first_points(points) for check in plan.checks])


def _parse_point(text: str, text_values: Container[tuple[str, str]]) -> Point:
    """`text_values` holds the (name, value) pairs that are strings in the model, even if they look like numbers."""
    size_item, *items = text.split(",")  # The sample size comes first, since a parameter may be called n too.
    parameters: dict[str, bool | float | str] = {}
    for item in items:
        name, _, value = map(str.strip, item.partition("="))
        parameters[name] = value
        if (name, value) not in text_values:
            with suppress(ValueError):
                parameters[name] = float(value)
    name, _, size = size_item.partition("=")
    if name.strip() == "n":
        with suppress(ValueError):
            return Point(n=int(size), parameters=parameters)
    raise UsageError(f"Cannot read the point {text!r}. Write it as n=2,loc=0,scale=1.")


def resolve_object(value: Any) -> Any:
    """Import `value` if it is an import path, and otherwise return it."""
    return import_object(value) if isinstance(value, str) else value


def import_object(import_path: str) -> Any:
    """Import an object. A module is searched for in the current directory too."""
    source, _, name = import_path.rpartition(":")
    if not source or not name:
        raise UsageError(
            f"{import_path!r} does not name a function. Write module:function, or path/to/file.py:function."
        )
    if source.endswith(".R") or (source.endswith(".r") and Path(source).is_file()):  # package.r may be Python's.
        return r(source, name)
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot import {source}: {describe_exception(error)}.") from error
    return reduce(_get_attribute, name.split("."), module)


def make_portable_path(import_path: str) -> str:
    """Remove any absolute directory from an import path."""
    source, _, name = import_path.rpartition(":")
    if not Path(source).is_absolute():
        return import_path
    return f"{make_relative_path(Path(source), Path.cwd())}:{name}"


def get_import_path(function: Any) -> str | None:
    """Return the path that imports `function`, or what that string names, in a new process. None if there is none."""
    if isinstance(function, str):
        return make_portable_path(function)
    owner = getattr(function, "__self__", None)
    if type(owner).__module__.startswith("scipy.stats"):
        module = "scipy.stats"
        name = f"{getattr(owner, 'name', '')}.{function.__name__}"
    else:
        module = getattr(function, "__module__", "__main__")
        name = getattr(function, "__qualname__", "")
    imported = reduce(lambda parent, part: getattr(parent, part, None), name.split("."), sys.modules.get(module))
    is_same = imported is function or (owner is not None and imported == function)
    return f"{module}:{name}" if is_same and module != "__main__" else None


def _import_module(name: str) -> ModuleType:
    _prepend_search_path(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    _prepend_search_path(path.resolve().parent)
    name = f"audited_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # A worker could not import it under this name.
    return module


def _prepend_search_path(directory: Path) -> None:
    if str(directory) not in sys.path:
        sys.path.insert(0, str(directory))
    importlib.invalidate_caches()


def _get_attribute(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        raise build_unknown_name_error("function", name, [x for x in dir(owner) if not x.startswith("_")])
    return getattr(owner, name)
