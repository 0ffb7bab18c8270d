"""The parts of a chart, in the units of its data. svg.py draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

Mark = Literal[
    "dot", "square", "triangle", "diamond", "ring", "cross", "line", "curve", "area", "segment", "rule", "box"
]
# An infinite coordinate is the edge of the panel, and a shape with a missing one is not drawn.
Shape = tuple[float | None, ...]

SERIES_MARKS: list[Mark] = ["dot", "square", "triangle", "diamond", "ring", "cross"]
WIDE = 1840


@dataclass(frozen=True)
class Layer:
    mark: Mark
    colour: str
    """A class in chart.css."""
    shapes: Sequence[Shape]
    """(x, y) for a symbol or a vertex; (x0, y0, x1, y1) for a segment, a rule or a box."""
    label: str = ""


@dataclass(frozen=True)
class Axis:
    label: str = ""
    scale: Literal["linear", "log", "symlog"] = "linear"
    linear_below: float = 1
    """Where a symlog scale turns from linear to logarithmic."""
    include: Sequence[float] = ()
    categories: Sequence[str] = ()
    """The names of the positions 0, 1, 2, ..."""
    ticks_from: float = -inf
    """There are no ticks below this value."""


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    layers: list[Layer]
    title: str = ""
    notes: Sequence[tuple[float, str]] = ()
    """Text at the left edge, each above its height."""
    width: int = 600
    height: int = 400
    """In half pixels, so that whole numbers are fine enough for every coordinate."""


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    panels: list[Panel]
    columns: int | None = None
    """The number of panels in a row, if it is fixed."""

    @property
    def legend(self) -> list[Layer]:
        layers = (layer for panel in self.panels for layer in panel.layers)
        return list({layer.label: layer for layer in layers if layer.label and layer.shapes}.values())


def series_colour(index: int) -> str:
    """Return the CSS classes of a series. Its colour and dash pattern are a distinct pair for each of 36 indices."""
    cycle, colour = divmod(index, len(SERIES_MARKS))
    return f"s{colour} l{(colour + cycle) % len(SERIES_MARKS)}"


def series_mark(index: int) -> Mark:
    return SERIES_MARKS[(index + index // len(SERIES_MARKS)) % len(SERIES_MARKS)]


def axis_for(label: str, values: Sequence[object]) -> tuple[Axis, list[float]]:
    """An axis that spreads these values out, and their positions on it."""
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) < len(values):
        names = {name: i for i, name in enumerate(dict.fromkeys(map(str, values)))}
        return Axis(label, categories=list(names)), [names[str(value)] for value in values]
    sizes = [abs(value) for value in numbers if value] or [1]
    span = max(sizes) / min(sizes)
    if min(numbers) > 0 and span >= 20:
        return Axis(label, "log"), numbers
    if span > 1e4:
        return Axis(label, "symlog", linear_below=min(sizes)), numbers
    return Axis(label), numbers
