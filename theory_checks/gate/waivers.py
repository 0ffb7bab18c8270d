"""Apply waivers to results, and recognize the ids that name no check."""

from collections.abc import Collection
from datetime import date
from difflib import get_close_matches
from typing import Literal

from theory_checks.gate.config import CHECK_ID_PATTERN, WaiverSpec
from theory_reports.document import Result, Verdict, Waiver
lazy from theory_checks.claims.registry import CLAIMS
lazy from theory_checks.gate.comparison import find_refuting_effect
lazy from theory_checks.theorems.catalogue import THEOREMS
lazy from theory_checks.theorems.families import FAMILIES

_ERROR_HINT = "Its waiver does not apply, because something broke. To accept that too, give the waiver errors = true."
_REFUTATION_HINT = (
    "Its waiver does not apply, because the fits that succeeded refute the claim. "
    "To accept that too, give the waiver refuted = true."
)
_MIN_SIMILARITY = 0.8
"""difflib's ratio from which a name is a misspelling. Two edits in a name of ten characters give 0.8."""


def apply_waiver(waiver: WaiverSpec, result: Result, today: date, is_quick: bool = False) -> Result:
    """Return `result` with the waiver's state. A quick run evaluates few points, so its pass leaves a waiver active."""
    if result.verdict == Verdict.PASS and not (is_quick or result.near_threshold):
        update: dict[str, object] = {"waiver": _build_record(waiver, "unneeded")}
    elif waiver.expires and waiver.expires < today:
        update = {"waiver": _build_record(waiver, "expired")}
    elif result.has_error and not waiver.errors:
        update = {"hints": [*result.hints, _ERROR_HINT]}
    elif not waiver.refuted and _is_refuted(result):
        update = {"hints": [*result.hints, _REFUTATION_HINT]}
    else:
        update = {"waiver": _build_record(waiver, "active")}
    return result.model_copy(update=update)


def build_orphan_result(waiver: WaiverSpec) -> Result:
    """Return the result that reports a waiver whose check does not exist."""
    claim, subject = split_id(waiver.id)
    return Result(
        id=waiver.id,
        claim=claim,
        subject=subject,
        verdict=Verdict.NOT_APPLICABLE,
        reason="No check has this id.",
        waiver=_build_record(waiver, "unneeded").model_copy(update={"orphaned": True}),
    )


def _build_record(waiver: WaiverSpec, state: Literal["active", "expired", "unneeded"]) -> Waiver:
    return Waiver(reason=waiver.reason, expires=str(waiver.expires) if waiver.expires else None, state=state)


def _is_refuted(result: Result) -> bool:
    """Failed fits alone give the verdict `fail` to a claim about every sample. They are not a refutation here."""
    probe = result.get_counterexample_probe()
    is_refuted_without_failures = probe is not None and not probe.failed_share
    return is_refuted_without_failures or find_refuting_effect(result) is not None


def is_orphan(result: Result) -> bool:
    return result.waiver is not None and result.waiver.orphaned


def belongs_in_baseline(result: Result) -> bool:
    """A failure that a test expects is excluded. If it became known, that test would find its report ok."""
    return not is_orphan(result) and not (result.waiver and result.waiver.expected)


def split_id(check_id: str) -> tuple[str, str]:
    """Return the claim and the subject."""
    match = CHECK_ID_PATTERN.fullmatch(check_id)
    return (match[1], match[2]) if match else (check_id, "")


def has_misspelled_claim(waiver_id: str, check_ids: Collection[str]) -> bool:
    """Whether `waiver_id` has the subject of one of `check_ids`, and nearly the name of a claim.

    Any other unknown name may be that of an expectation in another run.
    """
    claim, subject = split_id(waiver_id)
    claims = [name for name, other_subject in map(split_id, check_ids) if other_subject == subject]
    if not claims or claim in CLAIMS or claim in (theorem.id for theorem in THEOREMS):
        return False
    return bool(get_close_matches(claim.lower(), [*CLAIMS, *claims], cutoff=_MIN_SIMILARITY))


def is_theorem_id(check_id: str) -> bool:
    """Whether the id names a theorem or a bundled family, and no built-in claim. The theorem may have been removed."""
    claim, subject = split_id(check_id)
    has_theorem_name = claim in (theorem.id for theorem in THEOREMS)
    has_family_subject = subject in ("", *(family.name for family in FAMILIES))
    return (has_theorem_name or has_family_subject) and claim not in CLAIMS
