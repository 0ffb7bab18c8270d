"""A chart as a file of its own, on white, for a paper."""

from io import BytesIO
from math import ceil

from theory_reports.charts import svg
from theory_reports.charts.plot import WIDE, Chart
from theory_reports.templating import resolve_light_style
lazy from theory_reports.charts.journal import draw_chart

PADDING = 16
PNG_DPI = 300
SUFFIXES = (".svg", ".pdf", ".png")


def as_svg(chart: Chart) -> str:
    """Panels in rows, under the legend. The title and caption are left to the paper."""
    cell_width, cell_height = max(p.width for p in chart.panels), max(p.height for p in chart.panels)
    columns = chart.columns or min(len(chart.panels), max(1, WIDE // cell_width))
    width = columns * cell_width
    parts, top = _legend(chart, width)
    for i, panel in enumerate(chart.panels):
        parts.append(_at(i % columns * cell_width, top + i // columns * cell_height, svg.draw(panel)))
    height = top + ceil(len(chart.panels) / columns) * cell_height + PADDING
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="plot" viewBox="0 0 {width} {height}" '
        f'width="{width // 2}" height="{height // 2}"><style>{resolve_light_style()}</style>'
        f'<rect width="{width}" height="{height}" fill="#fff"/>{"".join(parts)}</svg>\n'
    )


def encode_chart(chart: Chart, suffix: str) -> bytes:
    """Return the content of a file with `suffix`. Only SVG works without matplotlib."""
    if suffix == ".svg":
        return as_svg(chart).encode()
    buffer = BytesIO()
    draw_chart(chart).savefig(buffer, format=suffix.removeprefix("."), dpi=PNG_DPI)
    return buffer.getvalue()


def _legend(chart: Chart, width: int) -> tuple[list[str], int]:
    parts, x, y = [], PADDING, PADDING
    for layer in chart.legend:
        length = 72 + svg.LETTER * len(layer.label)
        if x > PADDING and x + length > width:
            x, y = PADDING, y + svg.LINE
        parts.append(_at(x, y, svg.key(layer) + svg.text(52, 20, layer.label)))
        x += length
    return parts, (y + svg.LINE if parts else y)


def _at(x: int, y: int, content: str) -> str:
    return f'<g transform="translate({x} {y})">{content}</g>'
