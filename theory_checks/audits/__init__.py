"""Audits: search the ranges of a model for a counterexample to each claim."""
