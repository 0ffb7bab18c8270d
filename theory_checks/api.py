"""The functions that users call, and the hooks through which a test runner takes part in those calls.

The pytest plugin imports this module in every pytest run, so every import that loads numpy or pydantic is lazy.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields
from functools import partial
from inspect import signature
from os import PathLike
from typing import Any, Concatenate, Protocol, Unpack

from theory_checks.errors import build_unknown_name_error
lazy from theory_checks.arguments import DesignSpec, resolve_subject
lazy from theory_checks.audits.spec import AuditSpec
lazy from theory_checks.checks import AuditCheck, Plan
lazy from theory_checks.gate.config import resolve_settings
lazy from theory_checks.gate.gate import Gate
lazy from theory_checks.methods.calls import preserve_global_random_state
lazy from theory_checks.models.model import Model
lazy from theory_checks.report import Report
lazy from theory_checks.running.runner import create_executor, run_plan
lazy from theory_checks.settings import TABLE_SETTINGS, Keywords, Settings
lazy from theory_checks.simulation.workers.executor import Executor, WorkerMismatchError, interrupt_on_sigterm
lazy from theory_checks.studies.detectable_effect import DetectableEffect, search_effect
lazy from theory_checks.studies.sample_size import SampleSize, find_sample_size
lazy from theory_checks.studies.spec import StudySpec
lazy from theory_checks.studies.summary import SummarySpec
lazy from theory_checks.theorems.spec import build_verification_spec

Names = str | Sequence[str] | None
_SAMPLE_SIZE_SETTINGS = {"seed", "allow_failures", "call_timeout", "workers", "scheduler"}


class Spec(Protocol):
    """The arguments of a run, other than its baseline and its settings."""

    def build_plan(self, settings: Settings) -> Plan: ...


class Declaration:
    """A run that has not started. pytest collects one that has a test's name at the top level of a test file."""

    def __init__(self, spec: Spec, baseline: Any, settings: Mapping[str, Any]) -> None:
        self.spec = spec
        self.baseline = baseline
        self.settings = dict(settings)
        self._cached_plan: tuple[Settings, Plan] | None = None
        self.plan()  # Invalid arguments raise here, where the call is written.
        get_host().register_declaration(self)

    def plan(self, **overrides: Any) -> Plan:
        """Return the checks to run. `overrides` take precedence over the declaration's own settings."""
        settings = resolve_settings(**self.settings | overrides)
        if self._cached_plan is None or self._cached_plan[0] != settings:
            self._cached_plan = settings, self.spec.build_plan(settings)
        return self._cached_plan[1]

    def run(self) -> Report:
        """Run the checks."""
        host = get_host()
        plan, gate = host.prepare_run(self)
        plan = gate.prepare_plan(plan)
        document, cells = run_plan(plan, gate)
        document = gate.add_checks_missing_from(plan, document)
        return host.finish_run(Report(document, plan, cells))


class Host:
    """Hooks called when a run is declared, starts and finishes. The pytest plugin installs a subclass for each test."""

    def register_declaration(self, declaration: Declaration) -> None:
        """Called when an audit or a study is declared."""

    def prepare_run(self, declaration: Declaration) -> tuple[Plan, Gate]:
        """Return the plan to run for `declaration`, and the waivers and baseline to apply."""
        return declaration.plan(), Gate.load(declaration.baseline, declaration.settings)

    def finish_run(self, report: Report) -> Report:
        """Called with each report before it is returned to the user."""
        return report


# Not a ContextVar, which the threads that a test starts would not inherit.
_hosts = [Host()]


def get_host() -> Host:
    return _hosts[-1]


@contextmanager
def use_host(host: Host) -> Iterator[None]:
    _hosts.append(host)
    try:
        yield
    finally:
        _hosts.remove(host)


