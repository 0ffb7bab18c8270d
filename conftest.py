"""The theorems run as tests beside those in tests/, one for each check, with the numbers of `theory-checks verify`."""

import pytest

from theory_checks.pytest_plugin import Theorems

test_theorems = Theorems()


def pytest_itemcollected(item):
    """The audits in tests/ try the product, often on planted defects. They are no claims for the merged report."""
    if isinstance(item, pytest.Function):
        item.add_marker("no_theory")
