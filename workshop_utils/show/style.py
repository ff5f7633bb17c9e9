"""The shared figure style: large type and a color-blind-safe palette."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's palette.
BLUE, ORANGE, RED, SKY = "#0072B2", "#E69F00", "#D55E00", "#56B4E9"
COLORS = BLUE, ORANGE, "#009E73", RED, "#CC79A7", SKY
GRAY = "#6b6b6b"
LINE_STYLES = "-", "--", "-.", ":"

STYLE: Any = {
    "font.size": 13,
    "axes.titlesize": 14,
    "figure.titlesize": 16,
    "figure.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={list(COLORS)})",
    "lines.linewidth": 2.5,
    "legend.frameon": False,
    "image.cmap": "Blues",
    "text.parse_math": False,  # a $ in a user's text must not start mathtext
}


def decode_token(token: str | bytes) -> str:
    """Return a token as text. Bytes that are not valid UTF-8 become hex escapes."""
    return token if isinstance(token, str) else token.decode(errors="backslashreplace")


def format_token(token: str | bytes) -> str:
    """Return a token as a label, with symbols for its spaces and newlines."""
    return decode_token(token).replace(" ", "␣").replace("\n", "↵")


def render_png(figure: Figure) -> bytes:
    """Render with a 256-color palette, which is a third of the size of RGB."""
    full, quantized = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=90, facecolor="white")
    image = Image.open(full).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(quantized, "png")
    return quantized.getvalue()


@contextmanager
def display_figure(
    title: str,
    columns: int = 1,
    size: tuple[float, float] = (10, 4),
    **subplot_options: Any,
) -> Iterator[Any]:
    """Yield the axes of a new figure, and display it under title on exit."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=size, layout="constrained")
        figure.suptitle(title)
        yield figure.subplots(ncols=columns, **subplot_options)
        image = base64.b64encode(render_png(figure)).decode()
    display(
        {"image/png": image, "text/plain": f"[{title}]"},
        raw=True,
        metadata={"image/png": {"alt": title}},
    )
