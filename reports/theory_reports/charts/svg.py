"""Panels as SVG. Colours and fonts come from chart.css, so that dark mode applies to charts too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from textwrap import wrap
from typing import cast

from markupsafe import Markup

from theory_reports.charts.plot import Layer, Panel
from theory_reports.charts.scales import Scale, Tick, fit
from theory_reports.formatting import plain

# Outlines, relative to the point. A dot is a round line cap.
SYMBOLS = {
    "dot": "h.1",
    "square": "m-5-5h10v10h-10z",
    "triangle": "m0-8l7 13h-14z",
    "diamond": "m0-8l8 8-8 8-8-8z",
    "ring": "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0",
    "cross": "m-7-7l14 14m0-14l-14 14",
}
SAMPLES: dict[str, list[tuple[int, ...]]] = {
    "box": [(2, 2, 42, 22)],
    "area": [(2, 2), (42, 2), (42, 22), (2, 22)],
    "segment": [(2, 12, 42, 12)],
    "rule": [(2, 12, 42, 12)],
}
# The width of a character and the height of a line.
LETTER, LINE = 12, 36
POWER = re.compile(r"(-?)([\d.]+)e([+-]?\d+)")


@dataclass(frozen=True)
class Frame:
    """The rectangle inside the axes."""

    x: Scale
    y: Scale
    left: int
    top: int
    right: int
    bottom: int

    def across(self, share: float) -> int:
        return round(self.left + share * (self.right - self.left))

    def up(self, share: float) -> int:
        return round(self.bottom - share * (self.bottom - self.top))

    def place(self, shape: tuple[float, ...]) -> tuple[int, ...]:
        start = self.across(self.x.share(shape[0])), self.up(self.y.share(shape[1]))
        return start + self.place(shape[2:]) if len(shape) > 2 else start


def inline(panel: Panel, title: str) -> Markup:
    description = ", ".join(filter(None, [title, panel.title, panel.x.label and f"by {panel.x.label}"]))
    size = f'viewBox="0 0 {panel.width} {panel.height}"'
    return Markup(f'<svg class="plot" role="img" aria-label="{escape(plain(description))}" {size}>{draw(panel)}</svg>')


def bare(panel: Panel) -> Markup:
    """A small panel without axes. Screen readers skip it, since its numbers are printed beside it."""
    frame = Frame(*compute_scales(panel), 8, 0, panel.width - 8, panel.height)
    size = f'viewBox="0 0 {panel.width} {panel.height}"'
    return Markup(f'<svg class="plot gauge" aria-hidden="true" {size}>{_layers(panel, frame)}</svg>')


def inline_key(layer: Layer) -> Markup:
    return Markup(f'<svg class="plot" aria-hidden="true" viewBox="0 0 44 24">{key(layer)}</svg>')


def key(layer: Layer) -> str:
    """A layer's sample for the legend, 44 wide and 24 high."""
    return _path(layer, [(22, 12)] if layer.mark in SYMBOLS else SAMPLES.get(layer.mark, [(2, 12), (42, 12)]))


def draw(panel: Panel) -> str:
    x, y = compute_scales(panel)
    top, bottom = 14 + 28 * len(_title(panel)), panel.height - 72
    y_ticks = y.ticks(bottom - top, lambda _: 24 if panel.y.categories else LINE + 6)
    y_ticks = [(share, _shortened(label, 20)) for share, label in y_ticks]
    left = (40 if panel.y.label else 14) + max([4 * LETTER, *(_width(label) for _, label in y_ticks)])
    frame = Frame(x, y, left, top, panel.width - 24, bottom)
    x_ticks = x.ticks(frame.right - left, lambda label: _width(label[:18]) + 1.5 * LETTER)
    return "".join(_parts(panel, frame, [(share, _shortened(label, 18)) for share, label in x_ticks], y_ticks))


