"""Find the spans of a generated text that occur verbatim in a corpus."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator
from itertools import count

import numpy as np

from workshop_utils.corpus import Span
from workshop_utils.errors import validate_number

MIN_COPIED_LENGTH = 20  # characters; any two English texts share shorter spans
HASH_BITS = 22
CHUNK_SIZE = 2**17  # characters hashed at a time, so that the arrays fit the CPU cache


def hash_windows(text: str, window: int) -> np.ndarray:
    """Return the hash of every substring of length window, a power of two."""
    hashes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    for level in range(window.bit_length() - 1):  # each level doubles the length
        factor = np.uint32(0x01000193 + 0x02F0B4C6 * level)
        hashes = hashes[: -(2**level)] * factor + hashes[2**level :]
    return hashes * np.uint32(0x9E3779B1) >> np.uint32(32 - HASH_BITS)


def filter_corpus(text: str, corpus_text: str, min_length: int) -> str:
    """Return the parts of corpus_text whose window hashes all occur in text.

    A character that text lacks separates the parts, so no match can cross two.
    """
    window = min(2 ** (min_length.bit_length() - 1), 32)
    is_in_text = np.zeros(2**HASH_BITS, dtype=bool)
    is_in_text[hash_windows(text, window)] = True
    boundaries, in_run = [], False  # of the runs of consecutive shared windows
    for start in range(0, len(corpus_text) + 1, CHUNK_SIZE):
        chunk = corpus_text[start : start + CHUNK_SIZE + window - 1]
        hashes = hash_windows(chunk, window)
        shared = np.concatenate([[in_run], is_in_text.take(hashes)])
        if len(hashes) < CHUNK_SIZE:  # the last chunk closes an open run
            shared = np.append(shared, False)
        boundaries.append(start + np.flatnonzero(shared[1:] != shared[:-1]))
        in_run = shared[-1]
    runs = np.concatenate(boundaries).reshape(-1, 2) + (0, window - 1)
    runs = runs[runs[:, 1] - runs[:, 0] >= min_length]
    separator = next(c for c in map(chr, count()) if c not in text)
    return separator.join({corpus_text[start:end] for start, end in runs.tolist()})


def find_maximal_matches(text: str, source: str, min_length: int) -> Iterator[Span]:
    """Yield each span of text in source that extends at neither end; some overlap."""

    def extend_match(low: int, high: int) -> Span:
        start = bisect_left(range(low), True, key=lambda i: text[i:high] in source)
        ends = range(high + 1, len(text) + 1)
        extension = bisect_left(ends, True, key=lambda i: text[start:i] not in source)
        return start, high + extension

    end = min_length
    while end <= len(text):
        if text[end - min_length : end] in source:
            start, end = extend_match(end - min_length, end)
            yield start, end
        end += 1


def find_copied_spans(
    text: str, corpus_text: str, min_length: int = MIN_COPIED_LENGTH
) -> list[Span]:
    """Return the spans of text, of at least min_length, that occur in corpus_text.

    The spans are sorted and disjoint: of two overlapping matches, the longer keeps
    the shared characters.
    """
    validate_number("min_length", min_length, 1, integer=True)
    source = filter_corpus(text, corpus_text, min_length)
    matches = find_maximal_matches(text, source, min_length)
    heap = sorted((start - end, start, end) for start, end in matches)  # longest first
    spans, is_covered = [], bytearray(len(text))
    while heap:
        _, start, end = heapq.heappop(heap)
        first = is_covered.find(0, start, end)
        last = is_covered.rfind(0, start, end) + 1
        if (first, last) == (start, end):
            spans.append((start, end))
            is_covered[start:end] = b"\1" * (end - start)
        elif first >= 0 and last - first >= min_length:
            heapq.heappush(heap, (first - last, first, last))
    return sorted(spans)
