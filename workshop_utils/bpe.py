"""Byte-pair encoding: build a vocabulary by merging the most frequent token pairs."""

import heapq
from collections import Counter, defaultdict
from itertools import pairwise

import regex
import tiktoken

Word = tuple[bytes, ...]
Pair = tuple[bytes, bytes]

# GPT-2's pre-tokenization pattern. No token spans two of its matches.
WORD_PATTERN = (
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
)
BYTES = [bytes([value]) for value in range(256)]
# A vocabulary is stored in entries and exports. Merging rarer pairs than this would
# copy one-off strings of the corpus, such as a name or a PIN, into it.
MIN_PAIR_FREQUENCY = 5


def count_words(text: str) -> dict[Word, int]:
    """Count the words of a text, each as a tuple of single bytes."""
    counts = Counter(regex.findall(WORD_PATTERN, text))
    return {tuple(BYTES[b] for b in word.encode()): n for word, n in counts.items()}


def count_pairs(words: dict[Word, int]) -> Counter[Pair]:
    """Count how often each pair of adjacent tokens occurs."""
    pairs: Counter[Pair] = Counter()
    for word, count in words.items():
        for pair in pairwise(word):
            pairs[pair] += count
    return pairs


def merge_pair(word: Word, pair: Pair) -> Word:
    """Replace every occurrence of pair with one token, from left to right."""
    merged, i = [], 0
    while i < len(word):
        if word[i : i + 2] == pair:
            merged.append(pair[0] + pair[1])
            i += 2
        else:
            merged.append(word[i])
            i += 1
    return tuple(merged)


def learn_merges(text: str, count: int) -> list[Pair]:
    """Merge the most frequent pair, `count` times, and return the merges."""
    words = count_words(text)
    merges: list[Pair] = []
    while len(merges) < count and (pairs := count_pairs(words)):
        best = min(pairs, key=lambda pair: (-pairs[pair], pair))  # ties: A before B
        words = {merge_pair(word, best): n for word, n in words.items()}
        merges.append(best)
    return merges


def learn_merges_incrementally(
    text: str, count: int, min_frequency: int = 1
) -> list[Pair]:
    """Return the merges of `learn_merges`, updating only the counts that change."""
    # All distinct words are concatenated. A token is stored at its first byte, so its
    # right neighbor is one length away; b"" marks a word boundary or a merged byte.
    tokens, weights = [b""], [0]
    for word, n in count_words(text).items():
        tokens += (*word, b"")
        weights += [n] * (len(word) + 1)
    previous = list(range(-1, len(tokens)))
    counts: defaultdict[Pair, int] = defaultdict(int)
    indices: defaultdict[Pair, list[int]] = defaultdict(list)
    for i, pair in enumerate(pairwise(tokens)):
        if pair[0] and pair[1]:
            counts[pair] += weights[i]
            indices[pair].append(i)
    heap = sorted((-n, pair) for pair, n in counts.items())

    merges: list[Pair] = []
    while heap and len(merges) < count:
        queued, best = heapq.heappop(heap)
        if counts[best] != -queued:  # a stale heap entry: push the current count
            if counts[best] > 0:
                heapq.heappush(heap, (-counts[best], best))
            continue
        if counts[best] < min_frequency:
            break
        merges.append(best)
        left, right = best
        merged, new_pairs = left + right, set()
        for i in sorted(indices.pop(best)):
            if tokens[i] != left or tokens[i + len(left)] != right:
                continue
            before, after, n = previous[i], i + len(merged), weights[i]
            tokens[i], tokens[i + len(left)], previous[after] = merged, b"", i
            if neighbor := tokens[before]:
                counts[neighbor, left] -= n
                counts[pair := (neighbor, merged)] += n
                indices[pair].append(before)
                new_pairs.add(pair)
            if neighbor := tokens[after]:
                counts[right, neighbor] -= n
                counts[pair := (merged, neighbor)] += n
                indices[pair].append(i)
                new_pairs.add(pair)
        for pair in new_pairs:
            if counts[pair] > 0:
                heapq.heappush(heap, (-counts[pair], pair))
    return merges


class BPETokenizer:
    """Encodes with tiktoken, which applies the merges in the order of their ids."""

    def __init__(
        self,
        vocabulary: list[bytes],
        kind: str = "bpe",
        special_tokens: dict[str, int] | None = None,
        constrained: bool = True,
    ) -> None:
        self.vocabulary = vocabulary  # id -> bytes
        self.kind, self.special_tokens = kind, special_tokens or {}
        self.constrained = constrained  # does generation apply a TextConstraint?
        ranks = {token: i for i, token in enumerate(vocabulary)}
        self.encoding = tiktoken.Encoding(
            "workshop", pat_str=WORD_PATTERN, mergeable_ranks=ranks, special_tokens={}
        )

    def encode(self, text: str) -> list[int]:
        return self.encoding.encode_ordinary(text)

    def decode(self, ids: list[int]) -> str:
        return self.encoding.decode(ids)


def train_bpe(text: str, vocab_size: int) -> BPETokenizer:
    """Learn at most vocab_size tokens: the 256 bytes, then the frequent merges."""
    merge_count = vocab_size - len(BYTES)
    merges = learn_merges_incrementally(text, merge_count, MIN_PAIR_FREQUENCY)
    return BPETokenizer(BYTES + [left + right for left, right in merges])
