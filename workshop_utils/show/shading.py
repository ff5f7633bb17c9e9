"""A static image of text with a background color behind each token."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from workshop_utils.show.style import GRAY

COLUMN_COUNT = 64
CELL_WIDTH, CELL_HEIGHT = 0.14, 0.32  # inches


def wrap_characters(pieces: Sequence[str]) -> Iterator[tuple[int, int, int, str]]:
    """Yield (piece index, row, column, character) on a grid of COLUMN_COUNT columns."""
    row = column = 0
    for index, piece in enumerate(pieces):
        for character in piece:
            yield index, row, column, character
            column += 1
            if character == "\n" or column == COLUMN_COUNT:
                row, column = row + 1, 0


def draw_shaded_text(
    figure: Figure,
    panels: Sequence[tuple[str, Sequence[float]]],
    pieces: Sequence[str],
    color: str,
    max_rows: int,
    outlined_index: int | None = None,
) -> None:
    """Draw pieces once per (heading, intensities) panel; intensities are in [0, 1].

    A text longer than max_rows keeps its end if outlined_index is set, else its start.
    """
    cells = list(wrap_characters(pieces))
    row_count = cells[-1][1] + 1 if cells else 1
    first_row = 0 if outlined_index is None else max(row_count - max_rows, 0)
    row_count = min(row_count, max_rows)
    height = len(panels) * (row_count * CELL_HEIGHT + 0.45) + 0.45
    figure.set_size_inches(COLUMN_COUNT * CELL_WIDTH + 0.1, height)
    for number, (heading, intensities) in enumerate(panels, 1):
        ax = figure.add_subplot(len(panels), 1, number)
        ax.set(xlim=(-0.2, COLUMN_COUNT), ylim=(first_row + row_count, first_row))
        ax.set_axis_off()
        ax.set_title(heading, loc="left", color=GRAY, size=12)
        for index, row, column, character in cells:
            if first_row <= row < first_row + row_count:
                fill = (color, 0.8 * float(intensities[index]))
                draw_cell(ax, column, row, character, fill, index == outlined_index)


def draw_cell(
    ax: Axes, x: int, y: int, character: str, fill: tuple[str, float], outlined: bool
) -> None:
    edge = "black" if outlined else "none"
    ax.add_artist(Rectangle((x, y + 0.06), 1, 0.88, facecolor=fill, edgecolor=edge))
    ax.text(
        x + 0.5,
        y + 0.72,
        character.replace("\n", "↵") if character.strip(" \t") else "",
        color="#999999" if character == "\n" else "black",
        family="DejaVu Sans Mono",
        size=15,
        ha="center",
        in_layout=False,
    )
