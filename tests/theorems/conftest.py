import pytest

from theory_checks.audits.runner import run_group
from theory_checks.settings import Settings
from theory_checks.theorems.families import FAMILIES
from theory_checks.theorems.spec import VerificationSpec


@pytest.fixture(scope="session")
def run():
    """Run the checks that `selection` matches in this process, and give their results by id."""

    def run(selection, use=None, families=FAMILIES, points=1):
        plan = VerificationSpec(use, selection, families).build_plan(Settings(points=points))
        return {result.id: result for result in run_group(plan.checks, plan.settings)[0]}

    return run
