"""Every theorem, by chapter. A module's theorems are the `Theorem` values that it defines, in order."""

from theory_checks.theorems.catalogue import (
    bias,
    bounds,
    consistency,
    error,
    likelihood,
    moments,
    oracles,
    score,
    tools,
)
from theory_checks.theorems.theorem import Theorem

CHAPTERS = {
    str(module.__doc__).rstrip("."): [value for value in vars(module).values() if isinstance(value, Theorem)]
    for module in (bias, error, score, bounds, consistency, likelihood, moments, tools, oracles)
}
THEOREMS = [theorem for chapter in CHAPTERS.values() for theorem in chapter]
CHAPTER_NAMES = {theorem.id: name for name, chapter in CHAPTERS.items() for theorem in chapter}
