"""Find repeated passages in linear time, by seed and extend.

Text is reduced to a key: one byte for each letter or digit, without case or accents.
Shingles of the key are sampled by content, and each is matched to its first
occurrence. Consecutive matches at about the same distance form a seed, which is then
extended in both directions while the key equals its source.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

CHUNK_SIZE = 1 << 20
SHINGLE_LENGTH = 24  # three 64-bit words
MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], "u8"
)
MIN_SAMPLING_RATE = 1 / 8  # a key shorter than CHUNK_SIZE has every shingle sampled
MAX_GAP = 150  # letters between two matches of one passage
MAX_DRIFT = 40  # letters inserted or deleted in such a gap
MIN_COVERAGE = 0.5  # the fraction of a seed that its matches must cover
MAX_BACKWARD_EXTENSION = 2_000

Indices = NDArray[np.integer]


@dataclass(slots=True)
class Repeat:
    start: int
    end: int
    distance: int  # back to the first occurrence
    period: int  # back to the most recent occurrence


@cache
def build_letter_tables() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return each BMP character's key byte, and the number of times it is emitted."""
    codes, weights = np.zeros((2, 0x10000), np.uint8)
    for code in range(0x10000):
        if (character := chr(code)).isalnum():
            # A Chinese, Japanese or Korean character is worth about three letters.
            is_wide = unicodedata.east_asian_width(character) == "W"
            base = character if is_wide else unicodedata.normalize("NFKD", character)
            codes[code] = ord(base.casefold()[0]) % 251
            weights[code] = 3 if is_wide else 1
    return codes, weights


def iterate_chunks(text: str) -> Iterator[tuple[int, NDArray[np.uint32], Indices]]:
    """Yield each chunk's offset, its code points, and the index of each key letter."""
    weights = build_letter_tables()[1]
    for offset in range(0, len(text), CHUNK_SIZE):
        raw = text[offset : offset + CHUNK_SIZE].encode("utf-32-le", "surrogatepass")
        points = np.frombuffer(raw, "<u4")
        counts = weights.take(points, mode="clip")
        yield offset, points, np.repeat(np.arange(len(points)), counts)


def compute_key(text: str, offsets: Sequence[int]) -> tuple[bytes, list[int]]:
    """Return the key of text, and the key index of each of the sorted offsets."""
    parts, queries = [], np.array(offsets, np.int64)
    indices = np.zeros_like(queries)
    key_length = 0
    for offset, points, letters in iterate_chunks(text):
        low, high = queries.searchsorted([offset, offset + CHUNK_SIZE], "right")
        indices[low:high] = key_length + letters.searchsorted(
            queries[low:high] - offset
        )
        parts.append(build_letter_tables()[0][points[letters]].tobytes())
        key_length += len(letters)
    return b"".join(parts), indices.tolist()


def find_offsets(text: str, indices: Sequence[int]) -> list[int]:
    """Return the offset in text of each of the sorted key indices."""
    offsets, queries, key_length = [], np.array(indices, np.int64), 0
    for offset, _, letters in iterate_chunks(text):
        low, high = queries.searchsorted([key_length, key_length + len(letters)])
        offsets += (offset + letters[queries[low:high] - key_length]).tolist()
        key_length += len(letters)
    return offsets


def match_shingles(key: bytes, reference_end: int) -> tuple[Indices, Indices, Indices]:
    """Return the position, distance and period of each sampled, repeated shingle."""
    shingle_count = len(key) - SHINGLE_LENGTH + 1
    rate = max(MIN_SAMPLING_RATE, min(1, CHUNK_SIZE / len(key)))
    words = np.ndarray(len(key) - 7, "<u8", key, strides=(1,))  # one at every byte
    mask = np.uint64((1 << len(key).bit_length()) - 1)
    chunks = []
    for offset in range(0, shingle_count, CHUNK_SIZE):
        hashes = (
            words[offset : min(offset + CHUNK_SIZE, shingle_count)] * MULTIPLIERS[0]
        )
        sampled = np.flatnonzero(hashes >> 48 < int(rate * 2**16))
        sampled = sampled[: int(2 * rate * CHUNK_SIZE)]  # bounds memory on "aaa..."
        hashes, sampled = hashes[sampled], sampled + offset
        for index in (1, 2):
            hashes ^= (hashes >> 32) ^ words[sampled + 8 * index]
            hashes *= MULTIPLIERS[index]
        chunks.append(hashes & ~mask | sampled.astype("u8"))
    entries = np.concatenate(chunks)  # the hash in the high bits, then the position
    del chunks
    entries.sort()
    is_repeat = np.zeros(len(entries), bool)
    is_repeat[1:] = entries[1:] ^ entries[:-1] <= mask
    positions = (entries & mask).astype(np.int32)
    del entries
    first = np.maximum.accumulate(
        np.arange(len(positions), dtype=np.int32) * ~is_repeat
    )
    sources = positions[first]
    if reference_end:
        is_repeat &= (sources < reference_end) & (positions >= reference_end)
    distances = (positions - sources)[is_repeat]
    periods = np.diff(positions, prepend=np.int32(0))[is_repeat]
    positions = positions[is_repeat]
    order = positions.argsort()
    return positions[order], distances[order], periods[order]


