import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpus.samples import POEMS, TEXT, WRITERS, join_poems, read_file, write_file
from tests.helpers import get_shared_text
from workshop_utils import BUNDLE
from workshop_utils.corpus import Corpus, read_corpus, reading
from workshop_utils.errors import WorkshopError

# The released corpora. The shipped model's metadata holds the first hash.
BUNDLED_HASHES = {
    "shakespeare": "9a836c3dd9c55b7ba7d0caee27c479577f4bb65d4dddd0fc6b1144e6a27a81ca",
    "sonnets": "006638ba0a23f57ceb24a5c759ff162bcbbb7becd25c9bad8b127e5a3554b7a6",
    "milton": "a3452f34ca0aa5e293b4d0c84046108e0a5a46951928277e23e5cf03a62c3247",
}
WORDS = st.text("abcXé’я詩🙂7,;|\"'\\<>&{}[]:#-", min_size=1, max_size=6)
LINES = st.lists(WORDS, min_size=1, max_size=5).map(" ".join)
DOCUMENTS = st.lists(LINES, min_size=1, max_size=4).map("\n".join)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(documents=st.lists(DOCUMENTS, min_size=1, max_size=6))
def test_documents_round_trip_through_every_format(name, documents):
    is_subtitles = name.endswith(("srt", "vtt"))
    if is_subtitles:  # these formats reserve {\...} for styles
        documents = [document.replace("{\\", "{") for document in documents]
    if name.startswith("chat"):  # and this one <...> for notices, and long numbers
        documents = [d.replace("<", "(").replace("7", "z") for d in documents]
    with tempfile.TemporaryDirectory() as directory:
        corpus = read_file(Path(directory, name), WRITERS[name](documents))
    expected = "\n".join(documents) + "\n" if is_subtitles else join_poems(documents)
    assert corpus.text == expected


@pytest.mark.parametrize("name", WRITERS)
def test_same_book_in_two_formats_is_read_once(name):
    paths = [write_file("book.txt", TEXT), write_file(name, WRITERS[name](POEMS))]
    assert read_corpus(paths).text == TEXT
    assert read_corpus(paths[::-1]).text.split() == TEXT.split()


@pytest.mark.parametrize("name", BUNDLED_HASHES)
def test_bundled_corpus_keeps_its_released_hash(name):
    assert read_corpus(name, "utf-16").sha256 == BUNDLED_HASHES[name]


@pytest.mark.parametrize(
    "name", ["tiny-shakespeare.txt", "pushkin_onegin.txt", "names.txt"]
)
def test_real_clean_text_is_unchanged(name):
    path = get_shared_text(name)
    assert read_corpus(path).text.strip() == path.read_text("utf-8").strip()


def test_corpus_from_text_keeps_the_exact_text():
    assert Corpus.from_text("a", "\n a\r\n\n").text == "\n a\r\n\n"


def test_files_are_read_once_in_the_order_given():
    first, second = write_file("b.txt", TEXT), write_file("a.txt", "Ä".encode("utf-16"))
    corpus = read_corpus([first, second, first.resolve()], deduplicate=False)
    assert corpus.documents == (TEXT, "Ä\n")
    assert corpus.notes == ("Read 2 files as utf-16, utf-8.",)


@pytest.mark.parametrize(
    "front_matter",
    ["---\n# a\ntags:\n  - a\n\nb: c\n...\n", "+++\nb = 'c'\n+++\n", "---\n---\n\n"],
)
def test_markdown_front_matter_is_removed(front_matter):
    body = f"# Title\n\n{TEXT}\n---\n\nNote: kept\n\n---\n"
    assert read_file("a.md", front_matter + body).text == body


def test_markdown_rules_are_not_front_matter():
    text = f"---\n{TEXT}---\n"
    assert read_file("a.md", text).text == text


def test_unused_column_is_reported():
    assert "`column` has no effect" in read_file("a.txt", TEXT, column="a").notes[-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \r\n\t\n", "is empty"),
        ("Roses are red.", "has only 15 characters.*1,000"),
        (join_poems(POEMS[:5]) * 2, "has only.*duplicates"),
    ],
    ids=["blank", "short", "short once deduplicated"],
)
def test_short_text_is_refused(content, message):
    with pytest.raises(WorkshopError, match=f"a.txt {message}"):
        read_corpus(write_file("a.txt", content))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere.txt", "no file or directory called 'nowhere.txt'.*shakespeare"),
        ("", "no file or directory"),
        ([], "list of files is empty"),
    ],
)
def test_missing_source_is_refused(source, message):
    with pytest.raises(WorkshopError, match=message):
        read_corpus(source)


def test_unreadable_file_is_refused(monkeypatch):
    def deny_access(path):
        raise PermissionError(13, "Permission denied")

    path = write_file("a.txt", TEXT)
    monkeypatch.setattr(Path, "read_bytes", deny_access)
    with pytest.raises(WorkshopError, match="a.txt cannot be read: Permission denied"):
        read_corpus(path)


def test_corpus_past_the_limit_is_refused_unread(monkeypatch):
    with open("huge.txt", "wb") as file:
        file.truncate(200_000_001)
    monkeypatch.setattr(Path, "read_bytes", lambda _: pytest.fail("it was read"))
    with pytest.raises(WorkshopError, match="is 201 MB, and the limit is 200 MB"):
        read_corpus("huge.txt")


def test_expanded_text_counts_toward_the_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 20_000)
    with pytest.raises(WorkshopError, match="the limit is"):
        read_file("a.docx", WRITERS["a.docx"](POEMS * 20))


def test_import_loads_no_heavy_library():
    code = "import sys, workshop_utils.corpus; print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=BUNDLE, text=True
    )
    assert not {"torch", "numpy", "chardet", "html.parser"} & set(output.split())