def _parts(panel: Panel, frame: Frame, x_ticks: list[Tick], y_ticks: list[Tick]) -> Iterator[str]:
    left, top, right, bottom = frame.left, frame.top, frame.right, frame.bottom
    yield f'<path class="grid" d="{"".join(f"M{left} {frame.up(share)}H{right}" for share, _ in y_ticks)}"/>'
    yield _layers(panel, frame)
    marks = "".join(f"M{frame.across(share)} {bottom}v7" for share, _ in x_ticks)
    yield f'<path class="axis" d="M{left} {top}V{bottom}H{right}{marks}"/><g class="ticks" text-anchor="end">'
    yield from (_tick(left - 8, frame.up(share) + 7, label, panel.y.categories) for share, label in y_ticks)
    yield '</g><g class="ticks" text-anchor="middle">'
    yield from (_tick(frame.across(share), bottom + 32, label, panel.x.categories) for share, label in x_ticks)
    yield '</g><g text-anchor="middle">'
    yield _fitted((left + right) // 2, panel.height - 10, panel.x.label, right - left + 40)
    yield _fitted(-panel.height // 2 + 20, 22, panel.y.label, panel.height - 44, ' transform="rotate(-90)"')
    yield from (text(panel.width // 2, 26 * row, line, ' class="title"') for row, line in enumerate(_title(panel), 1))
    yield "</g>"
    yield from (text(left + 10, frame.up(frame.y.share(y)) - 8, note, ' class="ticks"') for y, note in panel.notes)


def _title(panel: Panel) -> list[str]:
    return wrap(panel.title, panel.width // (LETTER + 2), max_lines=3, placeholder="…")


def text(x: int, y: int, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}"{attributes}>{escape(plain(words))}</text>' if words else ""


def _fitted(x: int, y: int, words: str, room: int, attributes: str = "") -> str:
    """A label that fits in `room`. A long one is set smaller, and then shortened."""
    if len(words) * (LETTER - 1) > room:
        return text(x, y, _shortened(words, room // 9), attributes + ' font-size="18"')
    return text(x, y, words, attributes)


def _width(label: str) -> int:
    power = POWER.fullmatch(label)
    return 4 * sum(map(str.isupper, label)) + LETTER * (len(label) + (2 if power and power[2] != "1" else 0))


def _shortened(words: str, most: int) -> str:
    return words if len(words) <= most else f"{words[: most // 2]}…{words[-((most - 1) // 2) :]}"


def _tick(x: int, y: int, label: str, categorical: object) -> str:
    if categorical:
        return text(x, y, label)
    raised = ""
    if power := POWER.fullmatch(label):
        label = power[1] + ("10" if power[2] == "1" else f"{power[2]}×10")
        raised = f'<tspan class="power" dy="-9">{str(int(power[3])).replace("-", "−")}</tspan>'
    return f'<text x="{x}" y="{y}">{label.replace("-", "−")}{raised}</text>'


def get_complete_shapes(layer: Layer) -> list[tuple[float, ...]]:
    return cast(list[tuple[float, ...]], [shape for shape in layer.shapes if None not in shape])


def compute_scales(panel: Panel) -> tuple[Scale, Scale]:
    shapes = [shape for layer in panel.layers for shape in get_complete_shapes(layer)]
    xs, ys = ([value for shape in shapes for value in shape[start::2]] for start in (0, 1))
    return fit(panel.x, xs), fit(panel.y, ys)


def _layers(panel: Panel, frame: Frame) -> str:
    return "".join(_path(layer, [frame.place(shape) for shape in get_complete_shapes(layer)]) for layer in panel.layers)


def _path(layer: Layer, shapes: list[tuple[int, ...]]) -> str:
    if layer.mark in SYMBOLS:
        steps = "".join(f"M{x} {y}{SYMBOLS[layer.mark]}" for x, y in dict.fromkeys(shapes))
    elif layer.mark == "box":
        steps = "".join(f"M{x0} {y0}H{x1}V{y1}H{x0}z" for x0, y0, x1, y1 in shapes)
    elif layer.mark in ("segment", "rule"):
        steps = "".join(f"M{x0} {y0} {x1} {y1}" for x0, y0, x1, y1 in shapes if (x0, y0) != (x1, y1))
    else:
        steps = "M" + " ".join(f"{x} {y}" for x, y in shapes)
    return f'<path class="{layer.mark} {layer.colour}" d="{steps}"/>' if shapes and steps else ""
