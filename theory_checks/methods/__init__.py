"""Calling the estimator under test, and reading what it returns."""
