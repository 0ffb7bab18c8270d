"""A study as pandas tables: a row for each fit, and a paper's table of performance measures."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from theory_checks.arrays import Array, to_list
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.files.labels import escaped
from theory_checks.studies.cells import SAVED, Cell
from theory_reports import measures as report_measures
from theory_reports.document import Document
from theory_reports.formatting import level, with_error

DEFAULT_MEASURES = ("bias", "empirical-se", "model-se", "coverage", "rejection-rate")
# pandas' own escaping leaves < and >, which LaTeX prints as ¡ and ¿.
_LATEX_SYMBOL_NAMES = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
_LATEX_ESCAPES = str.maketrans(
    {x: f"\\{x}" for x in "&%$#_{}"} | {x: f"\\text{name}{{}}" for x, name in _LATEX_SYMBOL_NAMES.items()}
)
# After the \\ that ends a row, LaTeX parses [ as the start of an optional argument and * as a modifier.
_ROW_START = re.compile(r"^\s*[\[*]")


def build_replications_frame(cells: Sequence[Cell], resolve_messages: Callable[[str], str]) -> pd.DataFrame:
    """A row for each fit. `resolve_messages` converts the cause of a failure or a warning to text."""
    return pd.concat(_iterate_cell_frames(cells, resolve_messages), ignore_index=True)


def iterate_replications_csv(cells: Sequence[Cell], resolve_messages: Callable[[str], str]) -> Iterator[bytes]:
    """The same table as CSV, a cell at a time, so that it is never all in memory as text."""
    for index, frame in enumerate(_iterate_cell_frames(cells, resolve_messages)):
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.rename_categories(escaped)
        yield frame.to_csv(index=False, header=not index, lineterminator="\n").encode()


def _iterate_cell_frames(cells: Sequence[Cell], resolve_messages: Callable[[str], str]) -> Iterator[pd.DataFrame]:
    """A frame for each cell, all with the same columns and categories."""
    labels = [cell.table.scenario.theta | {"method": cell.method} for cell in cells]
    levels = {name: list(dict.fromkeys(x[name] for x in labels)) for name in labels[0]}
    outputs = [name for name in SAVED if any(name in cell.fits.columns for cell in cells)]
    has_expectation = any(cell.expectation for cell in cells)
    has_truth = any(cell.table.truth is not None for cell in cells)
    has_truth_se = any(cell.table.truth_se is not None for cell in cells)
    measure_names = list(dict.fromkeys(name for cell in cells for name in cell.measures))
    failures = _iterate_cause_columns(cells, [cell.failures() for cell in cells], resolve_messages)
    warnings = _iterate_cause_columns(cells, [cell.fits.incidents.get("warned") for cell in cells], resolve_messages)
    for cell, label in zip(cells, labels, strict=True):
        table = cell.table
        size = len(table)
        columns: dict[str, Any] = {name: _repeat_label(x, levels[name], size) for name, x in label.items()}
        estimand = {"estimand": columns.pop("estimand")} if "estimand" in columns else {}
        columns |= {"replication": cell.replication + 1, **estimand}
        if has_expectation:
            columns["is_expectation"] = bool(cell.expectation)
        if has_truth:
            columns["truth"] = np.nan if table.truth is None else np.broadcast_to(table.truth[:, 0], size)
        if has_truth_se:
            columns["truth_se"] = np.nan if table.truth_se is None else table.truth_se[0]
        columns |= {name: cell.fits.column(name)[:, 0] for name in outputs}
        columns |= {name: cell.measures.get(name, np.nan) for name in measure_names}
        yield pd.DataFrame(columns | {"failure": next(failures), "warning": next(warnings)})


def _iterate_cause_columns(
    cells: Sequence[Cell], cell_causes: Sequence[Array | None], resolve_messages: Callable[[str], str]
) -> Iterator[pd.Categorical]:
    """Yield each cell's causes as text, all with the same categories."""
    distinct = dict.fromkeys(cause for causes in cell_causes if causes is not None for cause in causes if cause)
    texts = {cause: resolve_messages(cause) for cause in distinct}
    dtype = pd.CategoricalDtype(pd.Index(list(dict.fromkeys(texts.values())), dtype=str))
    for cell, causes in zip(cells, cell_causes, strict=True):
        if causes is None:
            yield pd.Categorical.from_codes(np.full(len(cell.table), -1, np.int8), dtype=dtype)
        else:
            yield pd.Categorical([texts.get(cause) for cause in causes], dtype=dtype)


