import subprocess
import sys

import numpy as np
import pytest

import theory_checks as tc
from theory_checks.errors import UsageError


@pytest.mark.parametrize(("name", "module", "extra"), [("a.parquet", "pyarrow", "parquet"), ("a.rds", "rdata", "r")])
def test_a_file_that_needs_an_extra_names_it(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"theory-checks\[{extra}\]"):
        tc.summarize(tmp_path / name, estimate="b", true=0)


def test_only_svg_is_saved_without_the_extra(tmp_path, monkeypatch):
    report = tc.study(np.mean, model=tc.iid("norm"), target="mean", n=[5, 10], replications=50, workers=0)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    report.save_chart(report.chart_names()[0], tmp_path / "chart.svg")
    with pytest.raises(UsageError, match=r"theory-checks\[export\]"):
        report.save_chart(report.chart_names()[0], tmp_path / "chart.png")
    assert [path.name for path in tmp_path.iterdir()] == ["chart.svg"]


def test_a_study_is_saved_and_read_again_without_pyarrow(tmp_path):
    script = """
import sys
sys.modules["pyarrow"] = None
import numpy as np, theory_checks as tc
study = tc.study(np.mean, model=tc.iid("norm"), target="mean", n=[5, 10], replications=50, workers=0)
study.save("out")
assert tc.summarize("out/replications.csv.gz").table().equals(study.table())
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
