import random
import textwrap

import pytest

from tests.corpus.samples import CYRILLIC, join_poems, make_poems, write_file
from workshop_utils.corpus import (
    choose_validation_spans,
    matching,
    read_corpus,
    remove_overlap,
)
from workshop_utils.corpus.deduplication import deduplicate_documents

POEMS = make_poems(40, line_count=12)
BOOK = join_poems(POEMS)
OTHER_POEMS = make_poems(40, line_count=12, seed=1)
OTHER_BOOK = join_poems(OTHER_POEMS)


def change_words(text, interval):
    words = text.split(" ")
    words[interval // 2 :: interval] = ["changed"] * len(
        words[interval // 2 :: interval]
    )
    return " ".join(words)


EDITIONS = {
    "copy": lambda text: text,
    "spacing": lambda text: text.replace(" ", "  ").replace("\n", "\n\n   "),
    "punctuation": lambda text: text.replace(",", " —").replace(";", "”"),
    "case and accents": lambda text: text.upper().replace("E", "É"),
    "wrapping": lambda text: textwrap.fill(text, 72) + "\n",
    "no line breaks": lambda text: text.replace("\n", " ") + "\n",
    "changed words": lambda text: change_words(text, 25),
}


@pytest.fixture(params=["every shingle", "sampled shingles"], autouse=True)
def select_sampling(request, monkeypatch):
    """Also take the path of a large corpus: many chunks, and one shingle in eight."""
    if request.param == "sampled shingles":
        monkeypatch.setattr(matching, "CHUNK_SIZE", 2_000)


@pytest.mark.parametrize("edition", EDITIONS)
def test_second_edition_is_removed(edition):
    documents = [BOOK, OTHER_BOOK, EDITIONS[edition](BOOK)]
    assert deduplicate_documents(documents) == documents[:2]


@pytest.mark.parametrize("edition", EDITIONS)
def test_book_pasted_twice_in_one_document_is_kept_once(edition):
    text = f"{BOOK}\n{EDITIONS[edition](BOOK)}\n{OTHER_BOOK}"
    assert deduplicate_documents([text]) == [f"{BOOK}\n{OTHER_BOOK}"]


def test_anthology_loses_only_the_repeated_poems():
    anthology = [*OTHER_POEMS[:9], POEMS[30], *OTHER_POEMS[9:], POEMS[2]]
    assert deduplicate_documents([BOOK, join_poems(anthology)]) == [BOOK, OTHER_BOOK]


def test_russian_edition_is_removed():
    book = join_poems(make_poems(20, alphabet=CYRILLIC))
    edition = (
        book.upper().replace("Е", "Ё").replace(" ", " - ", 9).replace(" ", " да ", 1)
    )
    assert deduplicate_documents([book, edition]) == [book]


def test_chinese_edition_is_removed_and_other_text_is_kept():
    generator = random.Random(0)
    characters = [chr(0x4E00 + index) for index in range(2000)]
    lines = ["".join(generator.choices(characters, k=7)) for _ in range(400)]
    book, other = ("。".join(part) + "\n" for part in (lines[:200], lines[200:]))
    lines[5:200:10] = [line[:3] + "改" + line[4:] for line in lines[5:200:10]]
    edition = "，\n".join(lines[:200]) + "\n"
    assert deduplicate_documents([book, edition, other]) == [book, other]


def test_short_document_is_removed_if_repeated_or_nearly_so():
    couplets = [poem + "\n" for poem in make_poems(50, line_count=2)]
    stanzas = [poem + "\n" for poem in make_poems(5, line_count=5, seed=1)]
    repeats = [couplets[3].upper(), stanzas[2].replace(" ", " new ", 1)]
    assert deduplicate_documents(couplets + stanzas + repeats) == couplets + stanzas


def test_copy_of_a_document_without_letters_is_removed():
    drawing = "/\\_/\\ 🙂\n" * 100
    assert deduplicate_documents([drawing, drawing]) == [drawing]


@pytest.mark.parametrize("line_count", [1, 4, 12])
def test_refrain_is_kept(line_count):
    (chorus,) = make_poems(1, line_count, seed=2)
    song = join_poems([part for verse in POEMS for part in (verse, chorus)] + [chorus])
    assert deduplicate_documents([song]) == [song]
    assert deduplicate_documents([f"{song}\n{song.upper()}"]) == [song]
    first, *remnants = deduplicate_documents([song, change_words(song, 40)])
    assert first == song and len("".join(remnants)) < 0.03 * len(song)


def test_short_records_may_repeat():
    replies = [
        "ok\n",
        "emma\n",
        "Good night, see you tomorrow!\n",
        "🙂\n",
        "Thanks a lot\n",
    ]
    for documents in replies * 300, random.Random(0).choices(replies, k=3000):
        assert deduplicate_documents(documents) == documents


def test_lines_that_share_a_template_are_kept():
    lines = make_poems(500, line_count=1)
    text = "".join(f"And the king said unto all his people: {x}\n" for x in lines)
    assert deduplicate_documents([text]) == [text]


def test_copied_file_changes_neither_the_text_nor_the_split():
    expected = read_corpus(write_file("poems/poems.txt", BOOK))
    write_file("poems/poems copy.txt", BOOK)
    corpus = read_corpus("poems")
    assert corpus.text == expected.text == BOOK
    assert choose_validation_spans(corpus) == choose_validation_spans(expected)
    assert f"Removed {len(BOOK):,} of {2 * len(BOOK):,} characters" in corpus.notes[-1]


@pytest.mark.parametrize("seed", range(5))
def test_remove_overlap_removes_blocks_cut_from_anywhere(seed):
    generator = random.Random(seed)
    starts = generator.sample(range(len(BOOK) - 400), 15)
    blocks = [BOOK[start : start + generator.randint(200, 400)] for start in starts]
    assert remove_overlap("".join(blocks), BOOK) == ""


@pytest.mark.parametrize("edition", EDITIONS)
def test_remove_overlap_keeps_the_unseen_text(edition):
    text = join_poems([*OTHER_POEMS[:9], POEMS[30], *OTHER_POEMS[9:]])
    assert remove_overlap(text, EDITIONS[edition](BOOK)) == OTHER_BOOK


def test_remove_overlap_removes_a_short_paragraph():
    (couplet,) = make_poems(1, line_count=2, seed=3)
    assert remove_overlap(f"{couplet}\n\n{OTHER_BOOK}", BOOK + couplet) == OTHER_BOOK


@pytest.mark.parametrize("text", ["", "a", "🙂" * 200, OTHER_BOOK * 2], ids=len)
@pytest.mark.parametrize("reference", ["", BOOK * 2], ids=len)
def test_remove_overlap_returns_text_itself_without_overlap(text, reference):
    assert remove_overlap(text, reference) is text


def test_remove_overlap_keeps_lines_that_share_only_a_phrase():
    phrase = "And the king said unto all his people"
    text = "".join(f"{phrase} {index}\n" for index in range(100))
    assert remove_overlap(text, BOOK + phrase) is text