def _repeat_label(value: Any, levels: list[Any], size: int) -> Any:
    if any(isinstance(x, str) for x in levels):
        return pd.Categorical.from_codes(np.full(size, levels.index(value)), [x for x in levels if x is not None])
    return np.full(size, value, np.array(levels).dtype)


class PaperTable(pd.DataFrame):
    """A DataFrame whose LaTeX has its labels escaped, and its numbers as they were written."""

    @property
    def _constructor(self) -> type:
        return PaperTable

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        symbols = _LATEX_ESCAPES if options.pop("escape", True) else {}

        def escape_label(label: object) -> str:
            return _ROW_START.sub(r"{}\g<0>", level(label, 10).translate(symbols))

        columns = options.pop("columns", None)
        plain = (
            pd.DataFrame(self if columns is None else self[columns])
            .rename(index=escape_label, columns=escape_label)
            .map(escape_label)
        )
        for axis in plain.axes:
            axis.names = [name and escape_label(name) for name in axis.names]
        return plain.to_latex(*arguments, **{"multirow": False} | options, escape=False)


def build_paper_table(document: Document, rows: Sequence[str] | None, measures: Sequence[str] | None) -> pd.DataFrame:
    if document.kind not in report_measures.COMPARISONS:
        raise UsageError("Only a study or a summary has such a table. For an audit, use to_frame(measures=True).")
    known = report_measures.distinct(document.results)
    scenarios = [report_measures.scenario_of(document, x.where) for x in known]
    factors = list(scenarios[0]) if known else []
    names = list(dict.fromkeys(x.name for x in known))
    user_measures = [name for name in to_list(document.settings.get("measures")) if name in names]
    varying = [name for name in factors if len({x[name] for x in scenarios}) > 1]
    defaults = [name for prefix in DEFAULT_MEASURES for name in names if re.fullmatch(rf"{prefix}(-\d.*)?", name)]
    measures = _validate_names("measure", defaults + user_measures if measures is None else measures, names)
    if user_measures and set(measures) <= set(user_measures):  # They are the same for every estimand.
        varying = [name for name in varying if name != "estimand"]
        default_rows = varying or [name for name in factors if name != "estimand"]
    else:
        default_rows = varying or factors
    keeps_order = rows is None
    rows = _validate_names("factor", default_rows if rows is None else rows, factors)
    if omitted := [name for name in varying if name not in rows and name != "estimand"]:
        raise UsageError(
            f"The scenarios differ in {' and '.join(omitted)} too. Add to rows, and select from the table."
        )
    rows += [name for name in varying if name not in rows]
    cells: dict[tuple[Any, ...], dict[str, str]] = {}
    methods = [report_measures.build_estimator(document, x.where) or "value" for x in known]
    for x, scenario, method in zip(known, scenarios, methods, strict=True):
        if x.name in measures:
            cells.setdefault((*(scenario[name] for name in rows), x.name), {})[method] = with_error(x.value, x.mcse)
    order: list[list[Any]] = [*(list(dict.fromkeys(x[name] for x in scenarios)) for name in rows), measures]
    if keeps_order:
        scenario_indices = _index_distinct(tuple(scenario[name] for name in rows) for scenario in scenarios)
        keys = sorted(cells, key=lambda key: (scenario_indices[key[:-1]], measures.index(key[-1])))
    else:
        keys = sorted(cells, key=lambda key: [levels.index(x) for levels, x in zip(order, key, strict=True)])
    index = pd.MultiIndex.from_tuples(keys, names=[*rows, "measure"])
    table = PaperTable([cells[key] for key in keys], index=index, columns=list(dict.fromkeys(methods))).fillna("")
    if not rows:
        return table.set_axis(index.get_level_values(0))
    return table.droplevel("measure") if len(measures) == 1 else table


def _index_distinct[T](values: Iterable[T]) -> dict[T, int]:
    return {value: index for index, value in enumerate(dict.fromkeys(values))}


def _validate_names(kind: str, requested: Sequence[str], choices: list[str]) -> list[str]:
    """Return `requested` as a list. Raise UsageError if a name is not in `choices`."""
    for name in (names := to_list(requested)):
        if name not in choices:
            raise build_unknown_name_error(kind, name, choices)
    return names
