import itertools
import random

import pytest

from tests.corpus.samples import join_poems, make_poems, write_file
from workshop_utils.corpus import (
    Corpus,
    choose_validation_spans,
    read_corpus,
    split_by_spans,
)

VERSE = join_poems(make_poems(1500))
SHAPES = {
    "minimum": [1_000],
    "one file": [200_000],
    "two files": [5_000, 5_000],
    "three small files": [400, 400, 400],
    "unequal files": [100_000, 1_500, 30_000, 1_200],
    "thirty files": [3_000] * 30,
    "one huge and many tiny": [200_000] + [150] * 150,
    "records": [170] * 1_000,
    "100 MB": [100_000_000],
}


def make_corpus(lengths):
    repeated = VERSE * (max(lengths) // len(VERSE) + 1)
    return Corpus("a", tuple(repeated[: length - 1] + "\n" for length in lengths))


def count_held_out(corpus, spans):
    """Return the number of validation characters in each document."""
    ends = itertools.accumulate(len(document) + 1 for document in corpus.documents)
    return [
        sum(max(0, min(b, end - 1) - max(a, end - 1 - len(document))) for a, b in spans)
        for document, end in zip(corpus.documents, ends, strict=True)
    ]


def assert_valid_split(corpus, spans):
    offsets = [0, *itertools.chain(*spans), len(corpus.text)]
    assert offsets == sorted(offsets) and all(start < end for start, end in spans)
    assert 0 < sum(end - start for start, end in spans) < len(corpus.text)
    assert len(spans) <= 220
    for document, count in zip(
        corpus.documents, count_held_out(corpus, spans), strict=True
    ):
        is_whole = len(corpus.documents) >= 20 and count == len(document)
        assert count < len(document) / 2 or is_whole


@pytest.mark.parametrize("shape", SHAPES)
def test_validation_is_a_tenth_from_across_the_corpus(shape):
    corpus = make_corpus(SHAPES[shape])
    spans = choose_validation_spans(corpus)
    assert_valid_split(corpus, spans)
    length = len(corpus.text)
    assert 0.06 < sum(end - start for start, end in spans) / length < 0.14
    if length >= 10_000:
        assert spans[0][0] < 0.2 * length and spans[-1][1] > 0.8 * length
        assert all(corpus.text[start - 1] == "\n" for start, _ in spans)


@pytest.mark.parametrize("shape", ["thirty files", "unequal files"])
def test_no_file_is_held_out_whole(shape):
    corpus = make_corpus(SHAPES[shape])
    counts = count_held_out(corpus, choose_validation_spans(corpus))
    assert all(2 * a < b for a, b in zip(counts, SHAPES[shape], strict=True))


@pytest.mark.parametrize("seed", range(40))
def test_split_is_valid_for_random_document_lengths(seed):
    generator = random.Random(seed)
    count = generator.choice([1, 2, 5, 19, 20, 60, 300])
    lengths = [int(10 ** generator.uniform(1, 2 + seed % 4)) for _ in range(count)]
    corpus = make_corpus(lengths)
    assert_valid_split(corpus, choose_validation_spans(corpus))


@pytest.mark.parametrize("unit", ["詩", "word ", "\n"])
@pytest.mark.parametrize("length", [2, 3, 30, 1_000, 50_000])
def test_text_without_boundaries_has_two_nonempty_parts(unit, length):
    corpus = Corpus.from_text("a", (unit * length)[:length])
    assert all(split_by_spans(corpus.text, choose_validation_spans(corpus)))


def test_records_are_held_out_whole():
    corpus = make_corpus(SHAPES["records"])
    assert set(count_held_out(corpus, choose_validation_spans(corpus))) == {0, 170}


def test_blocks_are_long_and_cut_between_paragraphs():
    for start, end in choose_validation_spans(Corpus.from_text("a", VERSE)):
        assert end - start > 1_500
        assert VERSE[start - 2 : start] == VERSE[end - 2 : end] == "\n\n"


def test_split_by_spans_partitions_the_text():
    assert split_by_spans("abcdefg", [(0, 1), (3, 5)]) == ("bcfg", "ade")


def test_no_validation_line_leaks_from_near_duplicate_files():
    poems = make_poems(120, line_count=10)
    write_file("poems/a.txt", join_poems(poems[:80]))
    anthology = random.Random(0).sample(poems[20:], 100)
    write_file("poems/b.txt", join_poems(anthology).upper().replace(",", " --"))

    def count_leaked_lines(corpus):
        parts = split_by_spans(corpus.text, choose_validation_spans(corpus))
        training, validation = (
            {line.lower().strip(" -,") for line in part.split("\n") if line}
            for part in parts
        )
        return len(training & validation)

    assert count_leaked_lines(read_corpus("poems", deduplicate=False)) > 50
    assert count_leaked_lines(read_corpus("poems")) == 0


@pytest.mark.parametrize("file_count", [25, 150])
def test_every_short_file_of_a_directory_is_mostly_trained_on(file_count):
    for index, poem in enumerate(make_poems(file_count, line_count=10)):
        write_file(f"poems/{index}.txt", poem)
    corpus = read_corpus("poems")
    assert len(corpus.documents) == file_count
    spans = choose_validation_spans(corpus)
    assert_valid_split(corpus, spans)
    counts, lengths = count_held_out(corpus, spans), map(len, corpus.documents)
    assert all(2 * a < b for a, b in zip(counts, lengths, strict=True))
    assert 0.06 < sum(counts) / len(corpus.text) < 0.14
