"""The theorems' page is current, and the three extensions work as their page says."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import theory_checks as tc
from theory_checks.claims.registry import CLAIMS
from theory_checks.theorems import spec as verification
from theory_checks.theorems.page import page

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def examples():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / "contributing.md").read_text("utf-8"), re.DOTALL):
        exec(block, names)
    return names


def test_the_page_of_theorems_is_current():
    advice = "Run: python -m theory_checks.theorems.page docs/theorems.md"
    assert (DOCS / "theorems.md").read_text("utf-8") == page(), advice


def test_a_new_family_needs_no_edit_to_a_theorem(run, examples):
    results = run("rayleigh", families=[examples["rayleigh"]])
    assert {x.id: x.reason for x in results.values() if x.verdict != "pass"} == {}
    assert {"cramer-rao-bound[rayleigh]", "moments-standard-error[rayleigh]"} <= results.keys()
    assert "cramer-rao-attained[rayleigh]" not in results  # x̄ is not efficient here


def test_a_new_theorem_is_one_declaration(run, examples, monkeypatch):
    monkeypatch.setattr(verification, "THEOREMS", [replace(examples["variance_of_variance"], n=(10, 20))])
    [sound] = run("variance").values()
    [broken] = run("variance", use={"sample_variance": lambda x, axis=-1: np.var(x[..., ::2], axis, ddof=1)}).values()
    assert (sound.verdict, broken.verdict) == ("pass", "fail")


@pytest.mark.parametrize(("distribution", "verdict"), [("norm", "pass"), ("expon", "fail")])
def test_a_new_claim_is_one_class(examples, monkeypatch, distribution, verdict):
    monkeypatch.setitem(CLAIMS, "median-unbiased", examples["MedianUnbiased"])
    model = tc.iid(distribution, scale=1)
    report = tc.audit(np.mean, model=model, target="mean", n=5, claims=["median-unbiased"], workers=0)
    assert report["median-unbiased"].verdict == verdict
