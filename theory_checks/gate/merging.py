"""Merge the results of several runs: into one report, or into a baseline."""

from collections.abc import Mapping, Sequence

from theory_checks.errors import UsageError
from theory_checks.gate.waivers import belongs_in_baseline
from theory_checks.recipe import get_origin, record_origins
from theory_reports.document import Document


def merge_documents(documents: Sequence[Document]) -> Document:
    """Return one document with all the results. It states the seed, settings and versions that they all share."""
    runs = [x for x in documents if x.provenance.created] or list(documents)
    seeded_runs = [x for x in runs if x.seed is not None] or runs
    seeds = {x.seed for x in seeded_runs}
    versions = _get_common_items([x.provenance.versions for x in runs])
    hashes = {name: digest for x in reversed(runs) for name, digest in x.provenance.source_hashes.items()}
    change_lists = [x.changes for x in documents if x.changes is not None]
    update = {
        "seed": seeds.pop() if len(seeds) == 1 else None,
        "settings": _get_common_items([x.settings for x in seeded_runs]),
        "provenance": runs[0].provenance.model_copy(update={"versions": versions, "source_hashes": hashes}),
        "interrupted": next((x.interrupted for x in documents if x.interrupted), None),
        "results": [result for x in documents for result in x.results],
        "figures": [figure for x in documents for figure in x.figures],
        "changes": [change for changes in change_lists for change in changes] if change_lists else None,
    }
    origins = {result.id: get_origin(x, result.id) for x in runs for result in x.results}
    return record_origins(runs[0].model_copy(update=update), origins)


def _get_common_items[Value](mappings: Sequence[Mapping[str, Value]]) -> dict[str, Value]:
    return {key: value for key, value in mappings[0].items() if all(x.get(key) == value for x in mappings)}


def merge_into_baseline(baseline: Document | None, run: Document) -> Document:
    """Return `baseline` with the results of `run`. Only checks that `run` reports as disappeared are removed."""
    if run.interrupted:
        raise UsageError(f"A run that did not finish cannot go into a baseline. {run.interrupted}")
    results = [x for x in run.results if belongs_in_baseline(x)]
    replaced_ids = {x.id for x in results} | {x.id for x in run.changes or [] if x.kind == "disappeared"}
    parts = [run.model_copy(update={"results": results})]
    if baseline and (kept_results := [x for x in baseline.results if x.id not in replaced_ids]):
        parts.append(baseline.model_copy(update={"results": kept_results, "figures": [], "interrupted": None}))
    merged = merge_documents(parts)
    # The spec of one run would replay the other's results with the wrong estimator.
    same_arguments = all(x.recipe.get("spec") == run.recipe.get("spec") for x in parts)
    recipe = {key: value for key, value in merged.recipe.items() if same_arguments or key != "spec"}
    return merged.model_copy(update={"changes": None, "recipe": recipe})
