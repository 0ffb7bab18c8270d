import shlex

import numpy as np
import pytest

import theory_checks as tc
from theory_checks.gate.config import PROFILES, Config, resolve_settings
from theory_checks.settings import Keywords, Settings

AUDIT = ["audit", "numpy:var", "--family", "norm(scale=0.5..2)", "--target", "var", "--n", "2..9", "--workers", "0"]


def test_each_layer_beats_those_before_it(project, monkeypatch):
    project.configure('profile = "thorough"\nmax-calls = 5000\nseed = 3')
    (project.root / "deep/er").mkdir(parents=True)
    monkeypatch.chdir("deep/er")
    settings = resolve_settings(seed=4, tolerance=None)
    assert (settings.points, settings.max_calls, settings.seed) == (100, 5000, 4)
    assert resolve_settings(profile="quick").points == 8
    assert resolve_settings(Config()) == Settings()


def test_no_profile_changes_what_a_verdict_means():
    assert {name for profile in PROFILES.values() for name in profile} <= {"points", "max_calls", "max_observations"}


def test_a_byte_order_mark_changes_nothing(project):
    project.write("pyproject.toml", "\ufeff[tool.theory-checks]\r\npoints = 3\r\n")
    assert resolve_settings().points == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tolerence = 0.1", "Did you mean 'tolerance'"),
        ("waiver = []", "Did you mean 'waivers'"),
        ('profile = "fast"', "quick, default, thorough"),
        ("points = 0", "pyproject.toml: Bad setting points=0"),
        ("max_calls = 2000\nmax-calls = 3000", "set twice"),
        ("out = 3", "out must be text"),
        ("points =", "Cannot read pyproject.toml"),
        ("[tool.theory_checks]\nseed = 1", "is called"),
        ('[tool.theory-checks.waivers]\nid = "a[b]"', "a table of its own"),
        ('waivers = [{id = "a[b]"}]', "needs a reason"),
        ('waivers = [{id = "unbiased", reason = "r"}]', "needs the id of a result"),
        ('waivers = [{id = "a[b]", reason = "r", expiry = 2030-01-01}]', "Did you mean 'expires'"),
        ('waivers = [{id = "a[b]", reason = "r", expires = "1/2/2030"}]', "year-month-day"),
        ('waivers = [{id = "a[b]", reason = "r"}, {id = "a[b]", reason = "s"}]', "two waivers"),
    ],
)
def test_a_wrong_configuration_is_refused(project, text, message):
    project.configure(text)
    with pytest.raises(tc.UsageError, match=message) as refusal:
        tc.Audit(np.var, model=tc.iid("norm"), target="var")
    assert str(project.root) not in str(refusal.value)


def test_a_printed_command_repeats_its_result_under_a_configuration(project):
    project.configure('level = 0.9\npoints = 3\nseed = "random"\nout = "build/theory"\nrtol = 0.001')
    assert project.cli(*AUDIT, "--claim", "unbiased", "--rtol", "0").exit_code == 1
    [first] = tc.load("build/theory").results
    project.cli(*shlex.split(first.replay)[1:], "--workers", "0")
    again = tc.load("theory-report/replay").document
    assert again.results == tc.load("build/theory").results == [first]
    assert (again.settings["points"], again.settings["rtol"]) == (3, 0)


def test_an_editor_is_offered_every_setting():
    assert set(Keywords.__annotations__) == set(Settings.model_fields) - {"journal"} | {"profile"}
