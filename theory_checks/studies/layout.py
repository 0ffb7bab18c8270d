"""From a table in long or wide form to the cells of a study."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from theory_checks.arrays import Array
from theory_checks.errors import UsageError
from theory_checks.files.labels import Label, Labels, own_labels, to_labels
from theory_checks.files.table import Table
from theory_checks.replications import ESTIMATOR, Fits, Replications, Scenario
from theory_checks.studies.cells import MAX_CELLS, SAVED, Cell, Cells
from theory_checks.studies.columns import MEASURE_PREFIX, Columns
from theory_checks.studies.selection import Selection, format_labels, select_levels

MAX_METHODS = 200
UNNAMED = "(none)"
_CAUSE_COLUMNS = {"failed": "failure", "warned": "warning"}

Rows = dict[str, Array]
"""One method's rows in one scenario: their numbers, replications, truths and outputs."""


def select_rows(table: Table, where: Any, is_study: bool) -> tuple[Table, Selection]:
    """Return the rows whose columns have the values in `where`, and those values as labels."""
    is_kept = np.ones(len(table.rows), bool)
    selection = {}
    for name, value in where.items():
        labels = _read_labels(table, table.find(name), is_study)
        selection[name] = select_levels("where", name, value, labels.levels)
        is_kept &= np.array([level in selection[name] for level in labels.levels])[labels.codes]
    if not is_kept.any():
        raise UsageError(f"In where: no row of {table.name} has {format_labels(where)}.")
    blank = None if table.blank is None else table.blank[is_kept]
    codes = None if table.codes is None else table.codes[is_kept]
    return replace(table, frame=table.frame[is_kept], blank=blank, codes=codes), selection


def build_cells(table: Table, columns: Columns, level: float) -> Cells:
    _require_distinct(table, [*columns.estimate, *columns.spread, *columns.pvalue, *columns.labels])
    table = table.without_blank_rows(columns.outputs)
    method = [table.find(name) for name in columns.method]
    by = [table.find(name) for name in columns.by]
    labels = {name: _read_labels(table, name, columns.is_study) for name in [*method, *by]}
    methods = _read_method_labels(table, labels, method) if method else None
    shared = {"row": table.rows, "replication": _read_replication_ranks(table, columns.replication)}
    names = [table.find(name) for name in columns.methods] or [""]
    blocks = {name: shared | columns.read_values(table, index, level) for index, name in enumerate(names)}
    factor_names = columns.by if columns.is_study else by
    cells: list[Cell] = []
    for values, groups in _group_rows(len(table.rows), [labels[x] for x in by], methods, columns.is_study).items():
        rows_by_method = {
            name if label is None else label: {column: x[rows] for column, x in block.items()}
            for label, rows in groups.items()
            for name, block in blocks.items()
        }
        scenario = Scenario(None, tuple(zip(factor_names, values, strict=True)))
        cells += [
            _build_cell(label, scenario, rows, columns.is_study)
            for label, rows in zip(
                rows_by_method, _pair_replications(list(rows_by_method.values()), table, columns), strict=True
            )
        ]
    notes = [
        f"Column {name!r} has {' and '.join(map(repr, spellings))}, which were kept apart."
        for name, read in labels.items()
        for spellings in read.lookalikes
    ]
    wide_heading = "estimate column" if "method" in by else "method"
    heading = wide_heading if columns.is_wide else _join_labels(columns.method if columns.is_study else method)
    return Cells(cells, heading or None, [*table.notes, *notes])


def _build_cell(method: Label, scenario: Scenario, rows: Rows, is_study: bool) -> Cell:
    causes = rows.get("failure")
    truth = rows.get("truth")
    is_expectation = "is_expectation" in rows and rows["is_expectation"][0] == 1
    measures = {name.removeprefix(MEASURE_PREFIX): x for name, x in rows.items() if name.startswith(MEASURE_PREFIX)}
    outputs = {name: rows[name][:, None] for name in SAVED if name in rows}
    if causes is not None and is_study:
        # An empty column with no cause beside it is one that this method does not give.
        outputs = {name: x for name, x in outputs.items() if not np.isnan(x).all() or causes.astype(bool).all()}
    if truth is not None and is_study and np.isnan(truth).all():
        truth = None
    if truth is not None:
        known = truth[~np.isnan(truth)]
        is_constant = len(known) and known.min() == known.max()
        truth = (known[:1] if is_constant else truth)[:, None]
    incidents = {kind: rows[name] for kind, name in _CAUSE_COLUMNS.items() if name in rows}
    fits = Fits(len(rows["row"]), outputs, incidents)
    truth_se = rows["truth_se"][:1] if "truth_se" in rows and not np.isnan(rows["truth_se"][0]) else None
    table = Replications(scenario, {ESTIMATOR: fits}, rows["row"], truth, truth_se=truth_se)
    if is_expectation:
        return Cell(method, table, rows["replication"], str(scenario.theta["estimand"]))
    return Cell(method, table, rows["replication"], measures=measures)


def _require_distinct(table: Table, names: list[str]) -> None:
    for name, count in Counter(map(table.find, names)).items():
        if count > 1:
            raise UsageError(f"Column {name!r} was named twice. Pass a different column for each argument.")


def _read_labels(table: Table, name: str, is_study: bool) -> Labels:
    column = table.column(name)
    if (count := column.nunique()) > MAX_CELLS:
        raise UsageError(
            f"Column {name!r} has {count:,} different values, and the limit is {MAX_CELLS:,}. Is it a label?"
        )
    return own_labels(column, table.blank is not None, table.is_file) if is_study else to_labels(column)


