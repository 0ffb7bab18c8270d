"""theory-checks replay. No other command imports the code that a results file names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from theory_checks.errors import UsageError
lazy from theory_checks.api import Spec
lazy from theory_checks.arguments import import_object, resolve_subject
lazy from theory_checks.audits.spec import AuditSpec
lazy from theory_checks.checks import RESULT_SETTINGS, Plan
lazy from theory_checks.gate import debugging
lazy from theory_checks.gate.config import IGNORED, resolve_settings
lazy from theory_checks.models.iid import iid
lazy from theory_checks.pytest_plugin.replay import load_plan_from_pytest
lazy from theory_checks.recipe import Range, StoredAudit, StoredDesign, StoredStudy, Values, get_origin, load_spec
lazy from theory_checks.report import load
lazy from theory_checks.running.runner import run_plan
lazy from theory_checks.studies.spec import StudySpec
lazy from theory_checks.theorems.model_spec import ModelVerificationSpec
lazy from theory_checks.theorems.spec import VerificationSpec
lazy from theory_reports.document import Document, Result
lazy from theory_reports.formatting import plain
lazy from theory_reports.status import result_status
lazy from theory_reports.terminal import explain

_COMPARED_FIELDS = {"verdict", "counterexample", "sample", "estimator_calls", "measures", "probes"}
_IGNORED_FIELDS = {"probes": {"__all__": {"note", "failure_cause", "failure_kind"}}}
"""Descriptions of failures are not compared, since a saved file has no exception messages."""


@click.command()
@click.argument("results", type=click.Path(path_type=Path), metavar="RESULTS.json")
@click.argument("name", metavar="ID")
@click.option("--pdb", "debug", is_flag=True, help="Open a debugger on the failing sample, in place of the run.")
@click.option(
    "--save-sample",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Save the failing sample as .npy, .npz or .csv.",
)
@click.option("--workers", type=int, help="Worker processes; 0 runs in this one.")
def replay(results: Path, name: str, debug: bool, save_sample: Path | None, workers: int | None) -> None:
    """Repeat one result, and say whether it matches.

    This imports and runs the code that the file names, so use it only on a file that you trust.
    """
    report = load(results)
    try:
        recorded = report[name]
    except KeyError as error:
        raise UsageError(error.args[0]) from None
    plan = _rebuild_plan(report.document, recorded, workers)
    if save_sample:
        click.echo(f"Saved {debugging.save_sample(plan, recorded, save_sample)} as {save_sample.name}")
    if debug:
        return debugging.debug_sample(plan, recorded)
    document = run_plan(plan).document
    [repeated] = document.results
    click.echo(explain(repeated.model_copy(update=recorded.model_dump(include={"replay", "replay_keywords"}))))
    click.echo(plain(_describe_differences(report.document, recorded, document)))
    raise SystemExit(result_status(repeated))


def _rebuild_plan(document: Document, result: Result, workers: int | None) -> Plan:
    """Plan one result's check with its recorded settings, whatever the project's are now."""
    origin = get_origin(document, result.id)
    if origin.seed is None or not result.probes:
        raise UsageError(f"{result.id} holds no simulation, so there is nothing to repeat.")
    # Only these settings are read, so that a results file cannot choose where a run connects or writes.
    settings: dict[str, Any] = {name: origin.settings.get(name) for name in RESULT_SETTINGS}
    settings |= {"seed": origin.seed, "workers": workers, "config": IGNORED}
    if origin.node:
        _announce_import(f"{origin.node}, with the plugins and conftest.py files that pytest loads for it")
        plan = load_plan_from_pytest(origin.node, settings)
    elif document.kind == "pytest":
        raise UsageError(f"A test made this call itself, so only pytest can repeat it: {result.replay}")
    else:
        plan = _rebuild_spec(document, origin.seed).build_plan(resolve_settings(**settings))
    checks = [check for check in plan.checks if check.name == result.claim]
    # An audit's `name` is not stored, so the subject is compared only where there are several.
    if plan.kind == "verify" or len({check.subject for check in plan.checks}) > 1:
        checks = [check for check in checks if check.id == result.id]
    if not checks:
        raise UsageError(f"{result.id} is no longer among the checks.")
    check = replace(checks[0], subject=result.subject).add_first_points(origin.first_points)
    without_deadline = plan.settings.model_copy(update={"time_budget": None})
    return replace(plan.select_checks([check]), settings=without_deadline)


def _rebuild_spec(document: Document, seed: int) -> Spec:
    stored = load_spec(document)
    if stored is None:
        raise UsageError(
            "No command line can name this run's function or model, or its arguments were withheld. Run the same call "
            f"with seed={seed}. In Python, its report has the failing sample: report.sample(ID)."
        )
    for import_path in stored.get_import_paths():
        _announce_import(import_path)
    if isinstance(stored, StoredAudit):
        claims = [result.claim for result in document.results if result.gated]
        return AuditSpec(
            estimator=resolve_subject(stored.estimator, stored.decode_keywords()),
            **_rebuild_design(stored.design),
            claims=[*stored.design.expectations, *claims] or None,
            reference=stored.reference,
        )
    if isinstance(stored, StoredStudy):
        return StudySpec(
            methods=stored.methods,
            **_rebuild_design(stored.design),
            claims=stored.get_claims(),
            scenarios=stored.scenarios,
            method_parameters=stored.method_parameters,
            measures=stored.measures,
            replications=stored.replications,
            reference=stored.reference,
            null=stored.null,
        )
    if stored.design:
        return ModelVerificationSpec(mle=stored.mle, **_rebuild_design(stored.design))
    return VerificationSpec(stored.use)


def _rebuild_design(design: StoredDesign) -> dict[str, Any]:
    if isinstance(design.model, str):
        model = import_object(design.model)
    else:
        parameters = {name: _rebuild_values(values) for name, values in design.model.parameters.items()}
        model = iid(design.model.name, known=design.model.known, **parameters)
    target = import_object(design.target_path) if design.target_path else design.target
    return {"model": model, "target": target, "n": _rebuild_values(design.n), "returns": design.returns}


def _rebuild_values(values: Values) -> Any:
    if isinstance(values, Range):
        return values.low, values.high
    return values[0] if len(values) == 1 else values


def _announce_import(source: str) -> None:
    click.echo(plain(f"Importing {source}"))


def _describe_differences(document: Document, recorded: Result, repeated: Document) -> str:
    expected = recorded.model_dump(mode="json", include=_COMPARED_FIELDS, exclude=_IGNORED_FIELDS)
    actual = repeated.results[0].model_dump(mode="json", include=_COMPARED_FIELDS, exclude=_IGNORED_FIELDS)
    if actual == expected:
        return "It matches the recorded result exactly."
    difference = "the numbers differ"
    if actual["verdict"] != expected["verdict"]:
        difference = f"the verdict was {recorded.verdict}"
    sentences = [f"It does not match the recorded result: {difference}."]
    for name, digest in repeated.provenance.source_hashes.items():
        if document.provenance.source_hashes.get(name, digest) != digest:
            sentences.append(f"The source of {name} has changed.")
    for name, version in repeated.provenance.versions.items():
        if (recorded_version := document.provenance.versions.get(name, version)) != version:
            sentences.append(f"{name} was {recorded_version}, and is {version}.")
    if document.interrupted:
        sentences.append("The recorded run stopped early.")
    return " ".join(sentences)
