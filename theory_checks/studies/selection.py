"""The labels of a study's factors, and the selection of scenarios by them."""

from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.values import build_label, compute_digest

type Labels = dict[str, Any]
"""A label for each factor: a finite number, text or a boolean."""
type Selection = dict[str, list[Any]]
"""The labels that are accepted for each factor. An empty selection matches every scenario."""


def get_label(name: str, value: Any) -> Any:
    """Return the value of the factor `name` as tables show it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | str) or (isinstance(value, float) and isfinite(value)):
        return value
    return build_label(value, compute_digest(name, value))


def format_labels(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items())


def is_selected(labels: Labels, selection: Selection) -> bool:
    return all(name in labels and labels[name] in accepted for name, accepted in selection.items())


def resolve_selection(argument: str, factors: Any, scenarios: Sequence[Labels]) -> Selection:
    """Convert the user's `factors` to labels. Raise UsageError, naming `argument`, if they match no scenario."""
    if not isinstance(factors, Mapping):
        raise UsageError(f"{argument} must be a dict of factors, such as {{'effect': [0.5, 1]}}, not {factors!r}.")
    selection = {}
    for name, value in factors.items():
        if name not in scenarios[0]:
            raise UsageError(f"In {argument}: {build_unknown_name_error('factor', name, scenarios[0])}")
        selection[name] = select_levels(argument, name, value, (labels[name] for labels in scenarios))
    if not any(is_selected(labels, selection) for labels in scenarios):
        raise UsageError(f"In {argument}: no scenario has {format_labels(factors)}.")
    return selection


def select_levels(argument: str, name: str, value: Any, labels: Iterable[Any]) -> list[Any]:
    """Return the labels that `value` names. A list that is not itself a level names each of its items."""
    levels = list(dict.fromkeys(labels))
    is_collection = isinstance(value, list | set | range | tuple | np.ndarray) and len(value) > 0
    if not is_collection or _match_levels(name, value, levels):
        value = [value]
    selected = []
    for item in value:
        if not (matches := _match_levels(name, item, levels)):
            raise UsageError(f"In {argument}: {build_unknown_name_error(f'value of {name}', item, map(str, levels))}")
        selected += matches
    return selected


def _match_levels(name: str, value: Any, levels: list[Any]) -> list[Any]:
    """Text is compared too, since a file or a command line holds True and None as words."""
    label = get_label(name, value)
    return [level for level in levels if level == label] or [level for level in levels if str(level) == str(label)]