def _read_method_labels(table: Table, labels: dict[str, Labels], names: list[str]) -> Labels:
    """One method for each combination of the columns `names`. A row needs a label, there or in a --by column."""
    empty = np.all([np.array([x is None for x in read.levels])[read.codes] for read in labels.values()], axis=0)
    if empty.any():
        raise UsageError(f"Column {names[0]!r} names no method in row {table.rows[empty.argmax()]}.")
    codes = pd.DataFrame({name: labels[name].codes for name in names}).groupby(names, sort=False).ngroup()
    if (count := codes.max() + 1) > MAX_METHODS:
        raise UsageError(f"There are {count:,} methods in {' and '.join(names)}, and the limit is {MAX_METHODS}.")
    parts = [
        {name: label for name in names if (label := labels[name].levels[labels[name].codes[row]]) is not None}
        for row in codes.drop_duplicates().index
    ]
    levels: list[Label] = [next(iter(x.values()), UNNAMED) if len(x) < 2 else _join_labels(x.values()) for x in parts]
    if len(set(map(str, levels))) < count:  # such as x in one column, and x in the other
        levels = [_join_labels(f"{name}={label!r}" for name, label in x.items()) or UNNAMED for x in parts]
    return Labels(codes.to_numpy(), levels)


def _join_labels(parts: Iterable[Label]) -> str:
    return " / ".join(map(str, parts))


def _read_replication_ranks(table: Table, name: str | None) -> Array:
    """Each row's replication as a rank, so that 7 and 7.0 are the same one."""
    if name is None:
        return np.arange(len(table.rows))
    identifiers = None
    with suppress(UsageError):
        identifiers = pd.Series(table.numbers(name))
    if identifiers is None or identifiers.abs().max() >= 2**53:  # Long seeds would collide as floats.
        identifiers = table.column(name).astype("string").str.strip().replace("", None)
    ranks = pd.factorize(identifiers, sort=True)[0]
    if ranks.min() < 0:
        raise UsageError(f"Column {table.find(name)!r} names no replication in row {table.rows[ranks.argmin()]}.")
    return ranks


def _group_rows(
    size: int, by: list[Labels], methods: Labels | None, keeps_order: bool
) -> dict[tuple[Label, ...], dict[Label, Array]]:
    """The indices of the rows, by scenario and then by method."""
    keys = [*by, methods or Labels(np.zeros(size, dtype=int), [None])]
    frame = pd.DataFrame({index: key.codes for index, key in enumerate(keys)})
    grouping = frame.groupby(list(frame.columns), sort=not keeps_order)
    if grouping.ngroups > MAX_CELLS:
        raise UsageError(f"There are {grouping.ngroups:,} pairs of scenario and method. The limit is {MAX_CELLS:,}.")
    numbers = grouping.ngroup().to_numpy()
    scenarios: dict[tuple[Label, ...], dict[Label, Array]] = {}
    for rows in np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1]):
        *scenario, method = (key.levels[key.codes[rows[0]]] for key in keys)
        scenarios.setdefault(tuple(scenario), {})[method] = rows
    return scenarios


def _pair_replications(methods: list[Rows], table: Table, columns: Columns) -> Iterator[Rows]:
    """The methods of one scenario, with replication numbers that pair them."""
    if columns.replication is None:
        # The rows of a wide table pair its methods. In a long table, row order is no evidence of pairing.
        shares_rows = columns.is_wide or len(methods) == 1
        yield from (x | {"replication": np.arange(len(x["row"]))} if shares_rows else x for x in methods)
        return
    all_replications, counts = np.unique(np.concatenate([rows["replication"] for rows in methods]), return_counts=True)
    for rows in methods:
        _require_unique_replications(rows, table, columns)
        own = np.isin(all_replications, rows["replication"])
        # A method that stops early was run less often, but a gap is a fit that was left out.
        gaps = all_replications[~own & (all_replications < rows["replication"].max())]
        yield _append_missing_rows(rows, gaps) if len(gaps) and counts[own].max() > 1 else rows


def _append_missing_rows(rows: Rows, replications: Array) -> Rows:
    """Add a failed fit for each of these replications."""
    rows = {"failure": np.empty(len(rows["row"]), object)} | rows
    absent = {name: np.full(len(replications), np.nan) for name in rows}
    if "warning" in rows:
        absent["warning"] = np.empty(len(replications), object)
    absent |= {"replication": replications, "row": np.zeros_like(replications)}
    absent |= {"failure": np.full(len(replications), "has no row, though another method has it", object)}
    return {name: np.concatenate([rows[name], absent[name]]) for name in rows}


def _require_unique_replications(rows: Rows, table: Table, columns: Columns) -> None:
    repeated = pd.Index(rows["replication"]).duplicated()
    if not repeated.any():
        return
    first, second = rows["row"][rows["replication"] == rows["replication"][repeated.argmax()]][:2]
    pair = table.frame.loc[[first, second]]
    used = set(map(table.find, columns.outputs))
    differing = [str(name) for name, x in pair.items() if name and name not in used and x.nunique(dropna=False) > 1]
    differing = [name for name in differing if table.frame[[name]].nunique().max() <= len(table.rows) / 2]
    advice = f"They differ in {', '.join(differing)}: is a --by or --method missing?" if differing else "Remove one."
    raise UsageError(f"Rows {first} and {second} are the same replication of one method in one scenario. {advice}")
