"""Choose validation text from across a corpus, deterministically."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

from workshop_utils.corpus.documents import SEPARATOR, Corpus, Span

MAX_SPAN_COUNT = 200


def get_block_length(text_length: int) -> int:
    """Return the length of ten blocks in a small text, and of 200 in a large one."""
    preferred = min(max(text_length // 100, 250), 2_000, text_length // 10)
    return max(preferred, text_length // (10 * MAX_SPAN_COUNT), 1)


def get_whole_document_limit(corpus: Corpus, block_length: int) -> int:
    """Return the length up to which a document is held out whole, not in part."""
    if len(corpus.documents) < (MAX_SPAN_COUNT if corpus.documents_are_files else 20):
        return 0
    limit = 3 * block_length if len(corpus.documents) > MAX_SPAN_COUNT else 0
    return min(max(limit, 1_000), len(corpus.text) // 20)


def find_boundary(text: str, target: int, low: int, high: int) -> int:
    """Return the paragraph, line or word start in [low, high] nearest to target."""
    for separator in ("\n\n", "\n", " "):
        before = text.rfind(separator, max(0, low - len(separator)), target)
        after = text.find(separator, max(0, target - len(separator)), high)
        if offsets := [i + len(separator) for i in (before, after) if i >= 0]:
            return min(offsets, key=lambda offset: abs(offset - target))
    return target


def choose_validation_spans(corpus: Corpus) -> tuple[Span, ...]:
    """Return evenly spaced spans of corpus.text that total about a tenth of it.

    A span is a run of whole short documents, or a block of less than half of a longer
    one. Both parts are non-empty for any text of two characters or more.
    """
    text = corpus.text
    block_length = get_block_length(len(text))
    whole_limit = get_whole_document_limit(corpus, block_length)
    lengths = (len(document) + len(SEPARATOR) for document in corpus.documents)
    edges = [*accumulate(lengths, initial=0)][:-1] + [len(text)]
    spans: list[Span] = []
    held_length = floor = 0
    # Each span starts where the text held out so far would be a tenth of the text.
    while (target := max(10 * held_length + 9 * block_length // 2, floor)) < len(text):
        index = bisect_right(edges, target) - 1
        low, high = edges[index : index + 2]
        if high - low <= whole_limit:
            start, end = low, high
            for index in range(index + 2, len(edges)):  # noqa: B020
                next_length = edges[index] - end
                if end - start >= block_length or next_length > whole_limit:
                    break
                end = edges[index]
            floor = end
        else:
            length = max(1, min(block_length, (high - low) * 3 // 10))
            low = max(low, spans[-1][1] if spans else 0)
            start, slack = max(low, min(target, high - length)), length // 2
            start = find_boundary(
                text, start, max(low, start - slack), min(start + slack, high - length)
            )
            end = min(start + length, high)
            end = find_boundary(text, end, end - slack, min(end + slack, high))
            floor = min(end + 4 * length, high)
        spans.append((start, end))
        held_length += end - start
    return tuple(spans) or ((len(text) // 2, len(text)),)


def split_by_spans(text: str, spans: Sequence[Sequence[int]]) -> tuple[str, str]:
    """Return the text outside the spans (training) and inside them (validation)."""
    offsets = [0, *(offset for span in spans for offset in span), len(text)]
    parts = [text[start:end] for start, end in pairwise(offsets)]
    return "".join(parts[::2]), "".join(parts[1::2])
