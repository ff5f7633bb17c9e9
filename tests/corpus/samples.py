"""Generated verse, and a writer for each supported format."""

import csv
import html
import io
import json
import random
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from workshop_utils.corpus import read_corpus

LATIN = "abcdefghijklmnopqrstuvwxyz"
CYRILLIC = "абвгдежзиклмнопрстуфхцчшщыэюя"
WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def make_poems(count, line_count=4, seed=0, alphabet=LATIN):
    """Return distinct poems with about 35 letters a line, and no final newline."""
    generator = random.Random(seed)

    def make_line():
        lengths = generator.choices(range(2, 9), k=7)
        words = ("".join(generator.choices(alphabet, k=k)) for k in lengths)
        return " ".join(words).capitalize() + generator.choice(",;.")

    return ["\n".join(make_line() for _ in range(line_count)) for _ in range(count)]


def join_poems(poems):
    return "\n\n".join(poems) + "\n"


def write_file(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_file(name, content, **options):
    """Write content, and read it with no minimum length and no deduplication."""
    options = {"min_characters": 1, "deduplicate": False} | options
    return read_corpus(write_file(name, content), **options)


def make_table(rows, **options):
    csv.writer(buffer := io.StringIO(), **options).writerows(rows)
    return buffer.getvalue()


def make_zip(members, compression=ZIP_DEFLATED):
    with ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_docx(body):
    xml = f'<w:document xmlns:w="{WORD_NAMESPACE}"><w:body>{body}</w:body></w:document>'
    return make_zip({"word/document.xml": xml, "docProps/core.xml": "<a>A. Writer</a>"})


def make_word_paragraphs(text):
    return "".join(
        f"<w:p><w:r><w:t>{html.escape(line)}</w:t></w:r></w:p>"
        for line in text.split("\n")
    )


def make_page(poems):
    stanzas = (html.escape(poem).replace("\n", "<br/>\n") for poem in poems)
    body = "".join(f"<p>{stanza}</p>\n" for stanza in stanzas)
    return f"<html><head><title>Title</title></head><body>{body}</body></html>"


def make_epub(poems, extra_members=None):
    """Return an EPUB with one chapter a poem, stored in reverse reading order."""
    indices = range(len(poems))
    items = "".join(f'<item id="c{i}" href="../text/c%20{i}.xhtml"/>' for i in indices)
    spine = "".join(f'<itemref idref="c{i}"/>' for i in indices)
    members = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:c"><rootfiles>'
        '<rootfile full-path="OPS/book.opf"/></rootfiles></container>',
        "OPS/book.opf": f'<package xmlns="urn:p"><manifest>{items}'
        '<item id="nav" href="nav.xhtml" properties="nav"/></manifest>'
        f'<spine><itemref idref="nav"/>{spine}</spine></package>',
        "OPS/nav.xhtml": make_page(["Contents"]),
    }
    members |= {f"text/c {i}.xhtml": make_page([poems[i]]) for i in reversed(indices)}
    return make_zip(members | (extra_members or {}))


def make_records(poems):
    return [
        {"id": index, "author": "A. Writer", "poem": poem}
        for index, poem in enumerate(poems)
    ]


def make_rows(poems):
    return [["id", "author", "poem"], *(list(r.values()) for r in make_records(poems))]


def make_cues(poems, separator):
    timing = f"00:00:01{separator}000 --> 00:00:02{separator}000"
    return "".join(
        f"{index}\n{timing}\n{html.escape(poem, quote=False)}\n\n"
        for index, poem in enumerate(poems, 1)
    )


def make_chat(poems):
    return "".join(f"13/01/2027, 21:05 - A. Writer: {poem}\n" for poem in poems)


WRITERS = {
    "a.txt": join_poems,
    "a.md": lambda poems: "---\nauthor: A. Writer\n---\n" + join_poems(poems),
    "a.csv": lambda poems: make_table(make_rows(poems)),
    "semicolon.csv": lambda poems: make_table(make_rows(poems), delimiter=";"),
    "column.csv": lambda poems: make_table([["text"], *([poem] for poem in poems)]),
    "a.tsv": lambda poems: make_table(make_rows(poems), delimiter="\t"),
    "a.json": lambda poems: json.dumps(make_records(poems)),
    "a.jsonl": lambda poems: "\n".join(map(json.dumps, make_records(poems))),
    "a.html": make_page,
    "a.epub": make_epub,
    "a.docx": lambda poems: make_docx(make_word_paragraphs("\n\n".join(poems))),
    "a.srt": lambda poems: make_cues(poems, ","),
    "a.vtt": lambda poems: "WEBVTT\n\n" + make_cues(poems, "."),
    "chat.txt": make_chat,
    "chat.zip": lambda poems: make_zip({"_chat.txt": make_chat(poems)}),
}
POEMS = make_poems(12)
TEXT = join_poems(POEMS)
