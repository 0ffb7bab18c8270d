"""Estimation and information for models that have no closed forms."""
