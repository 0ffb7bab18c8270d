"""The theorems' page of the manual: python -m theory_checks.theorems.page docs/theorems.md"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.catalogue import CHAPTERS
from theory_checks.theorems.catalogue.pieces import PIECE_THEOREMS
from theory_checks.theorems.families import FAMILIES
from theory_checks.theorems.theorem import Theorem

_INTRODUCTION = """\
<!-- Generated: python -m theory_checks.theorems.page docs/theorems.md -->
# The theorems

`theory-checks verify` checks each theorem on every family that meets its conditions. A check's id is
`theorem[family]`, and `-k` selects on it. To add one, see [Contributing](contributing.md#add-a-theorem). To check
them on your own model, see [Verify a likelihood](likelihood.md).

Observations are iid. x̄ is the sample mean, S² the variance with divisor n − 1 and σ̂² the one with divisor n. The
score is U = ∂ℓ/∂θ, the observed information is I = −∂²ℓ/∂θ², and the expected information is J = E I.

## Families

The samplers, likelihoods and estimators under test are those of
[the estimator library](reference/estimator-library.md). True moments
and densities come from scipy.stats, and the ranges and counterexamples use its names for the parameters.

| family | parameters | scipy.stats | ranges searched |
|---|---|---|---|"""


def page() -> str:
    blocks = ["\n".join([_INTRODUCTION, *map(_family_row, FAMILIES)])]
    for title, theorems in CHAPTERS.items():
        blocks += [f"## {title}", *(block for theorem in theorems for block in _section(theorem))]
    blocks += ["## The pieces of your own model", *(block for x in PIECE_THEOREMS for block in _format_statement(x))]
    return "\n\n".join(blocks) + "\n"


def _family_row(family: Bundled) -> str:
    ranges = [
        f"{name}: {text}" + ("" if own in family.unknown else " (known)")
        for own, (name, text) in zip(family.axes, family.ranges().items(), strict=True)
    ]
    cells = [family.name, ", ".join(family.example.parameters), f"`{family.distribution.name}`", "; ".join(ranges)]
    return f"| {' | '.join(cells)} |"


def _format_statement(theorem: Theorem) -> list[str]:
    return [f"### `{theorem.id}`", theorem.statement, f"```math\n{theorem.formula}\n```"]


def _section(theorem: Theorem) -> Iterator[str]:
    yield from _format_statement(theorem)
    if theorem.note:
        yield theorem.note
    by_reason = defaultdict(list)
    for family in FAMILIES:
        condition = theorem.unmet(family)
        by_reason[condition and condition.otherwise].append(family.name)
    checked = by_reason.pop(None)
    lines = [f"- Checked on {', '.join(checked) if by_reason else 'every family'}, {_sizes(theorem)}."]
    yield "\n".join(lines + [f"- Not on {', '.join(names)}: {reason}." for reason, names in by_reason.items()])


def _sizes(theorem: Theorem) -> str:
    if isinstance(theorem.n, int):
        return f"on a ladder of sizes up to n = {theorem.n:,} or beyond"
    return f"for n from {max(theorem.n[0], theorem.smallest_n)} to {theorem.n[1]:,}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8")
