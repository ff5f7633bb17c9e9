import random

import pytest

from workshop_utils.bpe import BYTES, BPETokenizer, train_bpe
from workshop_utils.errors import WorkshopError
from workshop_utils.tokenizer import CharTokenizer, decode_stream

PIECES = [*"ab \n\t\r\0'.9éßЖ語😀", "e\u0301", "👩‍👩‍👧", "  ", "'ll", "<|endoftext|>"]


def make_random_text(seed):
    """Return awkward pieces, mixed with characters from anywhere in Unicode."""
    rng = random.Random(seed)
    codes = (rng.randrange(0x110000) for _ in range(20))
    others = [chr(code) for code in codes if not 0xD800 <= code <= 0xDFFF]
    return "".join(rng.choices(PIECES * 3 + others, k=rng.randrange(200)))


def test_character_id_is_its_vocabulary_index():
    assert CharTokenizer(list("GIKN")).encode("KING") == [2, 1, 3, 0]


def test_tokenizers_round_trip_any_text_whole_and_streamed(verse):
    bpe = train_bpe(verse.text + "".join(map(make_random_text, range(20))), 500)
    for text in map(make_random_text, range(100)):
        for tokenizer in CharTokenizer(sorted(set(text))), bpe:
            ids = tokenizer.encode(text)
            assert tokenizer.decode(ids) == text
            assert "".join(decode_stream(tokenizer, ids)) == text


def test_unknown_characters_are_listed_with_their_indices():
    with pytest.raises(WorkshopError) as error:
        CharTokenizer(list(" Act\n")).encode("Act 1é1")
    assert "'1' at index 4, 'é' at index 5." in str(error.value)
    assert "Vocabulary: space newline A c t" in str(error.value)


def test_message_for_thousands_of_unknown_characters_is_short():
    known, unknown = ([chr(s + i) for i in range(3000)] for s in (0x4E00, 0xAC00))
    with pytest.raises(WorkshopError, match="and 2980 more") as error:
        CharTokenizer(known).encode("".join(unknown))
    assert len(str(error.value)) < 1000


def test_decode_stream_buffers_an_incomplete_character():
    pieces = decode_stream(BPETokenizer(BYTES), "a😀".encode() + b"\xd0")
    assert list(pieces) == ["a", "😀", "\ufffd"]
