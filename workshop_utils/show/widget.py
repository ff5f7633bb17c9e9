"""Interactive outputs that need no kernel, server or network.

An output is a static image and a script. Where scripts run, the script replaces the
image with the widget. On GitHub and in an untrusted notebook, the image stays.
"""

import base64
import codecs
import hashlib
import json
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from importlib.resources import files
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from torch import Tensor

from workshop_utils.errors import WorkshopError
from workshop_utils.show.style import STYLE, render_png
from workshop_utils.show.text import display_html
from workshop_utils.tokenizer import Tokenizer

ASSETS = files("workshop_utils.show") / "assets"


def encode_payload(payload: dict[str, Any]) -> str:
    """Return base64 of the compressed JSON, in which no text can act as markup."""
    compact = json.dumps(payload, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(compact.encode())).decode()


def validate_finite(output: Tensor) -> None:
    if not output.isfinite().all():
        raise WorkshopError("The model's output is NaN or infinite. Train it again.")


def get_unit_name(tokenizer: Tokenizer) -> str:
    """Return what captions call a token. A participant's tokenizer may have no kind."""
    return "character" if getattr(tokenizer, "kind", None) == "char" else "token"


def decode_pieces(tokenizer: Tokenizer, ids: list[int]) -> list[str]:
    """Return each id's text. A character of several tokens belongs to the last."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    tokens = (tokenizer.vocabulary[i] for i in ids)
    return [t if isinstance(t, str) else decoder.decode(t) for t in tokens]


@contextmanager
def display_widget(name: str, payload: dict[str, Any], title: str) -> Iterator[Figure]:
    """Yield a figure for the static image, then display it with assets/NAME.js."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        figure.suptitle(title)
        yield figure
        image = base64.b64encode(render_png(figure)).decode()
    encoded = encode_payload(payload)
    host_class = "workshop-" + hashlib.sha256(encoded.encode()).hexdigest()[:12]
    shared_script, script, css = (
        (ASSETS / file).read_text("utf-8")
        for file in ("widget.js", f"{name}.js", "widget.css")
    )
    css_literal = json.dumps(" ".join(css.split()))
    html = (
        f'<div class="workshop-{name} {host_class}"><img alt="{escape(title)}" '
        f'style="max-width:100%" src="data:image/png;base64,{image}"></div>\n'
        f'<script>(() => {{\n"use strict";\n{shared_script}{script}'
        f'mountWidget("{host_class}", {css_literal}, "{encoded}", buildWidget);\n'
        "})();</script>"
    )
    display_html(html, f"[{title}]")
