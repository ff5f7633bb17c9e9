"""workshop enter, verify and host"""

import socket
import sys
from contextlib import closing
from pathlib import Path

from tests.competition.helpers import make_checkpoint, make_poem
from workshop_utils.cli import main
from workshop_utils.cli.host import apply_options
from workshop_utils.competition.codes import decode_record
from workshop_utils.competition.entry_file import read_record
from workshop_utils.competition.server.database import Database


def test_enter_writes_entry_that_verify_passes(capsys):
    weights = make_checkpoint().read_bytes()
    enter = ["enter", "--checkpoint", "model", "--prompt", "O\nLove", "--tokens", "40"]
    enter += ["--author", "Author 1", "--seed", "4", "--lines", "2", "--top-p", "0.9"]
    assert main([*enter, "--out", "a.entry", "--address", "127.0.0.1:8000"]) == 0
    poem, _, code, link = capsys.readouterr().out.splitlines()
    record = decode_record(code)
    assert record == read_record("a.entry")
    assert (record.seed, record.sampling.top_p, record.tokens) == (4, 0.9, 40)
    assert poem.startswith("[[Love]]") and link == f"http://127.0.0.1:8000/#{code}"
    assert main(["verify", "a.entry"]) == 0
    output = capsys.readouterr().out
    assert "PASS a.entry, by Author 1" in output and "Trained from scratch" in output

    assert main([*enter, "--out", "model"]) == 1
    assert Path("model").read_bytes() == weights


def test_untouched_model_gets_warning_from_enter_and_fails_verify(capsys):
    enter = ["enter", "--checkpoint", "shipped", "--tokens", "20", "--author", "A"]
    assert main([*enter, "--seed", "0", "--out", "a.entry"]) == 0
    assert "a contest refuses this entry" in capsys.readouterr().err
    assert main(["verify", "a.entry"]) == 1
    output = capsys.readouterr().out
    assert output.startswith("FAIL") and "--allow untouched" in output
    assert main(["verify", "a.entry", "--allow", "untouched"]) == 0
    assert "Untouched: the shipped model" in capsys.readouterr().out


def test_verify_reports_every_file_and_fails_if_any_does(capsys):
    poem = make_poem()
    Path("cut").write_bytes(poem.data[:-50])
    Path("poem.txt").write_text("Shall I compare thee", "utf-8")
    assert main(["verify", "missing", "cut", "poem.txt", "model", str(poem.path)]) == 1
    lines = capsys.readouterr().out.splitlines()[:5]
    expected = ["no file", "incomplete", "not an entry file", "no poem in it", "PASS"]
    assert all(text in line for text, line in zip(expected, lines, strict=True))


def test_host_explains_taken_port_and_missing_extra(capsys, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        host = ["host", "--bind", "127.0.0.1", "--port", str(taken.getsockname()[1])]
        assert main(host) == 1 and "--port" in capsys.readouterr().err
        monkeypatch.setitem(sys.modules, "waitress", None)
        assert main(host) == 1 and "pip install" in capsys.readouterr().err


def test_unchanged_host_options_keep_desk_settings():
    with closing(Database("contest")) as database:
        apply_options(database, "20", ["scratch"])
        assert database.state.cutoff and database.state.allowed_origins == ["scratch"]
        database.set_setting("cutoff", None)
        database.set_setting("origins", "untouched")
        apply_options(database, "20", ["scratch"])
        assert not database.state.cutoff
        assert database.state.allowed_origins == ["untouched"]
        apply_options(database, "30", ["fine-tuned"])
        assert database.state.cutoff and database.state.allowed_origins == [
            "fine-tuned"
        ]
