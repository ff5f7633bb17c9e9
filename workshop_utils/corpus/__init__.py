"""Turn the files that people bring into documents, and split them for validation."""

from workshop_utils.corpus.cleaning import normalize_text
from workshop_utils.corpus.deduplication import remove_overlap
from workshop_utils.corpus.discovery import BUNDLED_CORPORA
from workshop_utils.corpus.documents import Corpus, Span
from workshop_utils.corpus.reading import Source, read_corpus
from workshop_utils.corpus.splitting import (
    choose_validation_spans,
    split_by_spans,
)

__all__ = [
    "BUNDLED_CORPORA",
    "Corpus",
    "Source",
    "Span",
    "choose_validation_spans",
    "normalize_text",
    "read_corpus",
    "remove_overlap",
    "split_by_spans",
]
