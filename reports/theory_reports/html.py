"""The report: one page that needs no network and no script."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256

from theory_reports import evidence, formatting, measures
from theory_reports.charts import build_lead_chart, document_charts, svg
from theory_reports.charts.effects import gauge
from theory_reports.charts.plot import series_colour, series_mark
from theory_reports.detail import details
from theory_reports.document import Document, grouped
from theory_reports.formulas import mathml
from theory_reports.overview import CHANGES, Overview, by_label, remarks, waiver_text
from theory_reports.study import build_highlight
from theory_reports.templating import asset, environment, resolve_light_style

KINDS = {
    "verify": "Verification report",
    "audit": "Audit report",
    "survey": "Survey of an estimator",
    "pytest": "Test report",
    "study": "Simulation study",
    "summarize": "Summary of a simulation study",
    "estimate": "Estimates from data",
}


def render(document: Document) -> str:
    overview = Overview(document)
    script = asset("page.js") + asset("explorer.js")
    tables = overview.measure_tables
    charts = list(document_charts(document, overview.study))
    has_explorer = overview.study is not None and overview.study.is_large
    present = {
        "claims": overview.judged,
        "measures": tables or has_explorer,
        "figures": charts,
        "details": not document.conclusion,
    }
    is_study = document.kind in (*measures.COMPARISONS, "estimate")
    middle = ["measures", "figures", "details"] if is_study else ["measures", "details", "figures"]
    sections = ["claims", *middle, "methods", "limits", "provenance"]
    results, every = document.results, details(overview)
    cross_checks = (detail for detail in every if detail.entry.result.claim.startswith("statsmodels-"))
    template = environment().get_template("report.html")
    return template.render(
        document=document,
        kind=KINDS[document.kind],
        overview=overview,
        sections=[section for section in sections if present.get(section, True)],
        lead_chart=build_lead_chart(overview),
        has_explorer=has_explorer,
        explorer_config=json.dumps(_build_explorer_config(overview)) if has_explorer else "",
        build_highlight=build_highlight,
        tables=tables,
        charts=charts,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        details=every,
        by_id={detail.entry.result.id: detail for detail in every},
        by_claim=grouped(every, lambda detail: detail.entry.result.claim),
        by_subject=grouped(results, lambda result: result.subject),
        cells=grouped(every, lambda detail: (detail.entry.result.claim, detail.entry.result.subject)),
        cross_checks=grouped(cross_checks, lambda detail: detail.entry.result.subject),
        measured=[measures.label(name) for name in dict.fromkeys(y.name for x in results for y in x.measures)],
        estimands=[evidence.estimand(result) for result in results if result.target],
        estimators=[name for result in results for name in result.estimator.split(", ")],
        has_ladders=any(probe.ladder for result in results for probe in result.probes),
        settings={name: _setting(value) for name, value in document.settings.items()},
        fingerprint=sha256(document.model_dump_json().encode()).hexdigest(),
        mathml=cache(mathml),
        asset=asset,
        by_label=by_label,
        gauge=gauge,
        remarks=remarks,
        waiver_text=waiver_text,
        evidence=evidence,
        measures=measures,
        svg=svg,
        formatting=formatting,
        CHANGES=CHANGES,
    )


def _build_explorer_config(overview: Overview) -> dict[str, object]:
    """Return what explorer.js needs to draw a chart in the style of the others."""
    assert overview.study
    series = []
    for index, method in enumerate(overview.study.methods):
        mark = series_mark(index)
        series.append(
            {"name": formatting.plain(method), "style": f"{mark} {series_colour(index)}", "path": svg.SYMBOLS[mark]}
        )
    return {"series": series, "css": resolve_light_style()}


def _setting(value: object) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
