"""Made-up documents in the shape that the engine writes, so that renderers are tested without running it."""

import shutil
from math import exp, pi, sqrt
from random import Random

import pytest

from theory_reports import html
from theory_reports.document import (
    Assessment,
    Change,
    Document,
    Effect,
    Figure,
    Incident,
    Measure,
    Point,
    Probe,
    Provenance,
    Result,
    Rung,
    Series,
    Waiver,
    ZipPlot,
)

FAMILIES = ["normal", "normal-mean", "normal-variance", "bernoulli", "poisson", "exponential", "gamma"]


class Make:
    @staticmethod
    def effect(value=0.0, half_width=0.03, **fields):
        defaults = {"name": "bias", "unit": "sd", "tolerance": 0.005, "margin": 0.05}
        return Effect(**defaults | {"value": value, "low": value - half_width, "high": value + half_width} | fields)

    @staticmethod
    def probe(*effects, n=10, outcome="holds", parameters=None, **fields):
        point = Point(n=n, parameters=parameters or {"loc": 0, "scale": 1})
        return Probe(point=point, outcome=outcome, replications=1000, effects=list(effects), **fields)

    @staticmethod
    def result(verdict="pass", claim="unbiased", subject="normal", **fields):
        name = f"{claim}[{subject}]"
        defaults = {"id": name, "reason": f"The reason for {name}.", "replay": f"theory-checks replay . '{name}'"}
        return Result(claim=claim, subject=subject, verdict=verdict, **defaults | fields)

    @staticmethod
    def document(*results, **fields):
        return Document(results=list(results), **{"kind": "audit", "title": "An audit", "seed": 1} | fields)

    def searched(self, claim="unbiased", subject="normal", biased=False, points=25, **fields):
        """A result with probes and measures all over a wide range."""
        rng, probes, measures = Random(claim + subject), [], []
        for i in range(points):
            n = round(2 * 500 ** rng.random()) if i else 2
            loc, scale = (rng.choice([-1, 1]) * 10 ** rng.uniform(0, 14), 10 ** rng.uniform(-6, 6)) if i else (0, 1)
            bias, sd = rng.gauss(0, 0.005) - biased / sqrt(2 * n), scale / sqrt(n)
            outcome = "holds" if abs(bias) < 0.035 else "suspect" if i else "refuted"
            probes.append(self.probe(self.effect(bias), n=n, outcome=outcome, parameters={"loc": loc, "scale": scale}))
            values = {"bias": bias * sd, "empirical-se": sd * rng.gauss(1, 0.01), "cramer-rao-bound": sd**2}
            where = probes[-1].point.model_dump()
            measures += [Measure(name=k, value=x, mcse=sd / 100, where=where) for k, x in values.items()]
        described = {
            "statement": "The mean of the estimator is the true value.",
            "formula": r"\operatorname{E} T = \tau(\theta)",
            "model": f"independent draws from the {subject} family",
            "estimator": "sample_variance",
            "target": "the variance",
            "truth": "a closed form",
            "ranges": {"loc": "-1e14 to 1e14", "scale": "1e-6 to 1e6"},
            "sizes": "2 to 1,000",
            "estimator_calls": 1000 * points,
            "counterexample": probes[0].point if biased else None,
        }
        verdict = "fail" if biased else "pass"
        return self.result(verdict, claim, subject, probes=probes, measures=measures, **described | fields)

    def laddered(self, claim="consistent", subject="normal", **fields):
        probes = []
        for spread in (1.2, 1.6, 2.1):
            errors = {n: spread / sqrt(n) for n in (64, 256, 16384)}
            effects = {n: self.effect(x, x / 4, name="error", side="above") for n, x in errors.items()}
            ladder = [Rung(n=n, replications=70, effect=effect) for n, effect in effects.items()]
            probes.append(self.probe(n=16384, parameters={"scale": spread}, ladder=ladder))
        return self.result("pass", claim, subject, probes=probes, **fields)

    @staticmethod
    def figure(name="sampling", label="Simulated"):
        xs = [i / 4 for i in range(-14, 15)]
        density = [exp(-x * x / 2) / sqrt(2 * pi) for x in xs]
        series = [Series(label=label, mark=mark, x=xs, y=density) for mark in ("bars", "exact")]
        return Figure(id=name, title="The sampling distribution", x_label="Error", y_label="Density", series=series)

    @staticmethod
    def zip_plot(where, shift=0.0):
        rng = Random(1)
        centres = [(rng.gauss(shift, 1), 1.96 * rng.uniform(0.8, 1.2)) for _ in range(200)]
        return ZipPlot(where=where, level=0.95, low=[c - w for c, w in centres], high=[c + w for c, w in centres])

    def verification(self, claims=28):
        names = [f"statsmodels-{i}" if i < 3 else f"theorem-{i}" for i in range(claims)]
        builders = [(name, self.laddered if i % 5 == 4 else self.searched) for i, name in enumerate(names)]
        results = [build(name, family) for name, build in builders for family in FAMILIES]
        return self.document(*results, kind="verify", title="The theorems", figures=[self.figure()])

    def troubled(self, text="np.var"):
        """Every verdict and every part of the document, with `text` wherever a user's words can appear."""
        point = Point(n=2, parameters={text: text})
        odd = [self.probe(self.effect(name=text, unit=text, component=text), parameters={text: x}) for x in (text, "b")]
        words = dict.fromkeys(["statement", "model", "estimator", "target", "truth", "sizes", "reason", "replay"], text)
        results = [
            self.searched(biased=True, hints=["Divide by n - 1."], figures=[self.figure(label=text)]),
            self.laddered(),
            self.result("inconclusive", "coverage", zip_plots=[self.zip_plot({"n": 5, "parameters": {text: 1}}, 0.6)]),
            self.result("not-applicable", "attains-bound"),
            self.result("fail", "no-worse", waiver=Waiver(reason=text, expires="2099-01-01"), counterexample=point),
            self.result(
                "error",
                text,
                text,
                formula=rf"\text{{{text}}}",
                ranges={text: text},
                probes=odd,
                hints=[text],
                incidents=[Incident(kind="failed", cause=text, count=3, out_of=1000, first=point)],
                measures=[Measure(name=text, value=1, mcse=0.1, where={text: text}, component=text)],
                **words,
            ),
        ]
        return self.document(
            *results,
            title=text,
            settings={text: text},
            provenance=Provenance(created=text, versions={text: text}, git_commit=text, source_hashes={text: text}),
            changes=[
                Change(id="unbiased[normal]", kind="new-failure"),
                Change(id=text, kind="disappeared", detail=text),
            ],
        )

    def study(self, sizes=(50, 250), shapes=("flat", "skewed")):
        """Three methods in each scenario of a table of results."""
        results = []
        for where in ({"model": m, "size": n, "shape": s} for m in ("Cox", "Exp", "RP") for n in sizes for s in shapes):
            bias = {"Cox": 0.01, "Exp": 0.9, "RP": -0.2}[where["model"]] / sqrt(where["size"]) * len(where["shape"]) / 5
            values = {"bias": bias, "empirical-se": 1 / sqrt(where["size"]), "coverage": 0.95 - bias**2}
            values["replications"] = 1000
            measures = [Measure(name=name, value=x, mcse=0.007, where=where) for name, x in values.items()]
            fields = {"measures": measures, "zip_plots": [self.zip_plot(where, 8 * bias)], "gated": False}
            assessment = Assessment(defect="biased", measure=measures[0], severity=bias, confirmed=True, claimed=False)
            fields["assessments"] = [assessment] if where["model"] == "Exp" else []
            name = f"performance{[*where.values()]}"
            results.append(self.result("not-applicable", "performance", where["model"], id=name, **fields))
        return self.document(
            *results, kind="summarize", seed=None, settings={"method": "model", "by": ["size", "shape"]}
        )


@pytest.fixture(scope="session")
def make():
    return Make()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if executable is None:
        pytest.skip("no Chromium was found on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a document's report. Any request beyond the file itself, and any console message, fails the test."""
    file, complaints, pages = tmp_path / "report.html", [], []

    def open_report(document, fragment="", **options):
        file.write_text(html.render(document), encoding="utf-8")
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or complaints.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.goto(file.as_uri() + fragment)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []
