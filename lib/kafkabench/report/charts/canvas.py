"""The figure that every chart is drawn on. It is narrow enough for a phone."""

import io
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from kafkabench.errors import InputError
from kafkabench.report.exhibits import Picture

WIDTH_INCHES = 5.2
INK, FAINT, SHADE = "#222222", "#999999", "#eeeeee"
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kafkabench",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "legend.fontsize": 9,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in the paper's style, and leave matplotlib's settings as they were."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The reader's own fonts draw the text, so a glyph that matplotlib lacks does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def svg_of(figure: Figure) -> str:
    """Return any figure as SVG text. The same figure always gives the same text."""
    text = io.StringIO()
    with styled():
        undated = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        # A figure with no layout of its own would lose the labels that stick out of it.
        bounds = None if figure.get_layout_engine() else "tight"
        figure.savefig(text, format="svg", metadata=undated, bbox_inches=bounds)
    return text.getvalue()


def picture_of(drawing: Any, caption: str) -> Picture:
    """Return the picture of a matplotlib figure, its axes, or a seaborn grid."""
    figure = getattr(drawing, "figure", None)
    if not isinstance(figure, Figure):
        raise InputError(f"A figure is a matplotlib figure or axes, not {type(drawing).__name__}.")
    picture = Picture(svg=svg_of(figure), alt=getattr(figure, "alt", "") or caption)
    if figure.canvas.manager:  # pyplot would show it again at the end of the cell
        sys.modules["matplotlib.pyplot"].close(figure)
    return picture


class Chart(Figure):
    """A matplotlib figure that shows itself in a notebook. Change it through its `axes`."""

    alt = ""  # the alternative text
    note = ""  # sentences for the end of its caption, such as what it has no room for

    @property
    def svg(self) -> str:
        """The chart, as it is now, as the text of an SVG file."""
        return svg_of(self)

    def _repr_html_(self) -> str:
        return Picture(svg=self.svg, alt=self.alt).html(self.note)


def new_chart(height_inches: float) -> Chart:
    return Chart(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def row_chart(labels: Iterable[str]) -> tuple[Chart, Axes]:
    """Return a chart with a row for each label, from the top down at y = 0, 1, 2 and so on."""
    texts = [wrapped(label, 28, 3) for label in labels]
    lines = max((text.count("\n") + 1 for text in texts), default=1)
    chart = new_chart(0.75 + (0.06 + 0.15 * lines) * len(texts))
    axes = chart.subplots()
    axes.set_yticks(range(len(texts)), texts)
    axes.set_ylim(len(texts) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(short_numbers())
    axes.grid(axis="x")
    return chart, axes


def colours_of(candidates: Sequence[str]) -> dict[str, str]:
    """Return a colour-blind-safe colour for each candidate. Colours repeat after ten."""
    import seaborn as sns  # slow to import, and the phase notebooks do without it

    return dict(zip(candidates, cycle(sns.color_palette("colorblind").as_hex())))


def short_numbers() -> FuncFormatter:
    """Return a formatter that writes 50k, 2M and 30B."""
    prefixed = EngFormatter(sep="")

    def short(value: float, _position: int) -> str:
        return prefixed.format_eng(value).replace("G", "B") if value >= 1 else f"{value:g}"

    return FuncFormatter(short)


def wrapped(label: str, width: int = 24, lines: int = 2) -> str:
    """Wrap a label to at most `lines` lines. A label that is too long loses its middle."""
    label = "".join(char if char.isprintable() else " " for char in label)
    if len(textwrap.wrap(label, width)) <= lines:
        return textwrap.fill(label, width)
    if len(label) > width * lines:
        half = width * lines // 2
        label = f"{label[: half - 1]}…{label[-half:]}"
    return "\n".join(label[start : start + width] for start in range(0, len(label), width))
