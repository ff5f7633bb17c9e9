"""Read the visible text of an HTML page."""

import re
from collections import defaultdict
from html.parser import HTMLParser

VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta"}
# An element's role: it is a paragraph, a line or a cell, or its content is skipped.
TAG_ROLES = {
    tag: role
    for role, tags in {
        "<paragraph>": "p h1 h2 h3 h4 h5 h6 hr blockquote ol ul dl table section "
        "article main pre",
        "<line>": "div li dd dt tr caption figcaption center summary header",
        "<cell>": "td th",
        "<skipped>": "title script style noscript template svg iframe xml rt rp nav "
        "aside footer address button select textarea label dialog",
    }.items()
    for tag in tags.split()
}
COLLAPSIBLE_SPACE = re.compile(r"[\t\r\n\f ]{2,}|[\t\r\n\f]")
STYLE_ATTRIBUTES = ("class", "style", "role", "hidden")
SKIPPED_ATTRIBUTES = re.compile(
    r" hidden=|display: *none| role=(?:navigation|banner|contentinfo)"
    r"|\b(?:pg-boilerplate|pagenum|linenum|mw-editsection|noprint)\b"
)


def join_paragraphs(paragraphs: list[str], are_lines: bool = False) -> str:
    """Join with blank lines, unless each paragraph is one line of a stanza.

    A word processor makes a paragraph of each line, and an empty one between stanzas.
    """
    filled = [paragraph for paragraph in paragraphs if paragraph.strip()]
    are_lines = are_lines or len(paragraphs) - len(filled) > 0.05 * len(paragraphs)
    if are_lines and sum("\n" in text for text in filled) < 0.2 * len(filled):
        return "\n".join(paragraph.rstrip() for paragraph in paragraphs)
    return "\n\n".join(paragraph.rstrip() for paragraph in filled)


class TextExtractor(HTMLParser):
    """Collects paragraphs, with whitespace collapsed as a browser collapses it."""

    def __init__(self) -> None:
        super().__init__()
        # Each open element's tag and role, and whether it preserves whitespace.
        self.stack = [("", "", False)]
        self.open_counts: dict[str, int] = defaultdict(int)  # by tag and by role
        self.paragraphs: list[tuple[str, bool]] = []  # text, and whether in <main>
        self.lines = [""]

    def get_role(self, tag: str, attributes: str) -> str:
        if attributes and tag not in ("html", "body"):
            if SKIPPED_ATTRIBUTES.search(attributes):
                return "<skipped>"
            if tag == "div" and "stanza" in attributes:
                return "<paragraph>"
        if tag == "header" and not any(
            self.open_counts[parent] for parent in ("main", "article", "section")
        ):
            return "<skipped>"  # the site's banner
        return TAG_ROLES.get(tag, "")

    def break_text(self, role: str, keep_empty: bool = False) -> None:
        if self.open_counts["<skipped>"]:
            return
        if role == "<paragraph>" and (keep_empty or self.lines != [""]):
            text = "\n".join(map(str.rstrip, self.lines)).strip("\n")
            if text or keep_empty:
                self.paragraphs.append((text, self.open_counts["main"] > 0))
            self.lines = [""]
        elif role == "<break>" or (role == "<line>" and self.lines[-1]):
            self.lines.append("")
        elif role == "<cell>":
            self.handle_data(" ")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in VOID_TAGS:
            return self.break_text("<break>" if tag == "br" else TAG_ROLES.get(tag, ""))
        if tag == self.stack[-1][0] and tag in ("p", "li", "rt"):
            self.handle_endtag(tag)  # these end tags are optional
        attributes = "".join([f" {k}={v}" for k, v in attrs if k in STYLE_ATTRIBUTES])
        role = self.get_role(tag, attributes)
        self.break_text(role)
        is_preformatted = tag == "pre" or "space:pre" in attributes.replace(" ", "")
        self.stack.append((tag, role, is_preformatted or self.stack[-1][2]))
        self.open_counts[tag] += 1
        self.open_counts[role] += 1

    def handle_endtag(self, tag: str) -> None:
        open_tag = None
        while open_tag != tag and self.open_counts[tag]:
            open_tag, role, _ = self.stack.pop()
            self.break_text(role, keep_empty=open_tag == "p")
            self.open_counts[open_tag] -= 1
            self.open_counts[role] -= 1

    def handle_data(self, data: str) -> None:
        if self.open_counts["<skipped>"]:
            return
        if not self.stack[-1][2]:
            data = COLLAPSIBLE_SPACE.sub(" ", data)
            if self.lines[-1][-1:] in ("", " "):
                data = data.lstrip(" ")
        line = self.lines.pop()
        line += data.replace("\N{SOFT HYPHEN}", "")  # in place, so it stays linear
        self.lines.append(line)


def read_html(markup: str) -> str:
    """Return the text of <main>, or of the whole page, without its navigation."""
    extractor = TextExtractor()
    extractor.feed(markup)
    extractor.close()
    extractor.handle_endtag("html")
    extractor.break_text("<paragraph>")
    main = [text for text, is_main in extractor.paragraphs if is_main]
    return join_paragraphs(main if any(main) else [t for t, _ in extractor.paragraphs])
