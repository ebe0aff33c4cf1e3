"""The look of every picture. Importing this loads matplotlib, though never pyplot."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from mlflow_tune.plain_text import shortened
from mlflow_tune.report.escape import one_line

WIDTH = 6.8  # inches: 650 CSS pixels, the width of MLflow's artifact viewer
INK, MUTED, FAINT = "#1c2430", "#5b6675", "#e6e9ee"
# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers repeat the message.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
MARKERS = "osD^vPX<"
SHADES = "Blues"  # one hue, so that darker reads as more with any colour vision

_DPI = 190  # twice the screen size, to be sharp on a dense one
_TITLE_CHARACTERS = 82
_SETTINGS: dict[str, Any] = {
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign is a dollar sign
    "axes.edgecolor": "#b8c0cc",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # spares matplotlib a slow search for the title's place
    "axes.prop_cycle": cycler(color=COLORS),
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.4,
    "lines.linewidth": 1.8,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
}
_SETTINGS_IN_USE = threading.Lock()  # matplotlib's settings are shared by the whole process


def render(draw: Callable[[Figure], None], title: str, height: float) -> bytes:
    """Draw a picture as a PNG, neither using nor changing the user's matplotlib settings."""
    lines = _title_lines(one_line(title))
    with (
        _SETTINGS_IN_USE,
        matplotlib.style.context(["default", _SETTINGS]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        size = (WIDTH, height + 0.2 * len(lines))
        figure = Figure(figsize=size, dpi=_DPI, layout="constrained")
        figure.suptitle("\n".join(lines), x=0.012, ha="left", size=9.5, weight="bold")
        draw(figure)
        png = io.BytesIO()
        figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    return png.getvalue()


def _title_lines(title: str) -> list[str]:
    """Wrap a title into lines of about equal length, so that no word is left on its own."""
    count = math.ceil(len(title) / _TITLE_CHARACTERS) or 1
    width = min(_TITLE_CHARACTERS, len(title) // count + 10)
    return textwrap.wrap(title, width, max_lines=3, placeholder="…")


def at_screen_size(png: bytes) -> bytes:
    """Halve a PNG's width and height, for a run's description.

    A description shows an image pixel for pixel, and grows as wide as the image is.
    """
    image, small = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS).save(small, "PNG")
    return small.getvalue()


def series(position: int) -> dict[str, Any]:
    """Return the colour and marker of the search at `position`, alike in every picture."""
    return {"color": COLORS[position % len(COLORS)], "marker": MARKERS[position % len(MARKERS)]}


def short(text: object, length: int = 28) -> str:
    """Cut a user's text to fit an axis or a legend."""
    line = one_line(text)
    return shortened(line, length)


def log_ticks(axis: Axis, most: int = 5) -> None:
    """Label a log axis with plain numbers, since matplotlib's own labels need math text."""
    low, high = sorted(axis.get_view_interval())
    steps = (1.0,) if high > 200 * low else (1.0, 2.0, 5.0) if high > 4 * low else range(1, 10)
    axis.set_major_locator(LogLocator(subs=tuple(steps), numticks=most + 2))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def round_steps(low: float, high: float, most: int = 10) -> Any:
    """Return up to about `most` round numbers, evenly spaced, that span a range."""
    steps = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return np.array([float(f"{step:.12g}") for step in steps])
