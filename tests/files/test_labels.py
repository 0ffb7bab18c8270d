import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import theory_checks as tc
from theory_checks.cli.summarize import summarize
from theory_checks.errors import UsageError
from theory_checks.files.labels import to_labels


def means(report):
    return {
        tuple(x.where.values()): x.value
        for result in report.results
        for x in result.measures
        if x.name == "mean-estimate"
    }


def study(*methods):
    """The estimates of each method average to its position."""
    rows = [(*method, rep, position + rep - 1) for position, method in enumerate(methods) for rep in range(3)]
    return pd.DataFrame(rows, columns=["model", "variant", "rep", "b"])


def test_labels_join_only_where_they_cannot_differ():
    labels = to_labels(pd.Series(["cc", "cc", " CC", "CC", "50", "50.0", "1.1", "1.10", "1,000", "1"]))
    expected = ["cc", "cc", "CC", "CC", 50, 50, "1.1", "1.10", "1,000", 1]
    assert [labels.levels[code] for code in labels.codes] == expected
    assert labels.lookalikes == [["cc", "CC"], ["1.1", "1.10"]]
    assert to_labels(pd.Series([0.1, np.nan], dtype="float32")).levels == [0.1, None]


def test_a_stray_spelling_is_refused():
    with pytest.raises(UsageError, match="'cc' in row 2 only, and 'CC' elsewhere"):
        tc.summarize(pd.DataFrame({"method": ["CC", "cc", "CC"], "b": 1.0}), estimate="b", true=0, method="method")


def test_methods_t_and_capital_t_are_kept_apart_and_named():
    table = pd.DataFrame({"method": ["t"] * 200 + ["T"] * 100, "b": [0.0] * 200 + [1.0] * 100})
    report = tc.summarize(table, estimate="b", true=0, method="method")
    assert means(report) == {("t",): 0, ("T",): 1}
    assert "'t' and 'T'" in report.results[0].hints[0]
    with pytest.raises(UsageError, match="method"):
        tc.summarize(table, estimate="b", true=0, method="method", reference="t.")


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ({"method": ["model", "variant"], "reference": "ols / HC3"}, [("ols",), ("ols / HC3",), ("lad",)]),
        ({"method": "model", "by": "variant"}, [("ols", None), ("ols", "HC3"), ("lad", None)]),
        ({"method": "variant", "by": "model"}, [("(none)", "ols"), ("HC3", "ols"), ("(none)", "lad")]),
    ],
)
def test_a_method_in_two_columns_with_one_sometimes_empty(roles, expected):
    table = study(("ols", None), ("ols", "HC3"), ("lad", ""))
    report = tc.summarize(table, estimate="b", true=0, replication="rep", **roles)
    assert means(report) == {where: position for position, where in enumerate(expected)}


def test_two_methods_never_get_one_name():
    report = tc.summarize(study(("x", ""), ("", "x")), estimate="b", true=0, method=["model", "variant"])
    assert means(report) == {("model='x'",): 0, ("variant='x'",): 1}


def test_a_row_with_no_label_at_all_is_refused():
    with pytest.raises(UsageError, match="names no method in row 4"):
        tc.summarize(study(("x", ""), ("", "")), estimate="b", true=0, method=["model", "variant"])


def test_the_command_takes_method_twice(tmp_path):
    study(("ols", ""), ("ols", "HC3")).to_csv(tmp_path / "fits.csv", index=False)
    options = ["--estimate=b", "--true=0", "--method=model", "--method=variant", f"--out={tmp_path / 'report'}"]
    done = CliRunner().invoke(summarize, [str(tmp_path / "fits.csv"), *options])
    assert done.exit_code == 0 and "ols / HC3" in done.output