def audit(
    estimator: Any,
    *,
    model: Model,
    target: Any = None,
    n: Any = None,
    claims: Sequence[Any] | None = None,
    returns: str = "estimate",
    reference: Any = None,
    failed: Callable[[Any], Any] | None = None,
    name: str | None = None,
    first_point: str | None = None,
    baseline: Any = None,
    **settings: Unpack[Keywords],
) -> Report:
    """Test claims about an estimator, searching the model's ranges for a counterexample.

    Parameters
    ----------
    estimator
        A function of one sample, a scikit-learn estimator, `tc.r(...)`, or a dict of these by name.
    model
        What draws the data: `tc.iid(...)` or `tc.model(...)`.
    target
        The truth: a moment's or a parameter's name, a constant, a function of the parameters, or `tc.simulated(...)`.
        Leave it out for a test, for parameters that have priors, or if the generator returns a `tc.Sample`.
    n
        The sample sizes: a range `(low, high)`, a list or a number. The default is `(10, 200)`.
    claims
        What must hold, such as `["unbiased", "coverage"]`, or a `tc.expectation`. Without any it is a survey, which
        gates nothing.
    returns
        What bare numbers from the estimator are: "estimate", "estimate-se", "interval", "p-value" or "draws".
    reference
        A second estimator, or a name in the dict, for `agrees` and `no-worse`.
    failed
        Says of the estimator's output whether the fit has failed, as in `lambda fit: not fit.converged`.
    name
        What the report calls the estimator. No value that is bound to it is then published.
    first_point
        A point to try before the search, such as `"n=2,scale=1"`. A report gives it, to repeat a failure.
    baseline
        An earlier report, or the path of one, whose failures are known.
    **settings
        `seed`, `tolerance`, `margin`, `false_alarm`, `level`, `alpha`, `power`, `rtol`, `atol`, `allow_failures`,
        `points`, `max_calls`, `max_observations`, `time_budget`, `call_timeout`, `workers`, `scheduler`, `resume` and
        `profile`.

    Examples
    --------
    >>> import numpy as np, theory_checks as tc
    >>> report = audit(np.var, model=tc.iid("norm", scale=(0.1, 10)), target="var", n=(2, 50), claims=["unbiased"])
    >>> str(report["unbiased"].counterexample)
    'n=2, scale=1'
    """
    spec = AuditSpec(
        estimator=estimator,
        model=model,
        target=target,
        n=n,
        claims=claims,
        returns=returns,
        reference=reference,
        failed=failed,
        name=name,
        first_point=first_point,
    )
    return Declaration(spec, baseline, settings).run()


def study(
    methods: Any,
    *,
    model: Model,
    n: Any = None,
    target: Any = None,
    scenarios: Any = None,
    method_parameters: Mapping[str, Any] | None = None,
    measures: Mapping[str, Callable[..., Any]] | None = None,
    cache: str | PathLike[str] | None = None,
    replications: int = 1000,
    claims: Sequence[Any] | Mapping[Any, Mapping[str, Any] | None] | None = None,
    returns: str = "estimate",
    reference: str | None = None,
    failed: Callable[[Any], Any] | None = None,
    null: float = 0.0,
    name: str | None = None,
    baseline: Any = None,
    **settings: Unpack[Keywords],
) -> Report:
    """Run several methods on the same samples, in every combination of the model's listed values and `n`.

    The report has `replications()`, a row for each fit, and `table()`, the performance measures for a paper.

    Parameters
    ----------
    methods
        A dict of estimators by name.
    model, target, returns, failed, baseline, **settings
        As in `audit`. Each of the model's parameters is a list or one value; a range is refused.
    n
        A list of sample sizes, or one. Leave it out if the scenarios have it.
    scenarios
        A list of dicts or a DataFrame, with `n` and the generator's parameters. A value may have any type. Each row is
        crossed with the values that the model lists.
    method_parameters
        Lists of values by name, such as `{"penalty": [0.1, 1]}`. Each is passed to the methods that take it.
    measures
        Functions by name, each of which gives one number for a fit. They take by name any of `output`, `data`,
        `truth`, `n`, `duration` and the parameters. Their means are reported, and never judged.
    cache
        A directory in which fits are kept, so that a rerun makes only those that are missing or out of date.
    replications
        How many samples to draw in each scenario.
    claims
        What must hold of every method in every scenario. Without any, the methods are only measured. A dict limits
        each claim to some scenarios, as in `{"size": {"effect": 0}, "power": {"effect": [0.5, 1]}}`.
    reference
        The name of the method that the others are compared with. The default is the first.
    null
        Power is the share of intervals that exclude this value.
    name
        The report's title.
    """
    spec = StudySpec(
        methods=methods,
        model=model,
        n=n,
        target=target,
        scenarios=scenarios,
        method_parameters=method_parameters,
        measures=measures,
        cache=cache,
        replications=replications,
        claims=claims,
        returns=returns,
        reference=reference,
        failed=failed,
        null=null,
        name=name,
    )
    return Declaration(spec, baseline, settings).run()


