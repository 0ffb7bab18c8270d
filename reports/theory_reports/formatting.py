"""Formatting of numbers, lists and users' text."""

import re
from math import floor, log10

from theory_reports.document import Incident, ParameterEstimate, Point, Where, coordinates

# Control codes, overrides of the writing direction, and what XML cannot hold.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
Z95 = 1.96
"""Monte Carlo errors are displayed as 95% intervals."""
INCIDENTS = {
    "failed": "Failed",
    "warned": "Warned",
    "printed": "Printed",
    "edited-input": "Changed its input",
    "used-global-random": "Used the global random state",
    "no-maximum": "The likelihood had no maximum",
}


def plain(text: str) -> str:
    """The text on one line, with its control characters escaped."""
    if text.isprintable():
        return text
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], re.sub(r"\r?\n|\t", " ", text))


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "undefined"
    if 10 <= abs(value) < 1e6:
        digits = max(digits, floor(log10(abs(value))) + 1)
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:.{digits}g}")


def percent(share: float, digits: int = 3) -> str:
    return f"{number(100 * share, digits)}%"


def with_error(value: float | None, mcse: float | None) -> str:
    """A value, to the second digit of its Monte Carlo error, and that error in brackets."""
    if value is None or mcse is None:
        return number(value, 4)
    if mcse <= 1e-13 * abs(value):
        # Not marked as exact: a simulated coverage of 1 has an estimated error of zero too.
        return number(value, 9 if value == round(value) else 6)
    place = floor(log10(mcse)) - 1
    digits = floor(log10(abs(value))) - place + 1 if value else 1
    if -6 <= place <= 0 and digits <= 8:
        return f"{value:z.{-place}f} ({mcse:.{-place}f})"
    return f"{number(value, min(max(digits, 1), 10))} ({number(mcse, 2)})"


def format_estimate(value: float, error: float | None) -> str:
    """Round `value` to the first digit of its standard `error`, and to at most four significant digits."""
    if not error:
        return number(value)
    exponent = floor(log10(error))
    if value:
        exponent = max(exponent, floor(log10(abs(value))) - 3)
    if -5 <= exponent <= 0 or (exponent > 0 and abs(value) < 1e6):
        return f"{value:z.{max(-exponent, 0)}f}"
    rounded = round(value, -exponent)
    return number(rounded, 4)


def format_interval(estimate: ParameterEstimate) -> tuple[str, str, str, str]:
    """Return the value, the SE and the interval's ends, to the SE's second digit or else to the width's."""
    scale = estimate.se or (estimate.high or 0) - (estimate.low or 0)
    decimals = 1 - floor(log10(scale)) if scale else 0

    def format_number(value: float | None) -> str:
        if value is None:
            return "∞"
        if value and round(value, decimals) == 0:
            return number(value, 2)
        return f"{value:z.{decimals}f}" if 0 <= decimals <= 8 else f"{round(value, decimals):z.15g}"

    return (
        format_number(estimate.value),
        format_number(estimate.se),
        format_number(estimate.low),
        format_number(estimate.high),
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: list[str], most: int = 6) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def confidence(level: float) -> str:
    """The confidence of an interval that misses with probability `level`, such as "99.9%"."""
    return f"{100 - float(f'{100 * level:.2g}'):.10g}%" if level >= 1e-6 else f"1 − {number(level, 2)}"


def level(value: object, digits: int = 4) -> str:
    """The value of a parameter, or of a column that tells scenarios apart."""
    if value is None:
        return "missing"
    return number(value, digits) if isinstance(value, float) else str(value)


def place(where: Where | Point, digits: int = 4) -> str:
    return ", ".join(f"{name}={level(value, digits)}" for name, value in coordinates(dict(where)).items())


def incident_text(incident: Incident) -> str:
    text = f"{INCIDENTS[incident.kind]} on {incident.count:,} of {counted(incident.out_of, 'sample')}"
    if incident.kind == "edited-input":  # Only a few samples are compared, so a share would mislead.
        text = f"{INCIDENTS[incident.kind]} on at least {counted(incident.count, 'sample')}"
    elif incident.out_of:
        text += f" ({percent(incident.count / incident.out_of)})"
    if incident.first:
        text += f", first at {incident.first}"
    return f"{text}: {incident.cause}" if incident.cause else text
