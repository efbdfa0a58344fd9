"""A chart as SVG, in the one style that all share: narrow enough for a phone, and with names kept as text."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter

WIDTH_INCHES = 5.2
INK, FAINT = "#222222", "#999999"
_STYLE = {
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


@dataclass(frozen=True)
class Chart:
    svg: str
    alt: str

    def __html__(self) -> str:
        data = base64.b64encode(self.svg.encode()).decode()
        return Markup('<img src="data:image/svg+xml;base64,{}" alt="{}">').format(data, self.alt)

    _repr_html_ = __html__


@contextmanager
def canvas(height_inches: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The reader's own fonts draw the text, so a glyph that matplotlib lacks does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def finish(figure: Figure, alt: str) -> Chart:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return Chart(text.getvalue(), alt)


def short_numbers() -> FuncFormatter:
    """50k, 2M, 30B."""
    prefixed = EngFormatter(sep="")
    return FuncFormatter(lambda value, _: prefixed.format_eng(value).replace("G", "B") if value >= 1 else f"{value:g}")


def wrapped(label: str, width: int = 24, lines: int = 2) -> str:
    """A long name loses its middle: its two ends tell it from its neighbours."""
    label = "".join(char if char.isprintable() else " " for char in label)
    if len(textwrap.wrap(label, width)) <= lines:
        return textwrap.fill(label, width)
    if len(label) > width * lines:
        half = width * lines // 2
        label = f"{label[: half - 1]}…{label[-half:]}"
    return "\n".join(label[start : start + width] for start in range(0, len(label), width))
