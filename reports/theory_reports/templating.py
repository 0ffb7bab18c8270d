"""The templates' environment, in which every value is escaped unless it is marked as markup."""

import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from theory_reports.formatting import plain


@cache
def environment() -> Environment:
    return Environment(
        loader=PackageLoader("theory_reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )


def asset(name: str) -> Markup:
    """A style sheet or script of ours, to be put inline."""
    return Markup((files("theory_reports") / "templates" / name).read_text(encoding="utf-8"))


def resolve_light_style() -> str:
    """Return chart.css with the light palette's values in place of its variables, which few other programs read."""
    palette = dict(reversed(re.findall(r"(--[\w-]+): *([^;]+);", asset("palette.css"))))
    return re.sub(r"var\((--[\w-]+)\)", lambda variable: palette[variable[1]], asset("chart.css"))


def _printable(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
