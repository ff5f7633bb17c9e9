import os
from pathlib import Path

import pytest

from tests.corpus.samples import POEMS, TEXT, join_poems, make_table, write_file
from workshop_utils.corpus import read_corpus
from workshop_utils.errors import WorkshopError

NEEDS_SYMLINKS = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


def get_skip_reason(corpus, path):
    (note,) = (note for note in corpus.notes if str(Path(path)) in note)
    return note.partition(": ")[2]


def test_directory_is_read_in_path_order_and_reports_skipped_files():
    write_file("poems/b/later.MD", join_poems(POEMS[2:]))
    write_file("poems/a.txt", POEMS[0])
    write_file("poems/a2.html", f"<pre>{POEMS[1]}</pre>")
    reasons = {
        "._a.txt": "hidden",
        "~$draft.docx": "temporary",
        "picture.png": "unsupported",
        "broken.json": "not valid JSON",
    }
    for name in [*reasons, ".git/x.txt", "a2_files/frame.html"]:
        write_file(f"poems/{name}", "Not this")
    write_file("poems/empty.txt", "")
    write_file("poems/two.csv", make_table([["poem", "text"], POEMS[:2]]))
    reasons |= {".git": "hidden", "a2_files": "web page", "empty.txt": "no text"}
    corpus = read_corpus("poems")
    assert corpus.text == TEXT
    for name, reason in (reasons | {"two.csv": "`column`"}).items():
        assert reason in get_skip_reason(corpus, f"poems/{name}")


@pytest.mark.parametrize("marker", ["best.safetensors", "run.lock"])
def test_run_directory_contributes_only_the_users_files(marker):
    for name in "metrics.jsonl", "corpus.txt", "validation.txt", marker:
        write_file(f"run/{name}", '{"text": "Not this"}')
    write_file("run/mine.txt", TEXT)
    corpus = read_corpus("run")
    assert corpus.text == TEXT
    assert "training run" in get_skip_reason(corpus, "run/corpus.txt")


def test_metrics_file_alone_does_not_make_a_run_directory():
    write_file("poems/metrics.jsonl", '{"step": 1}')
    write_file("poems/corpus.txt", TEXT)
    assert read_corpus("poems").text == TEXT


@NEEDS_SYMLINKS
def test_symlinked_directory_is_read_once_and_loops_end():
    write_file("elsewhere/a.txt", TEXT)
    write_file("outside.txt", "Not this")
    Path("poems").mkdir()
    links = {"a": "../elsewhere", "b": "../elsewhere", "loop": ".", "up": ".."}
    for name, target in (links | {"gone.txt": "x", "self.txt": "self.txt"}).items():
        Path("poems", name).symlink_to(target)
    corpus = read_corpus("poems", deduplicate=False)
    assert corpus.text == TEXT
    for name in "b", "loop", "up", "gone.txt", "self.txt":
        assert "link" in get_skip_reason(corpus, f"poems/{name}")


def test_notes_are_bounded():
    write_file("poems/a.txt", TEXT)
    for index in range(100):
        write_file(f"poems/{index}.png", "")
        write_file(f"poems/{index}.json", "\n" * index + "x")
    notes = read_corpus("poems").notes
    assert len("".join(notes)) < 2_000
    assert "and 95 more" in "".join(notes) and notes[-1] == "Skipped 91 more files."


def test_directory_without_text_is_refused_with_the_reasons():
    write_file("poems/a.pdf", "%PDF-")
    with pytest.raises(WorkshopError, match="poems is empty.*a.pdf: an unsupported"):
        read_corpus("poems")


def test_bundled_name_that_shadows_a_directory_is_reported():
    write_file("sonnets/mine.txt", TEXT)
    assert "write ./sonnets" in read_corpus("sonnets").notes[-1]
    assert read_corpus("./sonnets").text == TEXT
