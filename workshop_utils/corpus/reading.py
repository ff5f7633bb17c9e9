"""Read files of any supported format into a corpus."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workshop_utils.corpus.cleaning import (
    normalize_text,
    remove_gutenberg_wrappers,
    trim_document,
)
from workshop_utils.corpus.decoding import decode_bytes
from workshop_utils.corpus.deduplication import deduplicate_documents
from workshop_utils.corpus.discovery import (
    BUNDLED_CORPORA,
    BUNDLED_DIRECTORY,
    FORMATS,
    find_files,
)
from workshop_utils.corpus.documents import Corpus
from workshop_utils.errors import WorkshopError

Source = str | Path | Sequence[str | Path]

MAX_BYTES = 200_000_000
MIN_CHARACTERS = 1_000
MAX_LISTED = 5  # files, fields or reasons in a note
FRONT_MATTER = re.compile(
    r"\A\s*(---|\+\+\+) *\n(?:(?:#.*| *)\n)*+"
    r"(?:[\w\"' -]+[:=].*\n(?:.*\n)*?)?(?:\1|\.\.\.) *(?:\n|\Z)"
)


def format_list(items: Collection[str]) -> str:
    listed = ", ".join(list(items)[:MAX_LISTED])
    extra_count = len(items) - MAX_LISTED
    return f"{listed} and {extra_count:,} more" if extra_count > 0 else listed


@dataclass
class ReadingReport:
    """What was read, skipped and removed, summarized in a bounded number of notes."""

    formats: Counter[str] = field(default_factory=Counter)
    fields: Counter[str] = field(default_factory=Counter)  # record counts
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    wrapper_length: int = 0

    def describe_skipped(self) -> list[str]:
        notes = [
            f"Skipped {format_list(names)}: {reason.rstrip('.')}."
            for reason, names in self.skipped.items()
        ]
        if extra_count := sum(map(len, list(self.skipped.values())[2 * MAX_LISTED :])):
            notes[2 * MAX_LISTED :] = [f"Skipped {extra_count:,} more files."]
        return notes

    def describe(self) -> list[str]:
        count = f"{self.formats.total():,} files " * (self.formats.total() > 1)
        notes = [f"Read {count}as {format_list(sorted(self.formats))}."]
        if self.fields:
            fields = [
                f"{name!r} ({n:,} record{'s' * (n > 1)})"
                for name, n in self.fields.items()
            ]
            notes.append(f"Took the text from the field {format_list(fields)}.")
        if self.wrapper_length:
            notes.append(
                "Removed Project Gutenberg's header and license "
                f"({self.wrapper_length:,} characters)."
            )
        return notes + self.describe_skipped()


def parse_file(
    path: Path, encoding: str | None, column: str | None
) -> tuple[list[str], str, str]:
    """Return the file's raw documents, its format, and the name of its text field."""
    # The readers are imported on use: generation imports this package too.
    from workshop_utils.corpus import (
        archive_reader,
        chat_reader,
        csv_reader,
        html_reader,
        json_reader,
        subtitle_reader,
    )

    try:
        raw = path.read_bytes()
    except OSError as error:
        raise WorkshopError(
            f"cannot be read: {error.strerror}. Close any program that has it open, "
            "and check its permissions."
        ) from None
    kind = FORMATS.get(path.suffix.lower(), "text")
    if raw.startswith(b"PK\x03\x04"):
        return *archive_reader.read_archive(raw), ""
    text, used = decode_bytes(
        raw, None if path.parent == BUNDLED_DIRECTORY else encoding
    )
    del raw
    if kind == "archive" and text:
        raise WorkshopError(
            f"is not a valid {path.suffix} file. If it is plain text, name it .txt."
        )
    if kind == "HTML":  # before normalization: no-break spaces do not collapse
        return [html_reader.read_html(text.lstrip("\ufeff"))], f"HTML in {used}", ""
    text = normalize_text(text)
    if kind in ("table", "JSON") and text.strip():
        read = csv_reader.read_table if kind == "table" else json_reader.read_json
        documents, field_name = read(text, column)
        return documents, f"{path.suffix[1:].upper()} in {used}", field_name
    if kind == "subtitles":
        return [subtitle_reader.read_subtitles(text)], f"subtitles in {used}", ""
    if kind == "Markdown":
        return [FRONT_MATTER.sub("", text)], f"Markdown in {used}", ""
    if chat_reader.is_chat(text):
        return chat_reader.read_chat(text), f"WhatsApp chat in {used}", ""
    return [text], used, ""


