import random
from collections import Counter

import pytest

from workshop_utils.bpe import (
    count_pairs,
    count_words,
    learn_merges,
    learn_merges_incrementally,
    merge_pair,
    train_bpe,
)


def test_merges_match_an_example_worked_by_hand():
    assert count_pairs(count_words("aaab aaab")) == Counter(
        {(b"a", b"a"): 4, (b"a", b"b"): 2, (b" ", b"a"): 1}
    )
    assert merge_pair((b"a",) * 3, (b"a", b"a")) == (b"aa", b"a")
    expected = [(b"a", b"a"), (b"a", b"b"), (b"aa", b"ab"), (b" ", b"aaab")]
    assert learn_merges("aaab aaab", 10) == expected


def test_incremental_merges_match_simple_merges_on_verse(verse):
    text = verse.text[:5000]
    assert learn_merges_incrementally(text, 150) == learn_merges(text, 150)


@pytest.mark.parametrize("alphabet", ["a", "ab", "aab  ", "abc \n", "é😀 a"])
def test_incremental_merges_match_simple_merges_with_ties_and_repeats(alphabet):
    rng = random.Random(0)
    for _ in range(40):
        text = "".join(rng.choices(alphabet, k=rng.randrange(120)))
        assert learn_merges_incrementally(text, 60) == learn_merges(text, 60), text


def test_encode_equals_applying_the_merges_in_order(verse):
    merges = learn_merges_incrementally(verse.text, 100)
    tokenizer = train_bpe(verse.text, 356)
    for word in list(count_words(verse.text))[:300]:
        ids = tokenizer.encode(b"".join(word).decode())
        for pair in merges:
            word = merge_pair(word, pair)
        assert tuple(tokenizer.vocabulary[i] for i in ids) == word


@pytest.mark.parametrize(
    ("count", "expected"), [(4, []), (5, [b"ab"]), (6, [b"ab", b" ab"])]
)
def test_train_bpe_merges_only_pairs_that_occur_five_times(count, expected):
    assert train_bpe(" ".join(["ab"] * count), 1024).vocabulary[256:] == expected