def _copy_signature[**P](
    function: Callable[P, Any],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """Give an `__init__` the parameters of `function`, for editors and type checkers."""
    return lambda method: method


def _pop_spec_arguments(spec_class: type[DesignSpec], keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the fields of `spec_class` from `keywords`, which leaves the settings, and return them."""
    return {field.name: keywords.pop(field.name) for field in fields(spec_class) if field.name in keywords}


class Audit(Declaration):
    """`audit`, declared and not yet run. It takes the same arguments."""

    @_copy_signature(audit)
    def __init__(self, estimator: Any, *, model: Model, baseline: Any = None, **keywords: Any) -> None:
        spec = AuditSpec(estimator=estimator, model=model, **_pop_spec_arguments(AuditSpec, keywords))
        super().__init__(spec, baseline, keywords)


class Study(Declaration):
    """`study`, declared and not yet run. It takes the same arguments."""

    @_copy_signature(study)
    def __init__(self, methods: Any, *, model: Model, baseline: Any = None, **keywords: Any) -> None:
        spec = StudySpec(methods=methods, model=model, **_pop_spec_arguments(StudySpec, keywords))
        super().__init__(spec, baseline, keywords)


def summarize(
    table: Any,
    *,
    estimate: Names = None,
    true: Any = None,
    se: Names = None,
    variance: Names = None,
    df: Any = None,
    lower: Names = None,
    upper: Names = None,
    pvalue: Names = None,
    method: Names = None,
    by: Names = None,
    replication: str | None = None,
    where: Mapping[str, Any] | None = None,
    reference: Any = None,
    claims: Names | Mapping[str, Any] = None,
    null: float | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    baseline: Any = None,
    **settings: Unpack[Keywords],
) -> Report:
    """Measure and judge methods from a table with one row for each replication, whatever program wrote it.

    A study's own `replications()` needs no other argument.

    Parameters
    ----------
    table
        A DataFrame, or the path of a text, Excel, Parquet, Stata or R file.
    estimate, se, lower, upper, pvalue
        The columns of estimates, standard errors, limits and p-values. In a wide table, a list with one for each
        method. P-values alone need no `true`.
    variance
        The column of variances, in place of `se`.
    true, df
        The true value, and the degrees of freedom for t intervals: numbers or columns.
    method, by, replication
        The columns that say which method, scenario and data set a row belongs to.
    where
        Only the rows with these values are read, as in `{"effect": 0, "n": [50, 100]}`.
    reference, claims, null, baseline
        As in `study`.
    sheet, decimal, encoding
        The sheet or R object, the decimal mark and the text encoding, where the file leaves them open.
    **settings
        `tolerance`, `margin`, `false_alarm`, `level`, `alpha`, `power`, `rtol`, `atol`, `allow_failures` and `mcse`.

    Examples
    --------
    >>> import pandas as pd
    >>> report = summarize(pd.DataFrame({"b": [0.9, 1.2, 1.5]}), estimate="b", true=1)
    >>> next(round(x.value, 3) for x in report.results[0].measures if x.name == "bias")
    0.2
    """
    if unknown := settings.keys() - TABLE_SETTINGS:
        supported = TABLE_SETTINGS | signature(summarize).parameters.keys() - {"settings"}
        raise build_unknown_name_error("argument", min(unknown), sorted(supported))
    arguments = {"claims": claims, "reference": reference, "null": null, **settings}
    explicit = {name: value for name, value in arguments.items() if value is not None}
    # A study's own table carries the study's claims and settings.
    options = getattr(table, "attrs", {}).get("theory_checks", {}) | explicit
    if claims is not None:
        options.pop("selections", None)
    table_settings = {name: options.pop(name) for name in TABLE_SETTINGS & options.keys()}
    columns = {"estimate": estimate, "true": true, "se": se, "df": df, "lower": lower, "upper": upper, "pvalue": pvalue}
    spec = SummarySpec(
        table=table,
        columns=columns | {"variance": variance, "method": method, "by": by},
        where=where,
        replication=replication,
        file_options={"sheet": sheet, "decimal": decimal, "encoding": encoding},
        explicit_settings=TABLE_SETTINGS & explicit.keys(),
        **options,
    )
    return Declaration(spec, baseline, table_settings).run()


def sample_size(
    test: Any,
    *,
    model: Model,
    n: tuple[int, int],
    power: float | None = None,
    alpha: float | None = None,
    returns: str = "estimate",
    failed: Callable[[Any], Any] | None = None,
    max_calls: int = 4500,
    **settings: Any,
) -> SampleSize:
    """Find the smallest sample size at which a test reaches a power, with a 95% interval for it.

    The result has `n`, `interval`, `estimator_calls`, `reason` and `curve`. Outside the range, `n` is None.

    Parameters
    ----------
    test, returns, failed
        As the estimator of `audit`. It returns a test's result, or a number with `returns="p-value"`.
    model
        The alternative. Each parameter has one value, or a prior, over which the power is then averaged.
    n
        The range to search, `(low, high)`. The power must rise with n.
    power, alpha
        The power to reach, and the test's level. The defaults are 0.8 and 0.05.
    max_calls
        The calls to make in all. Four times as many halve the interval.
    **settings
        `seed`, `allow_failures`, `call_timeout`, `workers` and `scheduler`.
    """
    spec = AuditSpec(
        estimator=resolve_subject(test), model=model, n=n, claims=["power"], returns=returns, failed=failed
    )
    return _run_power_search(find_sample_size, spec, settings, power=power, alpha=alpha, max_calls=max_calls)


def find_detectable_effect(
    test: Any,
    *,
    model: Model,
    n: int,
    parameter: str,
    power: float | None = None,
    alpha: float | None = None,
    returns: str = "estimate",
    failed: Callable[[Any], Any] | None = None,
    max_calls: int = 4500,
    **settings: Any,
) -> DetectableEffect:
    """Find the value of a parameter at which a test reaches a power, with a 95% interval for it.

    The result has `effect`, `interval`, `estimator_calls`, `reason` and `curve`. Outside the range, `effect` is None.

    Parameters
    ----------
    test, power, alpha, returns, failed, max_calls, **settings
        As in `sample_size`.
    model
        It gives `parameter` the range to search. Each other parameter has one value, or a prior.
    n
        The sample size.
    parameter
        The name of the effect. The power must rise from one end of its range to the other, in either direction.
    """
    spec = AuditSpec(
        estimator=resolve_subject(test), model=model, n=n, claims=["power"], returns=returns, failed=failed
    )
    search = partial(search_effect, parameter)
    return _run_power_search(search, spec, settings, power=power, alpha=alpha, max_calls=max_calls)


def _run_power_search[T](
    search: Callable[[AuditCheck, Settings, Executor], T], spec: AuditSpec, settings: dict[str, Any], **arguments: Any
) -> T:
    if unknown := settings.keys() - _SAMPLE_SIZE_SETTINGS:
        raise build_unknown_name_error("setting", min(unknown), sorted(_SAMPLE_SIZE_SETTINGS))
    plan = spec.build_plan(resolve_settings(**arguments, **settings))
    with interrupt_on_sigterm(), preserve_global_random_state(), closing(create_executor(plan.settings)) as executor:
        while True:
            try:
                return search(plan.checks[0], plan.settings, executor)
            except WorkerMismatchError as mismatch:
                executor.recover(mismatch)


def verify(
    *,
    model: Model | None = None,
    mle: Any = None,
    n: Any = None,
    returns: str = "estimate",
    failed: Callable[[Any], Any] | None = None,
    use: Mapping[str, Callable[..., Any] | str] | None = None,
    k: str | None = None,
    baseline: Any = None,
    **settings: Unpack[Keywords],
) -> Report:
    """Check the theorems of point estimation on your model or, without one, on the bundled families.

    Parameters
    ----------
    model
        `tc.model(...)` with a log-likelihood, or `tc.iid(...)`. Each theorem runs if the model has its pieces.
    mle
        The model's maximum likelihood estimator, in any form that `audit` takes. It returns every unknown parameter.
    n, returns, failed
        As in `audit`. The default `n` is `(20, 200)`.
    use
        Your functions, by the names that `theory-checks list` shows. Only the checks that call them run.
    k
        Only the checks whose id contains this text. `and`, `or` and `not` combine several.
    baseline, **settings
        As in `audit`.

    Examples
    --------
    >>> verify(k="mean-unbiased[normal]").ok
    True
    """
    spec = build_verification_spec(model=model, mle=mle, n=n, returns=returns, failed=failed, use=use, selection=k)
    return Declaration(spec, baseline, settings).run()
