"""HTML output: tables, tokens and progress bars."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from IPython.display import display

from workshop_utils.show.style import COLORS, format_token

PROGRESS_INTERVAL_SECONDS = 0.3


def make_mime_bundle(html: str, plain_text: str = "") -> dict[str, str]:
    return {"text/html": html, "text/plain": plain_text}


def display_html(html: str, plain_text: str) -> None:
    """Display html, with plain_text for front ends that do not render HTML."""
    display(make_mime_bundle(html, plain_text), raw=True)


def format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    return f"{value:,}" if type(value) is int else str(value)


def display_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Display one row per mapping, with numbers right-aligned and text left-aligned."""
    alignments = {
        column: "left" if isinstance(value, str) else "right"
        for column, value in rows[0].items()
    }
    header = list(alignments)
    lines = [header, *([format_cell(row[column]) for column in header] for row in rows)]
    html = ""
    for index, line in enumerate(lines):
        tag = "td" if index else "th"
        cells = (
            f'<{tag} style="text-align:{alignment};white-space:pre-wrap;'
            f'vertical-align:top;padding:4px 12px;max-width:none">'
            f"{escape(cell)}</{tag}>"
            for cell, alignment in zip(line, alignments.values(), strict=True)
        )
        html += f"<tr>{''.join(cells)}</tr>"
    # tex2jax_ignore stops MathJax from typesetting text between dollar signs.
    html = f'<table class="tex2jax_ignore" style="font-size:15px">{html}</table>'
    display_html(html, "\n".join(" | ".join(line) for line in lines))


def display_tokens(pieces: Iterable[str | bytes], label: str = "") -> None:
    """Display each token in its own colored box, after label and the token count."""
    tokens = [format_token(piece) for piece in pieces]
    label = f"{label}{', ' if label else ''}{len(tokens)} tokens:"
    boxes = " ".join(
        f'<code style="background:{COLORS[i % 3]}40;color:inherit;font-size:15px;'
        f'padding:2px 4px;border-radius:4px">{escape(token)}</code>'
        for i, token in enumerate(tokens)
    )
    html = f'<div class="tex2jax_ignore" style="line-height:2">{escape(label)} {boxes}'
    display_html(html + "</div>", f"{label} {'|'.join(tokens)}")


def render_progress_bar(progress: float, label: str) -> str:
    bar = f'<progress value="{progress:.3f}" style="width:14em"></progress>'
    return f"{bar} {escape(label)}"


@contextmanager
def open_live_display(initial_html: str = "") -> Iterator[Callable[[str], None]]:
    """Yield a function that replaces one output's HTML. Clear the output on exit."""
    handle = display(make_mime_bundle(initial_html), raw=True, display_id=True)

    def update_display(html: str) -> None:
        if handle:  # None outside IPython
            handle.update(make_mime_bundle(html), raw=True)

    yield update_display
    update_display("")


def track_progress[T](items: Collection[T], label: str = "") -> Iterator[T]:
    """Yield the items while displaying a progress bar."""
    with open_live_display(render_progress_bar(0, label)) as update_display:
        start = last_update = time.perf_counter()
        for count, item in enumerate(items, 1):
            yield item
            now = time.perf_counter()
            if now > last_update + PROGRESS_INTERVAL_SECONDS:
                last_update, remaining = now, (now - start) * (len(items) / count - 1)
                status = f"{label} ({remaining:.0f} s left)"
                update_display(render_progress_bar(count / len(items), status))
