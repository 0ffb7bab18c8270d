"""The documentation's examples run and print what their pages show, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
VERDICTS = {
    "causal_study": ["not-applicable"] * 3,
    "conformal_prediction": ["pass", "fail"],
    "contaminated_data": ["fail"],
    "cox_model": ["not-applicable"],
    "gamma_fit": ["pass", "pass", "pass"],
    "instrumental_variable": ["fail"],
    "lasso_study": ["fail", "inconclusive"],
    "marginal_odds_ratio": ["fail", "pass"],
    "mixed_model": ["fail"],
    "own_data": ["fail"],
    "proportion_interval": ["fail"],
    "regression": ["pass", "fail", "fail"],
    "variance": ["fail", "pass"],
}


def examples_of(page):
    """Each Python block, and each command whose output is shown: its language, its code and that output."""
    blocks = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [(language, code, shown) for language, code, shown in blocks if language == "python" or shown]


def output_of(language, code, names, capsys):
    if language == "sh":
        program, *arguments = shlex.split(code)
        command = [sys.executable, "-X", "utf8", "-m", program.replace("-", "_"), *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False).stdout
    if file := re.match(r"# (\S+\.py)\n", code):
        Path(file[1]).parent.mkdir(exist_ok=True)
        Path(file[1]).write_text(code, encoding="utf-8")
    else:
        exec(code, names)
    return capsys.readouterr().out


def comparable(text):
    """Simulated decimals and numbers of replications may change with numpy's random streams."""
    text = re.sub(r"-?\d+\.\d+(e-\d+)?|\d+e-\d+", "#", " ".join(text.split()))
    return re.sub(r"[\d,]+(?= (fresh samples|replications|calls))", "#", text)


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_a_page_runs(page, tmp_path, monkeypatch, capsys):
    examples, names = examples_of(page), {"__name__": "__main__"}
    if any("tc.r(" in code for _, code, _ in examples) and not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    monkeypatch.chdir(tmp_path)
    for language, code, shown in examples:
        printed = comparable(output_of(language, code, names, capsys))
        for passage in re.split(r"^ *\.\.\.$", shown, flags=re.MULTILINE):
            assert comparable(passage) in printed


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda example: example.stem)
def test_an_example_finds_what_it_says(example):
    assert [result.verdict for result in runpy.run_path(str(example))["report"].results] == VERDICTS[example.stem]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        assert not anchor or anchor in anchors_of(file)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
