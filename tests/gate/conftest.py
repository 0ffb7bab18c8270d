import sys
from textwrap import dedent

import pytest
from click.testing import CliRunner

from theory_checks.cli import main
from theory_reports import storage

HEAD = """
    import os
    import numpy as np, pytest
    import theory_checks as tc

    def audit(estimator, claims=("unbiased",), **options):
        usual = {"model": tc.iid("norm", scale=(0.5, 2)), "target": "var", "n": (2, 9), "points": 1, "workers": 0}
        return tc.Audit(estimator, claims=claims, **usual | options)

    def good(x, axis=-1):
        return np.var(x, axis=axis, ddof=1)
"""


class Project:
    """Somebody else's repository, as the current folder."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        (self.root / name).parent.mkdir(exist_ok=True, parents=True)
        (self.root / name).write_text(dedent(text), encoding="utf-8")
        self.forget()

    def write_audits(self, *lines, file="test_a.py"):
        self.write(file, HEAD + "".join(f"\n    {line}" for line in lines))

    def configure(self, text=""):
        self.write("pyproject.toml", "[tool.theory-checks]\n" + dedent(text))

    def cli(self, *words, **options):
        return CliRunner().invoke(main, words, catch_exceptions=False, **options)

    def keep_baseline(self):
        (self.root / "theory-report/results.json").rename(self.root / "baseline.json")

    @property
    def document(self):
        return storage.load(self.root / "theory-report")

    def forget(self):
        for name, module in list(sys.modules.items()):
            places = [vars(module).get("__file__"), *getattr(vars(module).get("__path__"), "_path", ())]
            if any(str(place).startswith(str(self.root)) for place in places):
                del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # Drawing the page is most of a small run, and has its own tests.
    monkeypatch.delitem(storage.VIEWS, "report.html")
    project = Project(tmp_path)
    project.configure()
    yield project
    project.forget()


@pytest.fixture
def run(project, capsys):
    """pytest runs inside this process, which spares the imports."""

    def run(*words):
        project.forget()
        status = pytest.main(["-q", "-rA", "--capture=sys", *words])
        return status, "".join(capsys.readouterr())

    return run
