"""R functions, on real R."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import theory_checks as tc
from theory_checks.cli import main
from theory_checks.methods.columns import AmbiguousOutputError
from theory_checks.methods.r.process import RError, RWarning
from theory_checks.simulation.fingerprint import Fingerprint

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
NORMAL = {"model": tc.iid("norm", loc=0, scale=1), "target": "scale", "n": 10, "points": 1}


def test_a_missing_r_says_how_to_install_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(tc.UsageError, match="apt install r-base-core"):
        tc.r("mad")


@needs_r
class TestValues:
    @pytest.mark.parametrize(
        "value",
        [
            'c(start = as.Date("2020-01-01"))',
            "c(start = Sys.time())",
            "as.POSIXlt(c(start = Sys.time()))",
            'as.difftime(c(fit = 1), units = "secs")',
            'factor(c(a = "u"))',
            'structure("text", note = globalenv())',
            'data.frame(day = I(c(a = as.Date("2020-01-01"))))',
            "aggregate(mpg ~ am, mtcars, range)",
            "table(mtcars$am, mtcars$vs)",
        ],
    )
    def test_value_with_attributes_leaves_the_protocol_aligned(self, value):
        assert tc.r(f"function(x) list(estimate = x, extra = {value})")(2.0)["estimate"] == 2
        assert tc.r("sum")([1, 2]) == 3

    def test_confint_columns_are_read(self, read):
        fit = tc.r("function(x) { fit <- lm(x ~ 1); cbind(coef(summary(fit)), confint(fit)) }")([1, 2, 4, 9])
        table = read(fit, level=0.95)
        assert_allclose((table.high - table.estimate) / table.se, stats.t.ppf(0.975, 3))

    def test_conf_level_attribute_is_checked(self, read):
        limits = tc.r("function(x) t.test(x)$conf.int")([1, 2, 4, 9])
        assert read(limits, returns="interval", level=0.95).loc[0].tolist() == limits.tolist()
        with pytest.raises(AmbiguousOutputError, match=r"conf\.level"):
            read(limits, returns="interval", level=0.9)

    def test_numbers_round_trip_exactly(self):
        x = np.r_[np.random.default_rng(0).normal(size=20_000), 5e-324, 1.7976931348623157e308, -0.0, -np.inf, np.nan]
        assert tc.r("identity")(x).tobytes() == x.tobytes()
        assert np.isnan(tc.r("function() c(NA, NA_integer_, NA_real_, NaN)")()).all()

    @pytest.mark.parametrize(
        ("value", "in_r"),
        [
            (np.array([1, 2**40]), "c(1, 2^40)"),
            (np.array([1, np.nan]), "c(1, NaN)"),
            (pd.Series([1, np.nan]), "c(1, NA)"),
            (pd.Series([1, None], dtype="Int64"), "c(1, NA)"),
            (np.ma.masked_equal([1, 2], 2), "c(1, NA)"),
            (np.arange(6.0).reshape(2, 3), "rbind(c(0, 1, 2), c(3, 4, 5))"),
            (pd.Series([True, None], dtype="boolean"), "c(TRUE, NA)"),
            (["é\n", None, "NA"], r'c("\u00e9\n", NA, "NA")'),
            (pd.Categorical(["a", None], ["b", "a"], ordered=True), 'ordered(c("a", NA), c("b", "a"))'),
            ({"a": True, "b": [np.zeros(0), None]}, "list(a = TRUE, b = list(numeric(), NULL))"),
            (
                pd.DataFrame({"x": [0.5, 1], "g": pd.Categorical([7, 3]), "t": ["u", None], "l": [True, False]}),
                'data.frame(x = c(0.5, 1), g = factor(c(7, 3)), t = c("u", NA), l = c(TRUE, FALSE))',
            ),
        ],
    )
    def test_arguments_are_converted_to_r(self, value, in_r):
        assert tc.r(f"function(x) identical(x, {in_r})")(value) == 1

    @pytest.mark.parametrize("value", [np.array([1j]), np.array([2**53 + 1]), ["a", 1], pd.Timestamp(0)])
    def test_lossy_conversion_is_refused(self, value):
        with pytest.raises(TypeError, match="R can"):
            tc.r("identity")(value)

    def test_options_are_passed_by_name(self):
        assert tc.r("mean")([1, 2, 3, 4, 100], trim=0.2) == 3

    def test_results_are_converted_to_python(self):
        code = "function() list(a = c(u = 1, v = 2), b = list(1L, 'é'), m = matrix(1:6, 2), f = sum, d = head(cars, 1))"
        value = tc.r(code)()
        assert value["a"].to_dict() == {"u": 1, "v": 2} and value["b"] == (1, "é") and value["f"] is None
        assert value["m"].tolist() == [[1, 3, 5], [2, 4, 6]]
        assert value["d"].to_dict("list") == {"speed": [4], "dist": [2]}

    def test_hypothesis_test_is_read(self, read, data):
        ours = read(tc.r("function(x, y) t.test(x, y, conf.level = 0.9)")(data.x - 3, data.z))
        theirs = read(stats.ttest_ind(data.x - 3, data.z, equal_var=False))
        assert_allclose(ours[theirs.columns], theirs)
        assert list(read(tc.r("shapiro.test")(data.x))) == ["pvalue"]
        assert list(read(tc.r("cor.test")(data.x, data.y), ["estimate"]).index) == ["cor"]
        with pytest.raises(AmbiguousOutputError, match=r"conf\.level = 0\.95"):
            read(tc.r("t.test")(data.x))

    @pytest.mark.parametrize(
        ("fit", "interval"),
        [
            ("lm(y ~ x + z, d[1:9, ])", "confint"),
            ("glm(died ~ x, binomial, d)", "confint.default"),
            ("glm(y ~ x, gaussian, d[1:9, ])", "confint.lm"),
            ("survival::coxph(survival::Surv(time, died) ~ x + z, d)", "confint"),
        ],
    )
    def test_a_model_is_read_as_r_summarises_it(self, read, data, fit, interval):
        if "survival" in fit and not tc.r("function() requireNamespace('survival')")():
            pytest.skip("R has no survival package")
        table = read(tc.r(f"function(d) {fit}")(data))
        summary = tc.r(f"function(d) coef(summary({fit}))")(data)
        limits = tc.r(f"function(d) {interval}({fit}, level = 0.9)")(data)
        assert list(table.index) == list(summary.index)
        assert_allclose(table[["estimate", "se", "pvalue"]], summary.iloc[:, [0, -3, -1]])
        assert_allclose(table[["low", "high"]], read(limits, returns="interval"))

    def test_a_files_own_methods_are_found_and_vcov_is_read_by_name(self, read, tmp_path):
        (file := tmp_path / "fit.R").write_text(
            "fit <- function() structure(list(), class = 'mine')\n"
            "coef.mine <- function(object) c(a = 1, b = 2)\n"
            "vcov.mine <- function(object) matrix(diag(c(1, 9, 4)), 3, dimnames = rep(list(c('s', 'b', 'a')), 2))\n"
        )
        assert read(tc.r(file, "fit")()).se.to_dict() == {"a": 2, "b": 3}


@needs_r
class TestProcess:
    def test_errors_warnings_and_printing_are_pythons(self, capsys):
        noisy = tc.r("function(x) { cat('X\\n'); message('note'); system('echo shell'); warning('odd'); stop(x) }")
        with pytest.warns(RWarning, match="odd"), pytest.raises(RError, match=r"^singular$"):
            noisy("singular")
        assert capsys.readouterr().out == "X\nnote\nshell\n"
        assert tc.r("sum")([1, 2]) == 3 and not capsys.readouterr().out

    def test_it_is_seeded_for_each_call(self):
        draw = tc.r("function() runif(1)")
        assert draw(rng=np.random.default_rng(1)) == draw(rng=np.random.default_rng(1))
        assert draw(rng=np.random.default_rng(1)) != draw(rng=np.random.default_rng(2))
        np.random.seed(0)
        first, second = draw(), draw()
        np.random.seed(0)
        assert draw() == first != second

    def test_one_r_is_kept_until_it_crashes(self):
        pid = tc.r("Sys.getpid")
        first = pid()
        assert pickle.loads(pickle.dumps(pid))() == first
        with pytest.raises(RError, match="exit status 3"):
            tc.r("function() quit(status = 3)")()
        assert pid() != first

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_process_has_its_own(self):
        pid = tc.r("Sys.getpid")
        ours = pid()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(pid) != ours
        assert pid() == ours

    def test_busy_r_process_exits_with_python_and_leaves_no_files(self, tmp_path):
        os.mkfifo(alive := tmp_path / "alive")
        code = f"function() {{ f <- fifo('{alive}', 'w', TRUE); writeLines(tempdir(), f); flush(f); repeat {{}} }}"
        python = subprocess.Popen([sys.executable, "-c", f"import theory_checks as tc; tc.r({code!r})()"])
        with alive.open() as pipe:
            folder = Path(pipe.readline().strip())
            assert folder.is_dir()
            python.kill()
            python.wait()
            assert pipe.read() == ""  # It ends when R does.
        for _ in range(600):
            time.sleep(0.1 * folder.exists())
        assert not folder.exists()

    def test_a_files_content_is_the_functions_state(self, tmp_path):
        (file := tmp_path / "fit.R").write_text("fit <- function() 1")
        before = tc.r(file, "fit")
        file.write_text("fit <- function() 2")
        after = tc.r(file, "fit")
        assert (before(), after(), after.__name__) == (1, 2, "fit in R")
        assert Fingerprint(before).digest != Fingerprint(after).digest == Fingerprint(tc.r(file, "fit")).digest
        with pytest.raises(tc.UsageError, match="defines no function mean"):
            tc.r(file, "mean")()


@needs_r
class TestAudits:
    @pytest.mark.parametrize(("scale", "verdict"), [("normal", "pass"), (1, "fail")])
    def test_agreement(self, scale, verdict):
        def mad(x):
            return stats.median_abs_deviation(x, scale=scale)

        report = tc.audit(mad, reference=tc.r("function(x) mad(x)"), claims=["agrees"], workers=1, **NORMAL)
        assert report["agrees"].verdict == verdict

    @pytest.mark.parametrize("code", ["function(x) mad(x", "1 + 1", "library(no.such.package)"])
    def test_code_that_gives_no_function_is_refused(self, code):
        with pytest.raises(tc.UsageError, match="cannot be loaded"):
            tc.audit(tc.r(code), claims=["unbiased"], workers=0, **NORMAL)

    def test_a_file_on_the_command_line(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("fit.R").write_text("my.fit <- function(x, shift) mean(x) + shift")
        command = (
            "audit fit.R:my.fit --family norm(loc=0) --target loc --n 5 --claim unbiased --workers 0 --points 1 --kwarg"
        )
        result = CliRunner().invoke(main, [*command.split(), "shift=1"])
        assert result.exit_code == 1 and "my.fit in R" in result.output
