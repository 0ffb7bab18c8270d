"""Table formats that `summarize` reads, and the formats in which a report is exported."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import theory_checks as tc
from theory_reports.charts.figures import zip_chart
from theory_reports.document import ZipPlot

TABLE = pd.DataFrame({"estimate": np.random.default_rng(0).normal(size=200)})


def get_measure(report, name):
    measures = report.to_frame(measures=True)
    return measures[measures["name"] == name].iloc[-1]


def get_bias(source):
    return get_measure(tc.summarize(source, estimate="estimate", true=0), "bias")["value"]


def run_study(methods, **options):
    options = {"model": tc.iid("norm"), "target": 0.0, "n": 5, "replications": 50, "workers": 0} | options
    return tc.study(methods, **options)


def test_row_order_does_not_pair_methods():
    table = TABLE.assign(method=np.repeat(["first", "second"], 100))
    for rows in (table, table.sort_values("estimate")):
        report = tc.summarize(rows, estimate="estimate", true=0, method="method", reference="first")
        [measure] = [x for x in report["performance[second]"].measures if x.name == "relative-precision"]
        variances = table.groupby("method")["estimate"].var()
        assert measure.value == pytest.approx(100 * (variances["first"] / variances["second"] - 1))
        assert pd.isna(measure.mcse)


def test_note_on_failed_fits_is_true_for_row_without_se():
    table = TABLE.assign(se=1.0)
    table.loc[:19, ["estimate", "se"]] = [100.0, np.nan]
    report = tc.summarize(table, estimate="estimate", se="se", true=0, claims=["coverage"], allow_failures=0.2)
    assert get_measure(report, "bias")["value"] == pytest.approx(table["estimate"].mean())
    text = " ".join(str(report).split())
    assert "leaves out the fits that lack a value" in text and "leave out the failed fits" not in text


def test_latex_rows_do_not_start_with_bracket():
    report = run_study({"moments": lambda x: [x.mean(), x.var(ddof=1)]}, target=[0.0, 1.0])
    lines = report.table(rows=[], measures=["bias"]).to_latex().splitlines()
    assert [line.split()[0] for line in lines if "[" in line] == ["{}[0]", "{}[1]"]


def test_junit_root_has_only_schema_attributes(tmp_path):
    run_study({"mean": np.mean}, claims=["unbiased"]).save(tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert set(root.attrib) == {"tests", "failures", "errors"}


def test_markdown_summary_is_within_github_limit(tmp_path):
    methods = np.repeat([f"{'é' * 10_000}{index}" for index in range(4)], 2)
    table = pd.DataFrame({"method": np.tile(methods, 50), "scenario": np.repeat(range(50), 8)})
    table["estimate"] = np.random.default_rng(0).normal(size=400)
    tc.summarize(table, estimate="estimate", true=0, method="method", by="scenario").save(tmp_path)
    summary = (tmp_path / "summary.md").read_bytes()
    assert len(summary) < 2**20 and b"report.html has the rest." in summary


def test_zip_panels_share_only_extremes_of_axis():
    plots = [ZipPlot(where={"n": index}, level=0.95, low=[-index], high=[index]) for index in range(1, 51)]
    assert {tuple(panel.x.include) for panel in zip_chart("zip", plots).panels} == {(-50, 50, 1, 50)}


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "tar", "tar.gz", "tar.xz", "GZ"])
def test_compressed_csv_is_read(tmp_path, suffix):
    path = tmp_path / f"fits.csv.{suffix}"
    TABLE.to_csv(path, index=False)
    assert get_bias(path) == pytest.approx(TABLE["estimate"].mean())


def test_zstandard_csv_is_read(tmp_path):
    zstd = pytest.importorskip("compression.zstd")
    (tmp_path / "fits.csv.zst").write_bytes(zstd.compress(TABLE.to_csv(index=False).encode()))
    assert get_bias(tmp_path / "fits.csv.zst") == pytest.approx(TABLE["estimate"].mean())


def test_compressed_stata_file_is_read(tmp_path):
    TABLE.to_stata(tmp_path / "fits.dta.gz")
    assert get_bias(tmp_path / "fits.dta.gz") == pytest.approx(TABLE["estimate"].mean())


@pytest.mark.parametrize("constructor", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_narwhals_frame_is_summarized(constructor):
    columns = {"b": [1.0, 3.0, None, 5.0, 7.0], "method": ["x", "x", "x", "y", "y"], "id": [1, 2, 3, 1, 2]}
    options = {"estimate": "b", "true": 0, "method": "method", "replication": "id"}
    expected = tc.summarize(pd.DataFrame(columns), **options).table()
    assert tc.summarize(constructor(columns), **options).table().equals(expected)


@pytest.mark.parametrize(("suffix", "writer_name"), [("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_converted_study_table_has_unescaped_labels(tmp_path, suffix, writer_name):
    report = run_study({"-2LL": np.mean, "'quoted": np.median})
    report.save(tmp_path)
    path = tmp_path / f"converted.{suffix}"
    getattr(pd.read_csv(tmp_path / "replications.csv.gz"), writer_name)(path, index=False)
    assert tc.summarize(path).table().equals(report.table())


@pytest.mark.parametrize(
    "transform",
    [lambda x: x.rename(columns=str.upper), lambda x: x.iloc[:, ::-1], lambda x: x.sort_index(axis=1)],
    ids=["upper case", "reversed", "sorted"],
)
def test_study_table_is_read_after_header_changes(transform):
    report = run_study({"mean": np.mean, "median": np.median}, n=[5, 10], model=tc.iid("norm", scale=[1, 2]))
    actual = tc.summarize(transform(report.replications())).table()
    assert sorted(actual.to_numpy().tolist()) == sorted(report.table().to_numpy().tolist())


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="Rscript is not on PATH.")
def test_rdata_with_other_objects_beside_data_frame_is_read(tmp_path):
    r_source = """
        fit <- glm(am ~ wt, binomial, mtcars)
        others <- list(c(a = as.raw(1)), .BaseNamespaceEnv, as.environment("package:stats"), nls, ecdf(1:3))
        fits <- data.frame(estimate = c(1, 2, 3, 6), bytes = as.raw(1:4))
        save(fit, others, fits, file = "workspace.RData")
    """
    subprocess.run(["Rscript", "-e", r_source], cwd=tmp_path, check=True, timeout=60)
    assert get_bias(tmp_path / "workspace.RData") == pytest.approx(3)
