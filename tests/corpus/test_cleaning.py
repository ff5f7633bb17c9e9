import itertools
import re

import pytest

from tests.corpus.samples import TEXT, join_poems, make_poems, read_file
from tests.helpers import get_shared_text
from workshop_utils.corpus import normalize_text, read_corpus

TITLE = "The Project Gutenberg EBook of Night, by Nobody\n\nTerms of use.\n\n"
LICENSE = (
    "\nUpdated editions will replace the previous one.\n\n"
    + "Legal prose.\n\n" * 30
    + "Subscribe to our newsletter to hear about\nnew eBooks.\n"
)
SMALL_PRINT = "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*\n"
START = "*** START OF THE PROJECT GUTENBERG EBOOK NIGHT ***\n\n"
END = "\n*** END OF THE PROJECT GUTENBERG EBOOK NIGHT ***\n"
WRAPPERS = {
    "new": (START, END + LICENSE),
    "no license": (START, END),
    "wrapped markers": (
        "***START OF THE PROJECT GUTENBERG EBOOK NIGHT AND\nDAY***\n\n",
        "\n***END OF THE PROJECT GUTENBERG EBOOK NIGHT AND\nDAY***\n" + LICENSE,
    ),
    "credits": (
        START + "Produced by us\n\nTranscribed from the first edition\n\n",
        f"\nEnd of Project Gutenberg's Night, by\nNobody\n{END}{LICENSE}"
        "\n*** END: FULL LICENSE ***\n",
    ),
    "small print first": (
        SMALL_PRINT + "\n**The Project Gutenberg Etext of Night**\n#9 in our series\n\n"
        "This Etext was prepared by a volunteer\n\n",
        "\nEnd of the Project Gutenberg Etext of Night\n\n",
    ),
    "small print last": (
        START,
        f"{END}\nThis file should be named 1.txt\n\nLegal prose.\n\n{SMALL_PRINT}",
    ),
}


def make_download(form, book=TEXT):
    header, footer = WRAPPERS[form]
    return TITLE + header + book + footer


def test_normalize_text_unifies_line_ends_spaces_and_accents():
    assert normalize_text("\ufeffa\r\nb\rc\xa0e\u0301") == "a\nb\nc é"


@pytest.mark.parametrize("form", WRAPPERS)
def test_gutenberg_header_and_license_are_removed(form):
    corpus = read_file("a.txt", make_download(form).replace("\n", "\r\n"))
    assert corpus.text == TEXT
    assert "Removed Project Gutenberg's header and license" in corpus.notes[1]


def test_trimming_keeps_the_first_indent():
    padded = make_download("credits", "  " + TEXT).replace("\n", " \n")
    assert read_file("a.txt", padded).text.replace(" \n", "\n") == "  " + TEXT


@pytest.mark.parametrize("forms", list(itertools.product(WRAPPERS, repeat=2)), ids=str)
def test_text_before_between_and_after_downloads_is_kept(forms):
    parts = [join_poems(make_poems(3, seed=seed)) for seed in range(5)]
    parts[0] = "Project Gutenberg gave me these books.\n\n" + parts[0]
    pasted = parts.copy()
    pasted[1::2] = map(make_download, forms, parts[1::2])
    assert read_file("a.txt", "".join(pasted)).text == "\n".join(parts)


def test_truncated_license_is_removed():
    text = TITLE + START + TEXT + END + "\nUpdated editions will replace this.\n" * 30
    assert read_file("a.txt", text).text == TEXT


def test_text_that_only_mentions_gutenberg_is_unchanged():
    text = "Produced by hand, before Project Gutenberg\n\n" + TEXT
    assert read_file("a.txt", text).text == text


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("sonnets_pg1041.txt", "THE SONNETS", "water cools not love.\n"),
        ("blake_pg1934.txt", "[Picture", "when they should be led.\n"),
        ("heine_pg3498_latin1.txt", "Buch der Lieder", "Als Pfeifen und Geigen.\n"),
        ("whitman_pg1322.txt", "LEAVES OF GRASS", "hail! my Fancy.\n"),
        ("verse/pg1304.txt", "Chosen and Edited", "Lord is all in all.\n"),
        ("verse/pg6652.txt", "THE HUMOROUS POETRY", "comedies and essays.\n"),
    ],
)
def test_real_download_runs_from_its_title_to_its_last_line(name, first, last):
    text = read_corpus(get_shared_text(name)).text
    assert text.lstrip().startswith(first) and text.endswith(last)


def test_real_downloads_lose_only_their_wrappers():
    for path in get_shared_text("verse").glob("*.txt"):
        corpus = read_corpus(path, deduplicate=False)
        assert not re.search("(?i)gutenberg(-tm| e|\\.org)|small print!", corpus.text)
        removed = re.search(r"\(([\d,]+) characters", corpus.notes[1])[1]
        assert 12_000 < int(removed.replace(",", "")) < 20_000
