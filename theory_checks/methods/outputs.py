"""Recognise what an estimator returns: numbers, pairs, labelled tables, an Estimate or a library's result."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from theory_checks.methods.columns import (
    NUMBERS,
    AmbiguousOutputError,
    Output,
    UnreadableOutputError,
    convert_container,
    index_by_name,
    is_pandas,
    read_parts,
)
from theory_checks.methods.components import PARTS
from theory_checks.methods.draws import read_draws
from theory_checks.methods.estimate import Estimate
from theory_checks.methods.labels import INTERVAL_ROLES, Role, find_limit_labels, parse_label, require_level
from theory_checks.methods.r.values import RInterval
from theory_checks.methods.readers import reader_of, unknown

RETURNS = {
    "estimate": ("estimate",),
    "estimate-se": ("estimate", "se"),
    "interval": ("low", "high"),
    "p-value": ("pvalue",),
    "draws": ("draws",),
}
_PLAIN_TYPES = NUMBERS | {tuple, list, np.ndarray}
_SCALAR_ROLES = (Role.ESTIMATE, Role.SE, Role.PVALUE)


def read_output(raw: Any, returns: str, level: float, requested: Collection[str]) -> Output:
    """Return the columns in one call's output.

    `returns` says what unlabelled numbers are, and `level` is the confidence level of the run. `requested` lists the
    columns that the claims read. The others need not be computed, and one that the output lacks is omitted.
    """
    if isinstance(raw, Estimate):
        return read_parts(_unpack_estimate(raw, level, requested))
    if returns == "draws":
        return read_draws(raw)
    raw = convert_container(raw)
    if is_pandas(raw, 2):
        raw = _orient_table(raw)
    if type(raw) not in _PLAIN_TYPES and (output := _read_object(raw, returns, level, requested)):
        return output
    if returns == "p-value" and isinstance(raw, tuple) and len(raw) > 1:
        raise AmbiguousOutputError(
            "returned a tuple, which may hold a statistic too. Return the p-value alone, or a dict of them"
        )
    columns = RETURNS[returns]
    values = _split_pair(raw, returns, level) if len(columns) == 2 else [raw]
    return read_parts(dict(zip(columns, values, strict=True)))


def _read_object(raw: Any, returns: str, level: float, requested: Collection[str]) -> Output | None:
    if isinstance(raw, dict) and any(isinstance(x, Estimate) for x in raw.values()):
        return _read_estimands(raw, returns, level, requested)
    if (read := reader_of(type(raw))) and (output := read(raw, level, requested)):  # type: ignore[arg-type]
        return output
    if output := _read_labelled(raw, returns, level, requested):
        return output
    if not isinstance(raw, dict):
        return None if hasattr(raw, "iloc") else unknown.read(raw, level, requested)
    if raw and all(_find_part_labels(x, returns) for x in raw.values()):
        return _read_estimands(raw, returns, level, requested)
    return None


def _unpack_estimate(estimate: Estimate, level: float, requested: Collection[str]) -> dict[str, Any]:
    parts = {} if estimate.value is None else {"estimate": estimate.value}
    if estimate.se is not None:
        parts["se"] = estimate.se
    if estimate.interval is not None and ("low" in requested or estimate.value is None):
        parts["low"], parts["high"] = _split_pair(estimate.interval, "interval", level)
    if estimate.pvalue is not None:
        parts["pvalue"] = estimate.pvalue
    if not parts:
        raise UnreadableOutputError("returned an Estimate with nothing in it")
    if estimate.value is None and "se" in parts and "low" not in parts:
        raise AmbiguousOutputError(
            "returned an SE, but not the estimate that it is of. Return tc.Estimate(value, se=...)"
        )
    return _select_parts(parts, requested)


def _select_parts(parts: dict[str, Any], requested: Collection[str]) -> dict[str, Any]:
    """Drop the columns that no claim reads, since a NaN in one would count as a failed fit."""
    if not parts.keys() - requested:
        return parts
    selected = {"estimate", *requested}
    if "low" in requested:
        selected.add("high" if "low" in parts else "se")
    return {column: part for column, part in parts.items() if column in selected} or parts


def _read_estimands(estimands: dict[Any, Any], returns: str, level: float, requested: Collection[str]) -> Output:
    """Read a dict with an Estimate or labelled parts for each estimand. A part that only some have is NaN elsewhere."""
    rows = {}
    unexplained: list[str] = []
    for name, value in estimands.items():
        if isinstance(value, str):
            continue
        if isinstance(value, Estimate):
            parts = _unpack_estimate(value, level, requested)
            if NUMBERS.issuperset(map(type, parts.values())):  # Only for speed.
                rows[str(name)] = parts
                continue
            output = read_parts(parts)
        else:
            output = _read_labelled(value, returns, level, requested) or read_parts({"estimate": value})
        unexplained += output.unexplained
        for index in range(output.size):
            key = f"{name}[{index}]" if output.size > 1 else str(name)
            rows[key] = {column: values[index] for column, values in output.columns.items()}
    given = dict.fromkeys(column for row in rows.values() for column in row)
    columns = {column: np.array([row.get(column, np.nan) for row in rows.values()], float) for column in given}
    absent = frozenset((x, index) for index, row in enumerate(rows.values()) for x in given if x not in row)
    names = {name: index for index, name in enumerate(rows)}
    return Output(columns, names, not_returned=absent, unexplained=tuple(dict.fromkeys(unexplained)))


def _orient_table(table: Any) -> Any:
    """Return the DataFrame with a row for each estimand, transposed if its index labels the parts."""
    table = index_by_name(table)
    if any(map(_get_part_role, table.columns)) or not any(map(_get_part_role, table.index)):
        return table
    # A regressor may be called "low". The columns of statsmodels' conf_int are 0 and 1.
    unknown_count = sum(parse_label(label).role == Role.UNKNOWN for label in table.index)
    is_conf_int = list(table.columns) == [0, 1] and unknown_count > 0
    return table if is_conf_int or len(table) - unknown_count < 2 else table.T


def _get_entries(raw: Any) -> dict[Any, Any]:
    """Return the labelled values of a dict, Series, DataFrame or named tuple."""
    if isinstance(raw, tuple):
        return dict(zip(getattr(raw, "_fields", ()), raw, strict=False))
    if hasattr(raw, "items"):
        return {label: value for label, value in raw.items() if value is not None}
    return {label: raw[label] for label in getattr(raw, "columns", ())}


def _find_part_labels(raw: Any, returns: str) -> dict[str, Any]:
    """Return the labels of the estimate, SE and p-value, with the key "interval" if any label describes one.

    The result is empty if the labels may be the names of estimands, or omit a part that `returns` declares.
    """
    entries = _get_entries(raw)
    strong: dict[Role, list[Any]] = {}
    weak: dict[Role, list[Any]] = {}
    for label in entries:
        meaning = parse_label(label)
        (weak if meaning.is_weak else strong).setdefault(meaning.role, []).append(label)
    limits = [label for role in INTERVAL_ROLES for label in strong.get(role, ())]
    found = {role.value: strong[role] for role in _SCALAR_ROLES if role in strong}
    if not found and not limits:
        return {}

    states_level = any(parse_label(label).probability for label in limits)
    has_se = "se" in found
    is_table = is_pandas(raw, 2)
    is_summary = states_level or (has_se and bool(limits)) or (is_table and (has_se or bool(limits)))
    if (is_summary or returns in ("estimate-se", "interval")) and len(weak.get(Role.ESTIMATE, ())) == 1:
        found.setdefault("estimate", weak[Role.ESTIMATE])
    if states_level and Role.SE in weak and Role.ESTIMATE not in strong:
        found.setdefault("se", weak[Role.SE])  # A posterior summary.
    if has_se and "estimate" in found and Role.PVALUE in weak:
        found.setdefault("pvalue", weak[Role.PVALUE])
    if limits:
        found["interval"] = limits[:1]

    if not found.keys() >= ({"interval"} if returns == "interval" else set(RETURNS[returns])):
        return {}
    is_vector = len(entries) == 1 and hasattr(next(iter(entries.values())), "keys")
    has_row_labels = is_vector or (is_table and (len(raw) > 1 or isinstance(raw.index[0], str)))
    if returns == "estimate" and len(found) < 2 and not has_row_labels:
        return {}
    for labels in found.values():
        if len(labels) > 1:
            raise AmbiguousOutputError(
                f"returned {', '.join(map(str, labels))}, which mean the same. Return a tc.Estimate"
            )
    return {part: label for part, [label] in found.items()}


def _read_labelled(raw: Any, returns: str, level: float, requested: Collection[str]) -> Output | None:
    """Read the parts by label. Return None if the labels do not identify them."""
    labels = _find_part_labels(raw, returns)
    if not labels:
        return None
    entries = _get_entries(raw)
    parts = {part: entries[label] for part, label in labels.items() if part != "interval"}
    if "interval" in labels and ("low" in requested or returns == "interval"):
        if "estimate" in parts and {"exp(-coef)", "lower .95"} <= entries.keys():
            raise AmbiguousOutputError(
                "returned limits for exp(coef) beside an estimate of coef. Use confint(fit) for the limits"
            )
        limits = [entries[label] for label in find_limit_labels(entries, level)]
        parts["low"], parts["high"] = limits if len(limits) == 2 else _split_pair(limits[0], "interval", level)
    ordered: dict[str, Any] = {column: parts[column] for column in PARTS if column in parts}
    output = read_parts(_select_parts(ordered, requested))
    output.unexplained = tuple(
        str(label) for label, value in entries.items() if label not in labels.values() and _may_be_limit(label, value)
    )
    return output


def _may_be_limit(label: Any, value: Any) -> bool:
    """Return whether an entry that was not read may describe an interval."""
    meaning = parse_label(label)
    if meaning.role != Role.UNKNOWN and not (meaning.is_weak and meaning.role == Role.ESTIMATE):
        return False
    items = value.values() if isinstance(value, dict) else value if np.iterable(value) else [value]
    return not all(isinstance(item, str | bool | np.bool_) for item in items)


def _split_pair(raw: Any, returns: str, level: float) -> Sequence[Any]:
    """Return the estimates and their SEs, or the lower and the upper limits."""
    if type(raw) is tuple and len(raw) == 2 and type(raw[0]) in NUMBERS:
        return raw
    if isinstance(raw, RInterval) and raw.level is not None and returns == "interval":
        require_level(raw.level, level, "conf.level")
    raw = convert_container(raw)
    if is_pandas(raw, 2):
        raw = _orient_table(raw)
    if is_pandas(raw, 1) and raw.dtype == object and all(np.shape(cell) == (2,) for cell in raw):
        raw = raw.to_dict()
    columns = RETURNS[returns]
    entries = _get_entries(raw)
    if labels := _find_part_labels(raw, returns):
        selected = find_limit_labels(entries, level) if returns == "interval" else [labels[x] for x in columns]
        values = [entries[label] for label in selected]
        return values if len(values) == 2 else _split_pair(values[0], returns, level)
    if isinstance(raw, dict):
        return _split_dict_of_pairs(raw, returns, level)
    # statsmodels labels its two limits 0 and 1. Any other 2×2 table could hold the pairs in its rows or its columns.
    is_square = is_pandas(raw, 2) and raw.shape == (2, 2)
    roles = [_get_part_role(label) for label in entries]
    if len(entries) == 2 and (not is_square or any(roles) or list(entries) == [0, 1]):
        if any(role not in (None, *columns) for role in roles):
            raise AmbiguousOutputError(f"returned {' and '.join(map(str, entries))}, which are not the {returns}")
        is_swapped = roles[0] == columns[1] or roles[1] == columns[0]
        return list(entries.values())[:: -1 if is_swapped else 1]
    if hasattr(raw, "columns"):
        raise AmbiguousOutputError(f"returned a table. Label two of its columns {' and '.join(columns)}")
    return _split_sequence(raw, returns)


def _get_part_role(label: Any) -> Role | None:
    meaning = parse_label(label)
    return None if meaning.is_weak or meaning.role in (Role.UNKNOWN, Role.DIAGNOSTIC) else meaning.role


def _split_dict_of_pairs(raw: dict[Any, Any], returns: str, level: float) -> Sequence[Any]:
    if not all(np.shape(list(x) if isinstance(x, dict) else x) == (2,) for x in raw.values()):
        raise AmbiguousOutputError(
            f"returned a dict. Give it the keys {' and '.join(RETURNS[returns])}, or a pair for each name"
        )
    pairs = {name: _split_pair(x, returns, level) for name, x in raw.items()}
    return [{name: pair[side] for name, pair in pairs.items()} for side in (0, 1)]


def _split_sequence(raw: Any, returns: str) -> Sequence[Any]:
    parts = [convert_container(x) for x in raw] if np.iterable(raw) else [raw]
    are_pairs = all(np.iterable(x) and not hasattr(x, "keys") and len(list(x)) == 2 for x in parts)
    if are_pairs and len(parts) != 2:
        return list(zip(*parts, strict=True))
    # scipy returns a tuple of two arrays. Any other 2×2 could hold the pairs in its rows or its columns.
    if are_pairs and not (isinstance(raw, tuple) and all(isinstance(x, np.ndarray) for x in parts)):
        raise AmbiguousOutputError(
            f"returned 2×2 values, whose rows or columns could be the {returns}. "
            f"Return a dict of pairs, or a tuple of two arrays: ({', '.join(RETURNS[returns])})"
        )
    if len(parts) != 2:
        raise UnreadableOutputError(f"returned {len(parts)} value(s), but the {returns} needs a pair")
    return parts
