"""The looks of a sequential test together spend less than its level."""

from theory_checks.audits import sequential


def test_level_shares_sum_to_less_than_one():
    assert 0.9 < sum(map(sequential._get_level_share, range(10_000))) < 1
