"""A corpus: a named sequence of documents."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

Span = tuple[int, int]  # start and end offsets into a text
SEPARATOR = "\n"  # documents end with a newline, so a blank line separates them


@dataclass(frozen=True, repr=False)
class Corpus:
    name: str
    documents: tuple[str, ...]
    notes: tuple[str, ...] = ()  # what was read, skipped and removed
    documents_are_files: bool = False  # as opposed to records or messages

    @classmethod
    def from_text(cls, name: str, text: str) -> "Corpus":
        """Return a corpus of one document, whose `text` is exactly `text`."""
        return cls(name, (text,))

    @cached_property
    def text(self) -> str:
        return SEPARATOR.join(self.documents)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def __repr__(self) -> str:
        return f"Corpus({self.name!r}, {len(self.text):,} characters)"
