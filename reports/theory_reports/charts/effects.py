"""Charts of a claim's effect against its tolerance and margin: over the points tried, or as n grows."""

from collections.abc import Iterator, Sequence
from math import inf, isclose

from theory_reports import evidence
from theory_reports.charts.plot import Axis, Chart, Layer, Mark, Panel, axis_for
from theory_reports.document import Effect, Point, Result, grouped
from theory_reports.evidence import Reading

OUTCOMES: dict[str, tuple[Mark, str, str]] = {
    "holds": ("dot", "s0", "Holds"),
    "not-applicable": ("ring", "soft", "Does not apply"),
    "undecided": ("ring", "unsure", "Undecided"),
    "suspect": ("diamond", "unsure", "Suspect"),
    "error": ("square", "bad", "Error"),
    "refuted": ("cross", "bad", "Refuted"),
}
MOST_PANELS = 9


def effect_charts(result: Result) -> Iterator[Chart]:
    """One chart for each effect, the decisive one first, with a panel for n and each parameter that varies."""
    readings = evidence.readings(result)
    for first in evidence.decisive(result):
        title = evidence.title(first.effect)
        if ladder := _ladder_chart(result, title, readings[title]):
            yield ladder
        elif panels := _effect_panels(readings[title]):
            caption = "Each mark is a point that was tried. A pass needs every interval inside the band."
            yield Chart(
                f"{result.id}:{title}",
                f"{_sentence(evidence.get_label(first.effect))} across the range",
                caption,
                panels,
            )


def _varying(points: Sequence[Point]) -> Iterator[tuple[Axis, list[float]]]:
    """An axis for each coordinate that takes more than one value, with the points' positions on it."""
    names = dict.fromkeys(name for point in points for name in point.parameters)
    columns: list[tuple[str, Sequence[object]]] = [("Sample size n", [point.n for point in points])]
    columns += [(name, [point.parameters.get(name) for point in points]) for name in names]
    return (axis_for(name, values) for name, values in columns if len(set(values)) > 1)


def _effect_panels(readings: list[Reading]) -> list[Panel]:
    y, effects = _comparable([reading.effect for reading in readings])
    outcomes, limits = [evidence.outcome(reading) for reading in readings], _limits(effects)
    axes = list(_varying([reading.probe.point for reading in readings]))[:MOST_PANELS]
    return [Panel(x, y, [*limits, *_marks(positions, effects, outcomes)]) for x, positions in axes]


def _ladder_chart(result: Result, title: str, readings: list[Reading]) -> Chart | None:
    rungs = [(p, rung) for p in result.probes for rung in p.ladder if evidence.title(rung.effect) == title]
    if not rungs:
        return None
    y, effects = _comparable([rung.effect for _, rung in rungs])
    if all(effect.value is not None and effect.value > 1e-6 for effect in effects):
        y = Axis(y.label, "log")
    sizes = [rung.n for _, rung in rungs]
    ladders = grouped(range(len(rungs)), lambda i: id(rungs[i][0])).values()
    lines = [Layer("curve", "soft", [(sizes[i], effects[i].value) for i in ladder]) for ladder in ladders]
    at_top = {id(reading.probe): evidence.outcome(reading) for reading in readings}
    marks = _marks(sizes, effects, [at_top.get(id(probe), probe.outcome) for probe, _ in rungs])
    panel = Panel(Axis("Sample size n", "log"), y, [*_limits(effects, tolerance=False), *lines, *marks])
    caption = "Each line is one set of parameters. To pass, it must end inside the band."
    return Chart(f"{result.id}:{title}", f"{_sentence(evidence.get_label(effects[0]))} as n grows", caption, [panel])


def _comparable(effects: list[Effect]) -> tuple[Axis, list[Effect]]:
    """A y axis, and the effects on it. If the margin differs between points, each effect is divided by its own."""
    name, unit, margins = (
        _sentence(evidence.get_name(effects[0])),
        effects[0].unit,
        [effect.margin or 0 for effect in effects],
    )
    name = name if len(name + unit) <= 30 else "Departure"
    label = f"{name} ({unit})" if unit else name
    if min(margins) > 0 and not isclose(min(margins), max(margins), rel_tol=0.05):
        label, effects, margins = f"{name} ÷ margin", [_in_margins(effect) for effect in effects], [1]
    if min(margins) > 0 and max(abs(effect.value or 0) for effect in effects) > 50 * min(margins):
        return Axis(label, "symlog", linear_below=min(margins), include=[0]), effects
    return Axis(label, include=[0]), effects


def _in_margins(effect: Effect) -> Effect:
    numbers = {name: getattr(effect, name) for name in ("value", "low", "high", "tolerance", "margin")}
    return effect.model_copy(update={name: x / numbers["margin"] for name, x in numbers.items() if x is not None})


def _limits(effects: list[Effect], tolerance: bool = True) -> list[Layer]:
    layers = [Layer("segment", "zero", [(-inf, 0, inf, 0)])]
    if margins := [effect.margin for effect in effects if effect.margin is not None]:
        low, high = evidence.allowed(effects[0], min(margins))
        layers.insert(0, Layer("box", "band", [(-inf, low, inf, high)], "Margin" if min(margins) else "Claimed side"))
    tolerances = [effect.tolerance for effect in effects if effect.tolerance is not None]
    if tolerance and tolerances and isclose(min(tolerances), max(tolerances), rel_tol=0.05):
        edges = [edge for edge in evidence.allowed(effects[0], max(tolerances)) if abs(edge) < inf]
        layers.append(Layer("rule", "soft", [(-inf, edge, inf, edge) for edge in edges], "Tolerance"))
    return layers


def _marks(positions: Sequence[float], effects: list[Effect], outcomes: Sequence[str]) -> Iterator[Layer]:
    for outcome, (mark, colour, label) in OUTCOMES.items():
        alike = [(x, e) for x, e, its in zip(positions, effects, outcomes, strict=True) if its == outcome]
        ends = [(x, *evidence.ends(effect)) for x, effect in alike if effect.value is not None]
        yield Layer("segment", colour, [(x, low, x, high) for x, low, high in ends])
        yield Layer(mark, colour, [(x, effect.value) for x, effect in alike], label)


def gauge(reading: Reading) -> Panel:
    """One interval beside its margin: a line of a forest plot."""
    effect = reading.effect
    mark, colour, _ = OUTCOMES[evidence.outcome(reading)]
    low, high = evidence.ends(effect)
    reach = max(1.6 * (effect.margin or 0), *(abs(x) for x in (low, high, effect.value or 0) if abs(x) < inf))
    start, end = evidence.allowed(effect, effect.margin or 0)
    layers = [
        Layer("box", "band", [(start, -inf, end, inf)]),
        Layer("segment", "zero", [(0, -inf, 0, inf)]),
        Layer("segment", f"{colour} bold", [(low, 0, high, 0)]),
        Layer(mark, colour, [(effect.value, 0)]),
    ]
    return Panel(Axis(include=[-reach, reach]), Axis(), layers, width=240, height=36)


def _sentence(words: str) -> str:
    """Capitalise the first word, unless it is a symbol: σ must not become Σ."""
    return words[:1].upper() + words[1:] if words[:2].isascii() and words[:3].isalpha() else words
