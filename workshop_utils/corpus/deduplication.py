"""Remove repeated documents and passages. Lengths are in letters: see matching."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from workshop_utils.corpus.cleaning import trim_document
from workshop_utils.corpus.documents import SEPARATOR, Span
from workshop_utils.corpus.splitting import split_by_spans

if TYPE_CHECKING:
    from workshop_utils.corpus.matching import Repeat

MIN_DOCUMENT_LENGTH = 40  # shorter records, such as names and replies, may repeat
MIN_PASSAGE_LENGTH = 200
MIN_OVERLAP_LENGTH = 100  # validation blocks can be shorter than MIN_PASSAGE_LENGTH
MAX_REFRAIN_LENGTH = 600
MAX_REFRAIN_PERIOD = 2_000
MAX_REMNANT_LENGTH = 40  # between two duplicates, or at a document's edge
MAX_SNAP_DISTANCE = 80  # characters
BLANK_LINES = re.compile(r"\s*\n")


def is_long_enough(span: Span, boundaries: list[int], min_length: int) -> bool:
    """Return whether span has min_length letters, or is most of a short document."""
    index = bisect_right(boundaries, (span[0] + span[1]) // 2) - 1
    start, end = boundaries[index : index + 2]
    covered = min(span[1], end) - max(span[0], start)
    required = max(MIN_DOCUMENT_LENGTH, min(end - start, 70), 0.7 * (end - start))
    return span[1] - span[0] >= min_length or covered >= required


def snap_to_line(text: str, offset: int) -> int:
    """Return the nearest start of a line, or else of a word, or else offset."""
    low, high = max(0, offset - MAX_SNAP_DISTANCE), offset + MAX_SNAP_DISTANCE
    edges = [edge for edge in (0, len(text)) if low <= edge <= high]

    def count_letters(start: int) -> int:  # indentation and punctuation are no distance
        return sum(map(str.isalnum, text[min(start, offset) : max(start, offset)]))

    for separator in "\n ":
        found = text.rfind(separator, low, offset), text.find(separator, offset, high)
        if starts := [index + 1 for index in found if index >= 0] + edges:
            return min(starts, key=count_letters)
    return offset


def locate_spans(text: str, key_spans: Iterable[Span]) -> list[Span]:
    """Merge spans of text's key, and convert them to spans of whole lines of text."""
    from workshop_utils.corpus.matching import find_offsets

    indices: list[int] = []  # the first and last letter of each merged span
    for start, end in sorted(key_spans):
        if indices and start - indices[-1] <= MAX_REMNANT_LENGTH:
            indices[-1] = max(indices[-1], end - 1)
        else:
            indices += start, end - 1
    offsets = find_offsets(text, indices) if indices else []
    spans = []
    for first, last in zip(offsets[::2], offsets[1::2], strict=True):
        start, end = snap_to_line(text, first), snap_to_line(text, last + 1)
        if start == 0 or text.endswith("\n\n", 0, start):  # leave one blank line
            end = blank.end() if (blank := BLANK_LINES.match(text, end)) else end
        spans.append((start, end))
    return spans


def index_documents(documents: Sequence[str]) -> tuple[bytes, list[int]]:
    """Return the key of the documents, and the indices of their boundaries in it."""
    from workshop_utils.corpus.matching import compute_key  # imports numpy

    offsets = list(accumulate((len(text) for text in documents), initial=0))
    return compute_key("".join(documents), offsets)


def is_refrain(repeat: "Repeat", boundaries: list[int]) -> bool:
    """Return whether repeat is short, and follows its last occurrence closely."""
    # A passage that repeats back to back is only as long as its period.
    length = min(repeat.end - repeat.start, repeat.period)
    middle = repeat.start + length // 2
    index = bisect_right(boundaries, middle)
    start, end = boundaries[index - 1 : index + 1]
    return (
        length <= MAX_REFRAIN_LENGTH
        and repeat.period <= MAX_REFRAIN_PERIOD
        and (middle - repeat.period >= start or end - start < MIN_DOCUMENT_LENGTH)
    )


def find_duplicate_passages(key: bytes, boundaries: list[int]) -> list[Span]:
    """Return the repeats that are long and not refrains, and those that adjoin one."""
    from workshop_utils.corpus.matching import MAX_GAP, find_repeats

    spans: list[Span] = []
    for repeat in find_repeats(key, boundaries, MIN_PASSAGE_LENGTH):
        span = repeat.start, repeat.end
        if (spans and repeat.start - spans[-1][1] <= MAX_GAP) or (
            is_long_enough(span, boundaries, MIN_PASSAGE_LENGTH)
            and not is_refrain(repeat, boundaries)
        ):
            spans.append(span)
    return spans


def cut_documents(documents: Sequence[str], spans: list[Span]) -> list[str]:
    """Remove spans of the joined text from documents, and drop mere remnants."""
    kept, offset, index = [], 0, 0
    for document in documents:
        end, cuts = offset + len(document), []
        while index < len(spans) and spans[index][0] < end:
            cuts.append(tuple(max(0, edge - offset) for edge in spans[index]))
            if spans[index][1] > end:
                break
            index += 1
        offset = end + len(SEPARATOR)
        if not cuts:
            kept.append(document)
            continue
        rest = trim_document(split_by_spans(document, cuts)[0])
        if len(rest) > min(2 * MAX_REMNANT_LENGTH, len(document) // 2):
            kept.append(rest)
    return kept


def deduplicate_documents(documents: Sequence[str]) -> list[str]:
    """Return documents with only the first copy of each document and passage."""
    key, boundaries = index_documents(documents)
    unique, keys, seen = [], [], set()
    for document, (start, end) in zip(documents, pairwise(boundaries), strict=True):
        document_key = key[start:end]
        is_short = len(document_key) < MIN_DOCUMENT_LENGTH
        identity = document if is_short else document_key
        if not is_short or len(document) > MIN_PASSAGE_LENGTH:  # the latter: symbols
            if identity in seen:
                continue
            seen.add(identity)
        unique.append(document)
        keys.append(document_key)
    key, boundaries = b"".join(keys), list(accumulate(map(len, keys), initial=0))
    del keys, seen
    if key_spans := find_duplicate_passages(key, boundaries):
        unique = cut_documents(unique, locate_spans(SEPARATOR.join(unique), key_spans))
    return unique


def remove_overlap(text: str, reference: str) -> str:
    """Return text without the passages and paragraphs that reference also contains."""
    from workshop_utils.corpus.matching import find_repeats

    if len(text) >= MIN_OVERLAP_LENGTH and text in reference:
        return ""
    key, boundaries = index_documents([reference, *re.split(r"(?<=\n\n)", text)])
    offset = boundaries[1]
    key_spans = [
        (max(repeat.start, offset) - offset, repeat.end - offset)
        for repeat in find_repeats(key, boundaries, MIN_OVERLAP_LENGTH, offset)
        if offset
        and is_long_enough((repeat.start, repeat.end), boundaries, MIN_OVERLAP_LENGTH)
    ]
    return split_by_spans(text, locate_spans(text, key_spans))[0] if key_spans else text
