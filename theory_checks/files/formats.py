"""Open a table, whatever its format."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
lazy from compression import zstd

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.typing import IntoFrame
from pandas.io.common import get_handle, infer_compression
from python_calamine import CalamineWorkbook, SheetTypeEnum

from theory_checks.errors import UsageError, build_unknown_name_error, require_extra
from theory_checks.files.delimited import read_delimited
from theory_checks.files.header import HEAD, folded, header_position, likeness
from theory_checks.files.margins import tidied
from theory_checks.files.r import read_frames
from theory_checks.files.table import Table
from theory_checks.introspection import describe_exception

type Source = str | PathLike[str] | pd.DataFrame | IntoFrame


def read_table(
    source: Source,
    wanted: Collection[str],
    labels: Collection[str] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """`wanted` holds the names of the columns in use, by which the header and the sheet are found.

    `labels` are those of them that describe a row, and whose cells may be merged over several.
    """
    if decimal not in (None, ".", ","):
        raise UsageError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    if isinstance(source, pd.DataFrame):
        table = _from_frame("the DataFrame", source)
    elif isinstance(source, str | PathLike):
        table = _from_file(Path(source).expanduser(), wanted, labels, sheet, encoding)
    else:
        table = _from_frame("the DataFrame", _convert_to_pandas(source))
    if table.without_blank_rows().frame.empty:
        raise UsageError(f"There are no rows of data in {table.name}.")
    return replace(table, decimal=decimal, is_file=isinstance(source, str | PathLike))


def _convert_to_pandas(source: Any) -> pd.DataFrame:
    """Convert any frame that narwhals supports. `to_pandas` is not used, because for polars it requires pyarrow."""
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise UsageError(f"A table is a path or a DataFrame (pandas, polars, pyarrow), not a {type(source).__name__}.")
    return pd.DataFrame({column.name: _convert_column(column) for column in frame.iter_columns()})


def _convert_column(column: nw.Series[Any]) -> Any:
    if column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count()):
        return column.to_numpy()
    return pd.Series(column.to_list(), dtype=object)


def _read_bytes(path: Path) -> bytes:
    """Decompress according to the suffix of `path`, as pandas does."""
    if infer_compression(path, "infer") == "zstd":  # pandas would require the package zstandard.
        return zstd.decompress(path.read_bytes())
    with get_handle(path, "rb", compression="infer", is_text=False) as handles:
        return handles.handle.read()


def _get_format_suffix(path: Path) -> str:
    """pandas also reads compressed Stata files, such as fits.dta.gz."""
    if infer_compression(path, "infer") and ".dta" in map(str.lower, path.suffixes):
        return ".dta"
    return path.suffix.lower()


def _from_file(
    path: Path, wanted: Collection[str], labels: Collection[str], sheet: str | None, encoding: str | None
) -> Table:
    if not path.exists() or (path.is_dir() and path.suffix.lower() != ".parquet"):
        raise UsageError(f"There is no file {path.name if path.is_absolute() else str(path)!r}.")
    try:
        match _get_format_suffix(path):
            case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
                return tidied(Table(path.name, _choose(path, dict(_sheets(path, wanted, labels)), wanted, sheet)))
            case ".rds" | ".rda" | ".rdata":
                return _from_frame(path.name, _choose(path, read_frames(path), wanted, sheet))
            case ".dta":
                return _from_stata(path, wanted)
            case ".parquet" | ".pq" | ".feather" | ".arrow" as suffix:
                require_extra("parquet", "pyarrow", "Reading Parquet and Feather files")
                read = pd.read_parquet if suffix in (".parquet", ".pq") else pd.read_feather
                return _from_frame(path.name, read(path))
        data = _read_bytes(path)
        text = data.decode(encoding or json.detect_encoding(data), "backslashreplace").removeprefix("\ufeff")
        frame, separator = read_delimited(text, wanted)
        return tidied(Table(path.name, frame, separator=separator))
    except UsageError:
        raise
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        cause = describe_exception(error).replace(str(path), path.name)
        raise UsageError(f"{path.name} could not be read: {cause}.") from error


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return Table(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _sheets(path: Path, wanted: Collection[str], labels: Collection[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    is_excel, outputs = path.suffix.lower() != ".ods", set(map(folded, wanted)) - set(map(folded, labels))
    with CalamineWorkbook.from_path(path) as book:
        for name in (x.name for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet):
            sheet = book.get_sheet_by_name(name, load_merged_cells=is_excel)
            if not (cells := np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)).size:
                continue
            position = header_position(cells[:HEAD].tolist(), wanted)
            header = [int(x) if isinstance(x, float) and x.is_integer() else x for x in cells[position]]
            # A merged label belongs to all its rows, and is stored only in the first. A merged estimate is still one.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if is_excel else ():
                if position < top < len(cells) and left < len(header) and folded(header[left]) not in outputs:
                    cells[top : bottom + 1, left] = cells[top, left]
            yield name, pd.DataFrame(cells, range(1, len(cells) + 1), header, object).iloc[position + 1 :]


def _from_stata(path: Path, wanted: Collection[str]) -> Table:
    codes = pd.read_stata(path, convert_categoricals=False, convert_dates=False)
    shown = codes.copy()
    for name in codes.columns[codes.columns.map(folded).isin(map(folded, wanted))]:
        with suppress(ValueError, OverflowError):  # Codes that share a label stay codes, as do dates out of range.
            shown[name] = pd.read_stata(path, columns=[name])[name]
    return replace(_from_frame(path.name, shown), codes=codes.set_axis(codes.index + 1))


def _choose(path: Path, tables: dict[str, pd.DataFrame], wanted: Collection[str], sheet: str | None) -> pd.DataFrame:
    """The sheet or R object that was named, or else the only one that has the wanted columns."""
    if not tables:
        raise UsageError(f"There is no table in {path.name}.")
    if sheet is not None:
        if named := [table for name, table in tables.items() if folded(name) == folded(sheet)]:
            return tables.get(sheet, named[0])
        raise build_unknown_name_error("sheet", sheet, tables)
    found = {name: likeness(list(table), wanted)[0] for name, table in tables.items()}
    best = [name for name in tables if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]]:
        raise UsageError(f"{path.name} has these columns in {' and '.join(map(repr, best))}. Choose one with --sheet.")
    return tables[best[0]]
