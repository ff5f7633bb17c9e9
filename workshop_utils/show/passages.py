"""Generated text as a passage, with its prompt and its memorized spans marked."""

from html import escape

from workshop_utils.corpus import normalize_text
from workshop_utils.errors import WorkshopError
from workshop_utils.experiments.memorization import MIN_COPIED_LENGTH, find_copied_spans
from workshop_utils.show.text import display_html

# Translucent backgrounds and an inherited text color suit light and dark themes.
# Where a sanitizer strips the styles, <pre>, <b> and <mark> keep the meaning.
PASSAGE_STYLE = (
    "font-family:'Iowan Old Style',Palatino,'Palatino Linotype',P052,Georgia,serif;"
    "font-size:20px;line-height:1.5;white-space:pre-wrap;word-break:normal;"
    "overflow-wrap:anywhere;color:inherit;background-color:rgba(128,128,128,0.07);"
    "border-left:4px solid #2b8fd6;border-radius:8px;padding:16px 24px;margin:6px 0;"
    "max-width:820px"
)
PROMPT_STYLE = "color:#2b8fd6"
COPIED_STYLE = (
    "color:inherit;background-color:rgba(230,159,0,0.32);"
    "border-bottom:2px solid #e69f00;border-radius:4px"
)
CAPTION_STYLE = "font-size:17px;line-height:1.4;margin:8px 0;max-width:860px"


def split_prompt(text: str, prompt: str) -> tuple[str, str]:
    """Return the normalized prompt, and the continuation that follows it in text."""
    prompt, text = normalize_text(prompt), normalize_text(text)
    if not text.startswith(prompt):
        raise WorkshopError(
            f"The text does not start with the prompt {prompt[:40]!r}. "
            "Pass the prompt and its continuation together, or omit the prompt."
        )
    return prompt, text[len(prompt) :]


def render_passage(prompt: str, continuation_html: str) -> str:
    prompt_html = f'<b style="{PROMPT_STYLE}">{escape(prompt)}</b>'
    return f'<pre style="{PASSAGE_STYLE}">{prompt_html}{continuation_html}</pre>'


def display_verse(text: str, prompt: str = "") -> None:
    """Display a text that starts with prompt. The prompt is bold and blue."""
    prompt, continuation = split_prompt(text, prompt)
    display_html(render_passage(prompt, escape(continuation)), prompt + continuation)


def copied(text: str, corpus_text: str, prompt: str = "") -> None:
    """Highlight the spans after prompt that occur verbatim in corpus_text."""
    prompt, continuation = split_prompt(text, prompt)
    spans = find_copied_spans(continuation, corpus_text)
    html, offset = "", 0
    for start, end in spans:
        html += escape(continuation[offset:start])
        html += (
            f'<mark style="{COPIED_STYLE}" title="{end - start} characters, copied">'
            f"{escape(continuation[start:end])}</mark>"
        )
        offset = end
    html += escape(continuation[offset:])
    minimum = f"{MIN_COPIED_LENGTH} characters or more"
    if lengths := [end - start for start, end in spans]:
        summary = f"{sum(lengths) / len(continuation):.0%} copied."
        detail = (
            f"Highlighted passages of {minimum} occur verbatim in the corpus. "
            f"The longest has {max(lengths)}."
        )
    else:
        summary = "Nothing copied."
        detail = f"No passage of {minimum} occurs in the corpus."
    caption = f'<p style="{CAPTION_STYLE}"><b>{summary}</b> {detail}</p>'
    display_html(
        caption + render_passage(prompt, html),
        f"{summary} {detail}\n\n{prompt}{continuation}",
    )
