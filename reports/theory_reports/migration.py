"""Convert results of formats 1 and 2 to the current format. No other module knows those formats or their wording.

Format 2 only added optional fields to format 1. Both recorded as prose what format 3 has fields for, and so does the
`failure` column of a table of replications. Their recipe held command-line arguments, where format 3 stores a spec.
"""

import ast
import re
from typing import Any

from theory_reports.document import FORMAT_VERSION
from theory_reports.failures import START, FailureKind, mark_exception

_OLD_VERSIONS = (1, 2)
_ORPHANED_REASON = "No check has this id."
_EXPECTED_REASON = "The test read this report, and did not fail."
_KIND_PATTERNS = {
    FailureKind.RAISED: rf"raised {START}?(?P<type>\w+)",
    FailureKind.MISSING: r"returned NaN",
    FailureKind.INVALID: r"returned (infinity|a value beyond|a negative standard|a lower limit|a p-value outside)",
    FailureKind.CRASHED: r"crashed|hung|had no sample|was not run",
}
# The end of a message was not recorded, so it extends to the end of the field.
_QUOTED_EXCEPTION = re.compile(r"(?<=raised )(\w+): (.+)", re.DOTALL)
_QUOTED_WARNING = re.compile(r"^(\w+): (.+)", re.DOTALL)
_FAMILY_PARAMETER = re.compile(r"(\w+)=(\[.*?\]|[^,)]+)")
_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?")


def migrate(content: dict[str, Any]) -> None:
    """Convert parsed JSON in place. Malformed parts are left for validation to report."""
    if content["format_version"] not in _OLD_VERSIONS:
        return
    content["format_version"] = FORMAT_VERSION
    for result in _get_records(content, "results"):
        _migrate_result(result)
    for change in _get_records(content, "changes"):
        _mark_message(change, "detail")
    recipe = content.get("recipe")
    if isinstance(recipe, dict) and (arguments := recipe.pop("arguments", None)):
        try:
            recipe["spec"] = _convert_arguments(arguments)
        except ValueError, TypeError, LookupError, AttributeError, SyntaxError:
            recipe["spec"] = {"arguments": arguments}  # The file still opens, and `replay` reports the damage.


def parse_cause(cause: str) -> tuple[FailureKind, str, str]:
    """Return the kind, the description with its message marked, and the exception type of an imported failure."""
    kind, exception_type = _classify_cause(cause)
    return kind, _QUOTED_EXCEPTION.sub(lambda match: mark_exception(match[1], match[2]), cause), exception_type


def _convert_arguments(arguments: list[str]) -> dict[str, Any]:
    """Convert a recorded command line, in which every option has one value, to a stored spec."""
    kind, *rest = arguments
    positional = []
    options: dict[str, list[str]] = {}
    remaining = iter(rest)
    for argument in remaining:
        if argument.startswith("--"):
            options.setdefault(argument.removeprefix("--"), []).append(next(remaining, ""))
        else:
            positional.append(argument)
    if kind == "verify":
        return {"kind": kind, "use": _parse_assignments(options.get("use", []))}
    spec = {"kind": kind, "design": _convert_design(options), "reference": options.get("reference", [None])[0]}
    if kind == "audit":
        keywords = _parse_assignments(options.get("kwarg", []))
        return spec | {"estimator": positional[0], "keywords": {k: _parse_keyword(x) for k, x in keywords.items()}}
    return spec | {
        "methods": _parse_assignments(positional),
        "replications": int(options["replications"][0]),
        "claims": [claim for claim in options.get("claim", []) if ":" not in claim],
        "null": float(options.get("null", ["0"])[0]),
    }


def _convert_design(options: dict[str, list[str]]) -> dict[str, Any]:
    design: dict[str, Any] = {
        "n": _parse_values(options["n"][0]),
        "returns": options.get("returns", ["estimate"])[0],
        "expectations": [claim for claim in options.get("claim", []) if ":" in claim],
    }
    if "model" in options:
        [design["model"]] = options["model"]
    else:
        name, _, parameters = options["family"][0].partition("(")
        values = {key: _parse_values(text) for key, text in _FAMILY_PARAMETER.findall(parameters)}
        design["model"] = {"name": name, "parameters": values, "known": options.get("known", [])}
    for target in options.get("target", []):
        design["target"] = ast.literal_eval(target) if _NUMBER.fullmatch(target) else target
    return design


def _parse_assignments(assignments: list[str]) -> dict[str, str]:
    return dict(assignment.split("=", 1) for assignment in assignments)


def _parse_keyword(text: str) -> Any:
    return {"non_finite": text} if text in ("inf", "-inf", "nan") else ast.literal_eval(text)


def _parse_values(text: str) -> Any:
    if ".." in text:
        low, high = map(ast.literal_eval, text.split(".."))
        return {"low": low, "high": high}
    values = ast.literal_eval(text)
    return values if isinstance(values, list) else [values]


def _migrate_result(result: dict[str, Any]) -> None:
    if isinstance(waiver := result.get("waiver"), dict):
        waiver["orphaned"] = result.get("reason") == _ORPHANED_REASON
        waiver["expected"] = waiver.get("reason") == _EXPECTED_REASON
    _mark_message(result, "reason")
    for probe in _get_records(result, "probes"):
        if cause := probe.get("failure_cause"):
            probe["failure_kind"], _ = _classify_cause(str(cause))
        _mark_message(probe, "failure_cause")
        _mark_message(probe, "note")
    for incident in _get_records(result, "incidents"):
        if incident.get("kind") == "failed":
            incident["failure_kind"], incident["exception_type"] = _classify_cause(str(incident.get("cause")))
        _mark_message(incident, "cause", _QUOTED_WARNING if incident.get("kind") == "warned" else _QUOTED_EXCEPTION)


def _classify_cause(cause: str) -> tuple[FailureKind, str]:
    for kind, pattern in _KIND_PATTERNS.items():
        if match := re.match(pattern, cause):
            return kind, match.groupdict().get("type", "")
    return FailureKind.UNREADABLE, ""


def _mark_message(record: dict[str, Any], field: str, pattern: re.Pattern[str] = _QUOTED_EXCEPTION) -> None:
    """Mark a quoted message, so that it is displayed but is not copied into new files."""
    if isinstance(record.get(field), str):
        record[field] = pattern.sub(lambda match: mark_exception(match[1], match[2]), record[field])


def _get_records(parent: dict[str, Any], field: str) -> list[dict[str, Any]]:
    records = parent.get(field)
    return [record for record in records if isinstance(record, dict)] if isinstance(records, list) else []
