"""contest-format-1 and its expected.json were written by release 0.1.0."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.competition.helpers import FIXTURES, Contest, make_poem
from workshop_utils.competition.codes import encode_record
from workshop_utils.competition.server import migrations
from workshop_utils.competition.server.database import FORMAT, Database
from workshop_utils.competition.server.voting import get_totals
from workshop_utils.errors import WorkshopError

EXPECTED = json.loads((FIXTURES / "contest-format-1/expected.json").read_text("utf-8"))


@pytest.fixture
def open_contest():
    """Open a copy of the format-1 contest, after running the given SQL on it."""
    shutil.copytree(FIXTURES / "contest-format-1", "contest")
    contests = []

    def open_contest(script=""):
        with closing(sqlite3.connect("contest/contest.sqlite")) as connection:
            connection.executescript(script)
        contests.append(Contest())
        return contests[-1]

    yield open_contest
    for contest in contests:
        contest.database.close()


def test_migration_keeps_entries_votes_and_bracket(open_contest):
    contest = open_contest()
    contest.restart()
    state, database = contest.state, contest.database
    assert [
        {
            "number": entry.number,
            "author": entry.record.author,
            "fingerprint": entry.record.fingerprint,
            "status": entry.status,
            "hidden": entry.hidden,
            "reason": entry.reason,
        }
        for entry in state.entries.values()
    ] == EXPECTED["entries"]
    assert [
        {
            "sides": [*match.sides],
            "winner": match.winner,
            "votes": [get_totals(database, match.ballot)[side] for side in match.sides],
        }
        for match in state.matches
    ] == EXPECTED["matches"]
    likes = {str(entry): n for entry, n in get_totals(database, "likes").items()}
    assert likes == EXPECTED["likes"]
    assert (state.cutoff, state.spotlight) == (
        EXPECTED["cutoff"],
        EXPECTED["spotlight"],
    )
    assert len(state.steps) == EXPECTED["step_count"]
    assert {b: w for b, w in state.tie_winners.items() if w} == {
        "likes": (13,),
        "3v8": (8,),
    }
    assert len(list(database.upload_directory.iterdir())) == 4


def test_migrated_contest_finishes_with_its_untouched_finalist(open_contest):
    contest = open_contest()
    contest.run_replays()
    assert contest.state.entries[6].status == "verified"
    contest.advance()
    while contest.state.match:
        contest.set_hands(max(contest.state.choices), 2)
        contest.advance()
    assert contest.state.winner.origin.label == "Untouched: the shipped model"
    assert "between No. 3 and No. 8" in contest.host.get_page("/host/results")


def test_migrated_owners_keep_their_entries(open_contest):
    contest = open_contest()
    while contest.state.steps:
        contest.undo()
    contest.host.send("/host/cutoff/remove")
    for owner in EXPECTED["browsers"]:
        phone = contest.open_browser()
        with phone.client.session_transaction() as session:
            session["browser"] = owner["id"]
        assert f'id="owned-{owner["entry"]}"' in phone.get_page()
    old_code = encode_record(contest.state.entries[1].record)
    assert phone.send("/enter", code=make_poem().code) == "No. 1 now has this poem."
    contest.host.post("/host/codes", codes=old_code)
    assert len({entry.key for entry in contest.state.entries.values()}) == 13
    assert len(contest.state.entries) == 13


def test_migration_keeps_bracket_orientation_of_swapped_pair(open_contest):
    contest = open_contest(
        "INSERT INTO hands VALUES ('6v2', 2, 50), ('9v4', 9, 7), ('8v12', 8, 2)"
    )
    totals = [get_totals(contest.database, ballot) for ballot in ("2v6", "4v9", "8v12")]
    assert totals == [{2: 1, 6: 4}, {9: 7}, {8: 2}]


def test_failed_migration_leaves_format_1_intact(open_contest, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "migrate_ballots", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            open_contest()
    assert len(open_contest().state.steps) == EXPECTED["step_count"]


def test_small_format_1_database_opens_in_its_final():
    Path("contest").mkdir()
    shutil.copy(FIXTURES / "contest-1.sqlite", "contest/contest.sqlite")
    contest = Contest()
    assert Counter(contest.get_statuses()) == {"verified": 1, "unverified": 2}
    assert contest.state.match.round == "Final"
    assert sorted(get_totals(contest.database, contest.state.ballot).values()) == [1, 4]
    contest.advance()
    assert contest.state.winner
    contest.database.close()


def test_later_or_foreign_database_is_refused():
    Path("contest").mkdir()
    with closing(sqlite3.connect("contest/contest.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(WorkshopError, match="Update the workshop"):
        Database("contest")
    Path("contest/contest.sqlite").write_bytes(b"no database" * 50)
    with pytest.raises(WorkshopError, match="cannot be opened"):
        Database("contest")
