"""Read the dialogue of an SRT or WebVTT file."""

import html
import re
from itertools import groupby

from workshop_utils.errors import WorkshopError

# A cue's optional number and its timing line.
TIMING = re.compile(r"^(?: *\d+ *\n)? *-?\d+:[\d:.,]+ *--?> *\d+:\d.*\n?", re.MULTILINE)
TAG = re.compile(
    r"</?(?:[ibusvc]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<\d+:[\d:.]+>|\{\\[^{}]*\}",
    re.IGNORECASE,
)
CREDIT = re.compile(
    r"https?://|www\.|opensubtitles|^\W*(?:subtitle[sd]|sync(?:ed)?\b.{0,20}) by\b",
    re.IGNORECASE,
)


def read_subtitles(text: str) -> str:
    """Return the lines of all cues, without timings, tags or the site's credits."""
    preamble, *cues = TIMING.split(text)
    is_vtt = preamble.lstrip().startswith("WEBVTT")
    if not cues and not is_vtt and text.strip():
        raise WorkshopError("has no subtitle cues. If it is plain text, name it .txt.")
    lines: list[str] = []
    for cue in cues:
        if is_vtt:  # a comment or the next cue's identifier may follow the payload
            cue = ("\n" + cue).partition("\n\n")[0]
        cue = html.unescape(TAG.sub("", cue))
        if not CREDIT.search(cue):
            lines += filter(None, map(str.strip, cue.split("\n")))
    if is_vtt and "><c>" in text:  # automatic captions repeat each line as it scrolls
        lines = [line for line, _ in groupby(lines)]
    return "\n".join(lines)
