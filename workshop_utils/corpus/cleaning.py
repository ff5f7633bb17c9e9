"""Normalize text, and remove Project Gutenberg's header and license."""

import re
import unicodedata
from collections.abc import Iterator

from workshop_utils.corpus.documents import Span

# Project Gutenberg's wrappers, in the forms that they have had since the 1990s.
MARKER = re.compile(
    r"^(?:(?P<start> ?\*{3} ?START OF (?:THE |THIS )?PROJECT GUTENBERG[^*]{0,400}\*+)"
    r"|(?P<small_print>.{0,3}\*END\*? ?THE SMALL PRINT.*)"
    r"| ?\*{3} ?END OF (?:THE |THIS )?PROJECT GUTENBERG[^*]{0,400}\*+"
    r"|[ *]{0,20}(?:End of (?:the |this )?Project|Ende (?:dieses|des) Proje[ck]t)"
    r" Gutenberg.*(?:\n.+(?=\n\s*\n))?)",
    re.MULTILINE | re.IGNORECASE,
)
HEADER_START = re.compile(
    r"^\W{0,20}(?:The )?Project Gutenberg(?:'s |,? E-?(?:book|text)\b|.{0,200}, by )"
    r"|^\W{0,20}(?:Copyright laws are changing|This e-?book is for the use of anyone)"
    r"|The Project Gutenberg E-?(?:book|text)(?: of|,)",
    re.MULTILINE | re.IGNORECASE,
)
LICENSE_END = re.compile(
    r"hear\s+about\s+new\s+eBooks\.(?:\s*\*{3} ?END: FULL LICENSE ?\*{3})?"
    r"|\*END\*? ?THE SMALL PRINT.*"
)
PARAGRAPH = re.compile(r"\s*+((?:[ \t]*+\S.*+\n?){1,8}+)(?=[ \t]*+(?:\n|\Z))")
NOTICE = re.compile(
    r"gutenberg|\be-?(?:text|book)|proofread|full licen[sc]e|should be named"
    r"|\A(?:produced by|transcribed from|updated editions)",
    re.IGNORECASE,
)
MAX_HEADER_LENGTH = {"start": 3_000, "small_print": 20_000}
MAX_LICENSE_LENGTH = 30_000


def normalize_text(text: str) -> str:
    """Return text with LF line ends, no BOM or no-break space, and NFC accents."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a web page
    return unicodedata.normalize("NFC", text)


def trim_document(text: str) -> str:
    """Strip outer blank lines, keep the first indent, and end with one newline."""
    text = text.rstrip()
    if text[:1].isspace():
        text = re.sub(r"\A\s*\n", "", text)
    return text and text + "\n"


def skip_notices(text: str, offset: int, limit: int) -> int:
    """Return the end of the credits or license paragraphs that start at offset."""
    while (match := PARAGRAPH.match(text, offset, limit)) and NOTICE.search(match[1]):
        offset = match.end()
    return offset


def find_header_start(text: str, start: int, end: int) -> int:
    """Return the offset of the header's title line in text[start:end], or end."""
    if title := HEADER_START.search(text, start, end):
        return title.start()
    mention = text.rfind("Project Gutenberg", start, end)
    return end if mention < 0 else max(start, text.rfind("\n", start, mention) + 1)


def find_gutenberg_spans(text: str) -> Iterator[Span]:
    """Yield each header and license. Consecutive spans may overlap."""
    markers = list(MARKER.finditer(text))
    previous_end = 0
    for index, marker in enumerate(markers):
        limit = marker.end() + MAX_LICENSE_LENGTH
        if index + 1 < len(markers):
            limit = min(limit, markers[index + 1].end())
        start, end = marker.start(), skip_notices(text, marker.end(), limit)
        if marker.lastgroup:
            earliest = max(previous_end, start - MAX_HEADER_LENGTH[marker.lastgroup])
            start = find_header_start(text, earliest, start)
        previous_end = marker.end()
        has_license = not marker.lastgroup and end > marker.end()
        if has_license and (last_line := LICENSE_END.search(text, marker.end(), limit)):
            end = previous_end = last_line.end()
        yield start, end


def remove_gutenberg_wrappers(text: str) -> str:
    """Remove the headers and licenses of any downloads in text, and nothing else."""
    if "Gutenberg" not in text and "GUTENBERG" not in text:
        return text
    parts, offset = [], 0
    for start, end in find_gutenberg_spans(text):
        parts.append(text[offset:start])
        offset = max(offset, end)
    if not parts:
        return text
    return "\n".join(filter(None, map(trim_document, [*parts, text[offset:]])))