def find_seeds(
    key: bytes, boundaries: list[int], min_length: int, reference_end: int
) -> Iterator[tuple[Repeat, int]]:
    """Yield each chain of matches, with the distance of its first match.

    A chain must span 40% of min_length, or of its document if that is shorter.
    """
    if len(key) < SHINGLE_LENGTH:
        return
    positions, distances, periods = match_shingles(key, reference_end)
    gaps, drifts = np.diff(positions), np.diff(distances)
    is_linked = (gaps <= MAX_GAP) & (abs(drifts) <= MAX_DRIFT) & (drifts < gaps)
    first = np.flatnonzero(np.append(True, ~is_linked))
    last = np.flatnonzero(np.append(~is_linked, True))
    first, last = first[last > first], last[last > first]
    covered = np.insert(np.minimum(gaps, SHINGLE_LENGTH), 0, 0).cumsum(dtype=np.int32)
    starts, ends = positions[first], positions[last] + SHINGLE_LENGTH
    coverage = (covered[last] - covered[first] + SHINGLE_LENGTH) / (ends - starts)
    documents = np.searchsorted(boundaries, (starts + ends) // 2, "right") - 1
    required = 0.4 * np.minimum(np.diff(boundaries)[documents], min_length)
    is_seed = (ends - starts >= required) & (coverage >= MIN_COVERAGE)
    first, last = first[is_seed], last[is_seed]
    # The geometric mean discounts the few shingles that also occur somewhere else.
    log_sums = np.log(periods, dtype=np.float32).cumsum(dtype=np.float64)
    mean_periods = np.exp((log_sums[last] - log_sums[first]) / (last - first))
    columns = starts[is_seed], ends[is_seed], distances[first], distances[last]
    for start, end, first_distance, distance, period in zip(
        *(column.data for column in (*columns, mean_periods)), strict=True
    ):
        yield Repeat(start, end, distance, round(period)), first_distance


def count_equal(key: bytes, index: int, distance: int, limit: int) -> int:
    """Count the letters from index that equal those `distance` letters earlier.

    The count runs forward for a positive limit and backward for a negative one.
    """
    count, step = 0, 8
    while step := min(step, abs(limit) - count):
        low = index + count if limit > 0 else index - count - step
        if key[low : low + step] == key[low - distance : low - distance + step]:
            count, step = count + step, min(2 * step, CHUNK_SIZE)
        else:
            step //= 2
    return count


def find_repeats(
    key: bytes, boundaries: list[int], min_length: int, reference_end: int = 0
) -> Iterator[Repeat]:
    """Yield the passages of key that occur earlier, allowing for a few edits.

    A nonzero reference_end admits only repeats of key[:reference_end] that follow it.
    """
    current = Repeat(0, 0, 0, 0)
    for seed, first_distance in find_seeds(key, boundaries, min_length, reference_end):
        if seed.end <= current.end:
            continue
        limit = min(seed.start - first_distance, MAX_BACKWARD_EXTENSION)
        seed.start -= count_equal(key, seed.start, first_distance, -limit)
        seed.end += count_equal(key, seed.end, seed.distance, len(key) - seed.end)
        drift = first_distance - current.distance
        gap = seed.start - current.end
        if current.end and abs(drift) <= MAX_DRIFT and drift < gap <= MAX_GAP:
            seed.start, seed.period = current.start, max(seed.period, current.period)
        elif current.end:
            yield current
        current = seed
    if current.end:
        yield current
