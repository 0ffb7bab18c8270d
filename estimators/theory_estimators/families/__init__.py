"""Parametric families, one to a file."""
