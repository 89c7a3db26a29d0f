"""A matplotlib Figure that is laid out in inches from its top left corner, and the style that all figures share.

Matplotlib's own layout engines draw a figure twice and its ticks are slow, so names are measured here and set as
plain text, which is also never read as mathematics.
"""

import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

WIDTH = 8.0
ROW = 0.165  # the height of a line of text
FONT_SIZE = 8.0
# From Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
HIGHER, LOWER, PALE_HIGHER, PALE_LOWER = "#D55E00", "#0072B2", "#F2BC8D", "#A3D3F0"
SERIES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
INK, MUTED, FAINT, PAPER = "#1f2933", "#616e7c", "#aab2bb", "#f2f4f6"
UNSETTLED = "†"
MOST_VECTOR_POINTS = 400  # in one layer; more become an image, which keeps the file small

_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.usetex": False,
    "text.parse_math": False,
    "text.color": INK,
    "figure.facecolor": "white",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.facecolor": "none",
    "axes.grid": False,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "savefig.bbox": "standard",
    "savefig.facecolor": "white",
    "svg.fonttype": "none",
    "svg.image_inline": True,
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
Arguments = ParamSpec("Arguments")


class Sheet(Figure):
    def __init__(self, height: float, width: float = WIDTH) -> None:
        super().__init__(figsize=(width, height), dpi=100)

    def place(self, x: float, y: float) -> tuple[float, float]:
        """Turn inches from the top left corner into the figure's own coordinates."""
        return x / self.get_figwidth(), 1 - y / self.get_figheight()

    def panel(self, left: float, top: float, width: float, height: float, *, bare: bool = False) -> Axes:
        axes = self.add_axes(
            (*self.place(left, top + height), width / self.get_figwidth(), height / self.get_figheight())
        )
        if bare:
            axes.set_axis_off()
            return axes
        axes.tick_params(labelsize=FONT_SIZE - 1, length=2.5, width=0.6, pad=2, colors=MUTED)
        axes.xaxis.set_major_locator(MaxNLocator(max(4, int(width * 1.7)), steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(max(5, int(height * 2.6)), steps=[1, 2, 5, 10]))
        return axes

    def write(self, x: float, y: float, text: str, room: float = WIDTH, ha: str = "left", **style: Any) -> None:
        """Set one line of text, shortened to `room` inches."""
        scale = style.get("size", FONT_SIZE) / FONT_SIZE * (1.13 if style.get("weight") == "bold" else 1)
        style = {"ha": ha, "va": "center", "rotation_mode": "anchor", "parse_math": False, **style}
        self.text(*self.place(x, y), fitted(text, room / scale), **style)

    def box(self, axes: Axes) -> tuple[float, float, float, float]:
        """Return a panel's left, top, width and height."""
        box, (width, height) = axes.get_position(), self.get_size_inches()
        return box.x0 * width, (1 - box.y1) * height, box.width * width, box.height * height

    def name_axes(self, axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
        left, top, width, height = self.box(axes)
        if x:
            self.write(left + width / 2, top + height + 0.32, x, width + 0.25, "center")
        if y:
            self.write(left - 0.56, top + height / 2, y, height + 0.3, "center", rotation=90)
        if title:
            self.write(left, top - 0.13, title, width + 0.1, weight="bold")

    def key(self, x: float, y: float, entries: Sequence[tuple[str, dict[str, Any]]], room: float = 2.6) -> None:
        """Set a legend on one line. Each entry is a label and the style of its marker."""
        for label, style in entries:
            across, up = self.place(x + 0.05, y)
            self.add_artist(Line2D([across], [up], **{"marker": "o", "markersize": 5, "linestyle": "none", **style}))
            self.write(x + 0.14, y, label, room)
            x += 0.32 + min(room, text_width(label))

    def to_svg(self, salt: str = "") -> str:
        """Draw the figure with its text as text. The same figure and salt give the same bytes."""
        stream = io.StringIO()
        with mpl.rc_context(_STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the viewer has the fonts
            self.savefig(stream, format="svg", dpi=200, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return stream.getvalue()

    def _repr_svg_(self) -> str:
        return self.to_svg()


class Plot(NamedTuple):
    sheet: Sheet
    title: str
    caption: str


def styled(draw: Callable[Arguments, Plot]) -> Callable[Arguments, Plot]:
    """Draw in the shared style, and leave the user's own settings as they were."""

    @wraps(draw)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plot:
        with mpl.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return wrapper


def blank(title: str, message: str) -> Plot:
    sheet = Sheet(0.8)
    sheet.write(WIDTH / 2, 0.4, message, ha="center", color=MUTED)
    return Plot(sheet, title, message)


def grid(count: int, columns: int, height: float, top: float, bottom: float) -> tuple[Sheet, list[Axes]]:
    """Make panels of equal size, with these margins above and below each."""
    step, rows = WIDTH / columns, -(-count // columns)
    sheet = Sheet(rows * (top + height + bottom), step * min(count, columns))
    corners = ((k % columns * step + 0.68, k // columns * (top + height + bottom) + top) for k in range(count))
    return sheet, [sheet.panel(x, y, step - 0.83, height) for x, y in corners]


def dots(axes: Axes, x: Any, y: Any, color: str, size: float = 3.5, **style: Any) -> None:
    style = {"marker": "o", "markeredgewidth": 0, "rasterized": len(x) > MOST_VECTOR_POINTS, **style}
    axes.plot(np.asarray(x), np.asarray(y), linestyle="none", color=color, markersize=size, **style)


def distinct_points(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the points that would be drawn on top of another, or nowhere."""
    points = np.array([x, y], dtype=float)[:, np.isfinite(x) & np.isfinite(y)]
    if points.shape[1] > MOST_VECTOR_POINTS:
        cells = ((points.T - points.min(axis=1)) / np.ptp(points, axis=1).clip(1e-300) * 500).astype(int)
        points = points[:, np.unique(cells @ [501, 1], return_index=True)[1]]
    return points[0], points[1]


def one_line(segments: Any) -> np.ndarray:
    """Join segments x 2 ends x (x, y) with gaps, which makes one SVG path of them all. Returns x and y."""
    return np.concatenate([segments, np.full((len(segments), 1, 2), np.nan)], axis=1).reshape(-1, 2).T


def guide(draw: Callable[..., Any], *position: Any, **style: Any) -> None:
    """Draw a dashed line of reference with `axhline`, `axvline` or `axline`."""
    draw(*position, color=MUTED, linewidth=0.6, linestyle=(0, (4, 3)), zorder=1, **style)


def sign_color(value: float) -> str:
    return LOWER if value < 0 else HIGHER


def text_width(text: str) -> float:
    return sum(map(_advance, text)) * FONT_SIZE / 72


def fitted(text: str, room: float) -> str:
    """Shorten text in its middle, since the end of a name often tells it from its neighbours."""
    text = _UNPRINTABLE.sub(" ", text)
    shortened, length = text, min(len(text), int(room * 40))
    while length > 1 and text_width(shortened) > room + 1e-6:
        length -= 1
        tail = min(length * 2 // 5, 12)
        shortened = f"{text[: length - tail]}…{text[len(text) - tail :]}"
    return shortened


def room_for(labels: Sequence[str], most: float, size: float = FONT_SIZE) -> float:
    return min(most, max(map(text_width, labels), default=0) * size / FONT_SIZE)


@cache
def _advance(character: str) -> float:
    """Return a character's width, as a share of the font size."""
    font = get_font(findfont("DejaVu Sans"))
    if not font.get_char_index(ord(character)):
        return 1.0 if unicodedata.east_asian_width(character) in "WF" else 0.7
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100
