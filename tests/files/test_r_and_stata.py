"""Files that R wrote: see samples/make.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import theory_checks as tc
from theory_checks.errors import UsageError
from theory_checks.files.formats import read_table
from theory_checks.files.labels import to_labels

SAMPLES = Path(__file__).parent / "samples"


def labels(table, name):
    read = to_labels(table.column(name))
    return [read.levels[code] for code in read.codes]


def mean_estimate(file, **columns):
    return next(x.value for x in tc.summarize(file, **columns).results[0].measures if x.name == "mean-estimate")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(x.name for x in SAMPLES.iterdir() if x.suffix != ".R"))
def test_every_way_to_save_gives_the_same_table(name):
    table = read_table(SAMPLES / name, ["method", "b"])
    assert labels(table, "method") == ["N(0,1)", 'say "t"; 5 df', "N(0,1)"]
    assert_array_equal(table.numbers("b"), [0.25, -1234.5, np.nan])


def test_each_type_of_r_column():
    table = read_table(SAMPLES / "odd-objects.RData", ["b"])
    assert_array_equal(table.numbers("seed"), [2.0**53, -5, np.nan])
    assert labels(table, "seed") == [2**53 + 1, -5, None]
    assert labels(table, "arm") == ["a", None, "b"]
    assert_array_equal(table.numbers("visits"), [0, 1, 2])
    assert_array_equal(table.numbers("converged"), [1, np.nan, 0])
    assert_array_equal(table.numbers("count"), [1, np.nan, 3])
    for name in ("warnings", "limits", "nested", "root", "fit"):
        with pytest.raises(UsageError, match=f"'{name}' does not hold one number or label"):
            table.column(name)


def test_a_stata_column_gives_codes_as_numbers_and_value_labels_as_labels():
    table = read_table(SAMPLES / "labelled.dta", ["visits", "twice", "day"])
    assert_array_equal(table.numbers("visits"), [0, 1, 2])
    assert labels(table, "visits") == ["None", 1, 2]
    assert labels(table, "twice") == [1, 2, 3]


def test_a_stata_label_does_not_hide_a_number(tmp_path):
    counts = pd.DataFrame({"visits": np.int8([0, 0, 0, 1, 2, 3] * 10)})
    counts.to_stata(tmp_path / "v.dta", value_labels={"visits": {0: "None"}}, write_index=False)
    assert mean_estimate(tmp_path / "v.dta", estimate="visits", true=1) == pytest.approx(1)


@pytest.mark.parametrize("separator", "\t ,;")
@pytest.mark.parametrize("empty", ['""', ""])
@pytest.mark.parametrize("appended", [False, True])
def test_row_names_do_not_shift_the_columns_when_the_last_is_empty(tmp_path, separator, empty, appended):
    estimates = np.random.default_rng(0).normal(0.5, 0.1, 200)
    rows = "".join(f'"{1 if appended else i}"\t{i}\t{b}\t{empty}\n' for i, b in enumerate(estimates, 1))
    (tmp_path / "fits.txt").write_text(('"rep"\t"b"\t"error"\n' + rows).replace("\t", separator))
    assert mean_estimate(tmp_path / "fits.txt", estimate="b", true=0.5) == pytest.approx(estimates.mean())


def test_a_separator_inside_quotes_is_text(tmp_path):
    rows = "".join(f'"{i}" "N(0,1)" {i / 100}\n' for i in range(1, 101))
    (tmp_path / "fits.txt").write_text('"errors" "b"\n' + rows)
    assert mean_estimate(tmp_path / "fits.txt", estimate="b", true=0.5, by=["errors"]) == pytest.approx(0.505)
