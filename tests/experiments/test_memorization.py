import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workshop_utils.corpus import read_corpus
from workshop_utils.errors import WorkshopError
from workshop_utils.experiments import memorization
from workshop_utils.experiments.memorization import find_copied_spans


def assert_matches_brute_force(text, corpus, min_length):
    spans = find_copied_spans(text, corpus, min_length)
    boundaries = [0, *(offset for span in spans for offset in span), len(text)]
    assert boundaries == sorted(boundaries)
    for start, end in spans:
        assert end - start >= min_length and text[start:end] in corpus
    for start, end in zip(
        boundaries[::2], boundaries[1::2], strict=True
    ):  # the unmarked parts
        for i in range(start, end - min_length + 1):
            assert text[i : i + min_length] not in corpus
    longer = max((end - start + 1 for start, end in spans), default=min_length)
    assert all(
        text[i : i + longer] not in corpus for i in range(len(text) - longer + 1)
    )


def test_copied_span_has_exact_boundaries():
    quotation = "Shall I compare thee to a summer"
    text = f"Zebras#{quotation}#and other quaggas"
    assert find_copied_spans(text, read_corpus("sonnets").text) == [
        (7, 7 + len(quotation))
    ]


def test_span_of_exactly_min_length_is_found():
    assert find_copied_spans("..abcde..", "xabcdex", min_length=5) == [(2, 7)]
    assert find_copied_spans("..abcde..", "xabcdex", min_length=6) == []


def test_adjacent_spans_are_not_merged():
    assert find_copied_spans("abcdwxyz", "wxyz abcd", min_length=3) == [(0, 4), (4, 8)]


def test_longer_of_overlapping_spans_keeps_shared_characters():
    assert find_copied_spans("abcdefghijk", "abcde defghijk", 3) == [(0, 3), (3, 11)]


@pytest.mark.parametrize(("text", "corpus"), [("", "abc"), ("abc" * 9, ""), ("a", "a")])
def test_texts_shorter_than_min_length_have_no_spans(text, corpus):
    assert find_copied_spans(text, corpus) == []


def test_whole_corpus_is_one_span():
    corpus = read_corpus("milton").text[:150_000]
    assert find_copied_spans(corpus, corpus) == [(0, len(corpus))]


def test_corpus_of_one_repeated_character_gives_one_span():
    assert find_copied_spans("a" * 500 + "b", "a" * 2_000_000) == [(0, 500)]


def test_spans_match_brute_force_on_real_text(verse):
    assert_matches_brute_force(read_corpus("milton").text[:3000], verse.text, 9)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.text("a\0𝄞", max_size=40),
    st.text("a\0𝄞", max_size=80),
    st.integers(1, 9),
    st.sampled_from([1, 4, 7, 1000]),
)
def test_spans_match_brute_force_for_any_chunk_size(
    text, corpus, min_length, chunk_size
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memorization, "CHUNK_SIZE", chunk_size)
        assert_matches_brute_force(text, corpus + text[5:20], min_length)


def test_min_length_below_one_is_rejected():
    with pytest.raises(WorkshopError, match="min_length.* must be"):
        find_copied_spans("abc", "abc", min_length=0)
