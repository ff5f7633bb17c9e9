import getpass
from pathlib import Path

import pytest

from tests.competition.helpers import SONNETS, make_poem
from tests.helpers import TINY
from workshop_utils import runs
from workshop_utils.competition import limits
from workshop_utils.competition.entry_file import read_header_size, read_record
from workshop_utils.errors import WorkshopError


def test_entry_holds_no_private_file_name_path_or_user_name():
    for name in "private_diary.txt", "private_letters.txt":
        Path(name).write_text(SONNETS, "utf-8")
    base = runs.start("private_diary.txt", steps=2, out="private_base", **TINY)
    base.finish()
    run = runs.start("private_letters.txt", init=base.folder, steps=2)
    run.finish()
    poem = make_poem(checkpoint=run.folder / "last.safetensors")
    header = poem.data[8 : 8 + read_header_size(poem.path)].decode()
    assert "Author 1" in header and poem.record.recipe.fine_tuned
    for private in "private", Path.cwd().name, getpass.getuser():
        assert private not in header + poem.record.to_json()


def test_entry_keeps_bundled_corpus_name():
    assert read_record(make_poem().path).recipe.corpus == "sonnets"


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("PARAMETERS", "parameters"),
        ("FILE_BYTES", "MB at most"),
        ("HEADER_BYTES", "not an entry file"),
    ],
)
def test_read_record_refuses_file_past_limit(monkeypatch, limit, expected):
    path = make_poem().path
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(WorkshopError, match=expected):
        read_record(path)