def read_documents(
    path: Path, encoding: str | None, column: str | None, report: ReadingReport
) -> list[str]:
    """Return the file's clean documents. A WorkshopError's message omits the path."""
    texts, format_name, field_name = parse_file(path, encoding, column)
    documents = []
    while texts:  # releases each raw text once it is cleaned
        text = normalize_text(texts.pop())
        body = remove_gutenberg_wrappers(text)
        report.wrapper_length += len(text) - len(body)
        if document := trim_document(body):
            documents.append(document)
    if not documents:
        report.skipped["no text"].append(str(path))
        return []
    report.formats[format_name] += 1
    if field_name:
        report.fields[field_name] += len(documents)
    return documents[::-1]


def describe_duplicates(documents: list[str], unique: list[str]) -> list[str]:
    length = sum(map(len, documents))
    if not (removed_length := length - sum(map(len, unique))):
        return []
    dropped_count = len(documents) - len(unique)
    return [
        f"Removed {removed_length:,} of {length:,} characters as duplicates or "
        "near-duplicates of earlier text"
        + f" ({dropped_count:,} of {len(documents):,} documents)" * bool(dropped_count)
        + "."
    ]


def validate_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise WorkshopError(
            f"{name} is {math.ceil(size / 1e6):,} MB, and the limit is "
            f"{MAX_BYTES // 10**6} MB. Use a part of it: a run of minutes reads only "
            "a few MB."
        )


def read_corpus(
    source: Source = "shakespeare",
    encoding: str | None = None,
    column: str | None = None,
    *,
    deduplicate: bool = True,
    min_characters: int = MIN_CHARACTERS,
) -> Corpus:
    """Read a bundled corpus by name, a file, a directory, or a list of these.

    `encoding` and `column`, the text field of a table or JSON file, are detected if
    None. An unusable file is an error if it is named, and is skipped with a note if it
    is only inside a named directory.
    """
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise WorkshopError(
            f"There is no encoding called {encoding!r}. Try utf-8, utf-16 or cp1252."
        ) from None
    sources = [source] if isinstance(source, str | Path) else list(source)
    name = ", ".join(Path(s).absolute().name for s in sources[:3])
    name += f" and {len(sources) - 3} more" if len(sources) > 3 else ""
    report, files = ReadingReport(), dict[Path, Path]()
    for path, reason in (entry for s in sources for entry in find_files(s)):
        if reason:
            report.skipped[reason].append(str(path))
        else:
            files.setdefault(path.resolve(), path)
    validate_size(name, sum(path.stat().st_size for path in files.values()))

    named_paths = {Path(s).expanduser() for s in sources}
    documents, length = list[str](), 0
    for path in files.values():
        try:
            new_documents = read_documents(path, encoding, column, report)
        except WorkshopError as error:
            if path in named_paths:
                raise WorkshopError(f"{path} {error}") from None
            report.skipped[f"it {error}"].append(str(path))
            continue
        documents += new_documents
        length += sum(map(len, new_documents))
        validate_size(name, length)  # archives expand

    notes = report.describe()
    if column is not None and not report.fields:
        notes.append("`column` has no effect: no table or JSON file was read.")
    notes += [
        f"'{s}' means the bundled corpus: for your own, write ./{s}"
        for s in sources
        if s in BUNDLED_CORPORA and Path(s).exists()
    ]
    are_files, removal = len(documents) == report.formats.total(), []
    if deduplicate:
        unique = deduplicate_documents(documents)
        removal, documents = describe_duplicates(documents, unique), unique
    corpus = Corpus(name, tuple(documents), (*notes, *removal), are_files)
    if (length := len(corpus.text)) < max(min_characters, 1):
        problem = f"has only {length:,} characters of the {min_characters:,} required"
        problem = problem if length else "is empty"
        causes = removal + report.describe_skipped()[:3]
        raise WorkshopError(
            " ".join(
                [f"{name or 'The list of files'} {problem}: add more text.", *causes]
            )
        )
    return corpus
