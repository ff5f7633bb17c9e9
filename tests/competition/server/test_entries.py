"""Ownership: who can enter, replace and withdraw, and what they are told."""

from datetime import datetime
from pathlib import Path

import pytest

from tests.competition.helpers import make_code, make_poem, make_poems
from workshop_utils.competition import limits
from workshop_utils.competition.server.entries import parse_cutoff
from workshop_utils.competition.server.uploads import import_directory
from workshop_utils.errors import WorkshopError


def test_owner_replaces_entry_until_cutoff(contest):
    first, phone = make_poem(), contest.open_browser()
    second, third = (make_poem(checkpoint="model", seed=seed) for seed in (1, 2))
    phone.send("/file", first.data)
    assert phone.send("/enter", code=second.code) == "No. 1 now has this poem."
    contest.run_replays()  # the same weights: the first file serves
    assert contest.get_competing() == [second.record]
    assert contest.get_statuses() == ["verified"]
    contest.host.send("/host/cutoff", time="0")
    for browser in phone, contest.open_browser():
        assert "cut-off has passed" in browser.expect(
            "error", "/enter", code=third.code
        )
    assert "same author" in contest.host.expect(
        "warning", "/host/codes", codes=third.code
    ) + contest.host.get_page("/host")
    assert contest.get_competing() == [second.record, third.record]


@pytest.mark.parametrize("by_file", [False, True])
def test_second_device_is_asked_and_replaces_with_entry_key(contest, by_file):
    first, better = make_poem("Author 1"), make_poem(" AUTHOR  1")
    phone, laptop = contest.open_browser(), contest.open_browser()
    phone.send("/enter", code=first.code)

    def submit(level, query=""):
        if by_file:
            return laptop.expect(level, f"/file?{query}", better.data)
        return laptop.expect(level, f"/enter?{query}", code=better.code)

    assert "by Author 1 has already been entered elsewhere" in submit("question")
    assert "not yours" in submit("error", "target=1")
    assert "not an entry key" in submit("error", "key=AAAA-AAAA")
    assert contest.get_competing() == [first.record]
    assert "No. 1 now has" in submit("success", f"key={phone.get_keys()[0].lower()}")
    assert contest.get_competing() == [better.record]
    assert laptop.get_keys() == phone.get_keys()


def test_namesake_enters_separately_and_first_owner_is_told_nothing_changed(contest):
    first, other = make_poem(), make_poem()
    phone, laptop = contest.open_browser(), contest.open_browser()
    phone.send("/enter", code=first.code)
    laptop.send("/enter", code=other.code, target=0)
    for level, fields in ("warning", {}), ("error", {"target": 1}):
        message = phone.expect(level, "/enter", code=other.code, **fields)
        assert "already No. 2" in message and "No. 1 is unchanged" in message
    assert contest.get_competing() == [first.record, other.record]


def test_file_sent_as_favor_grants_no_ownership(contest):
    theirs, mine = make_poems(2)
    author, friend = contest.open_browser(), contest.open_browser()
    author.send("/enter", code=theirs.code)
    friend.send("/file", theirs.data)
    contest.run_replays()
    friend.send("/enter", code=mine.code)
    assert contest.get_competing() == [theirs.record, mine.record]
    assert contest.get_statuses() == ["verified", "unverified"]
    assert "not yours" in friend.expect("error", "/withdraw", entry=1)


def test_code_of_owned_entry_grants_no_ownership(contest):
    poem, stranger = make_poem(), contest.open_browser()
    contest.open_browser().send("/enter", code=poem.code)
    assert "already No. 1" in stranger.send("/enter", code=poem.code)
    stranger.expect("error", "/claim", key=poem.code)
    stranger.expect("error", "/withdraw", entry=1)
    assert stranger.get_keys() == [] and contest.get_competing() == [poem.record]


def test_another_name_in_owners_browser_is_asked_about(contest):
    first, second, third = make_poems(3)
    phone = contest.open_browser()
    phone.send("/enter", code=first.code)
    reply = phone.post("/enter", code=second.code)
    assert reply["question"] == {"owned": [1], "needsKey": False}
    phone.send("/enter", code=second.code, target=0)
    phone.send("/enter", code=third.code, target=1)
    assert contest.get_competing() == [third.record, second.record]


def test_reimport_after_restart_revives_no_replaced_or_withdrawn_poem(contest):
    poems, better = make_poems(3), make_poem("Author 2")
    Path("codes").mkdir()
    Path("codes/codes.csv").write_text("\n".join(p.code for p in poems), "utf-8")
    import_directory(contest.database, "codes")
    phone, other = contest.open_browser(), contest.open_browser()
    phone.expect("question", "/enter", code=better.code)
    phone.send("/enter", code=better.code, key=poems[1].code)
    other.send("/enter", code=poems[2].code)
    other.send("/withdraw", entry=3)
    contest.restart()
    report = import_directory(contest.database, "codes")
    assert [outcome.level for _, outcome in report] == ["success", "warning", "warning"]
    assert len(contest.state.entries) == 3
    assert contest.get_competing() == [poems[0].record, better.record]


def test_owner_withdraws_from_any_device_and_can_return(contest):
    poem, phone, laptop = make_poem(), contest.open_browser(), contest.open_browser()
    phone.send("/enter", code=poem.code)
    laptop.send("/claim", key=phone.get_keys()[0])
    for _ in range(2):
        laptop.send("/withdraw", entry=1)
    assert "withdrawn" in phone.get_page()
    assert "withdrew" in contest.open_browser().expect("warning", "/file", poem.data)
    assert contest.get_competing() == []
    phone.send("/enter", code=poem.code)
    assert contest.get_competing() == [poem.record]


def test_resent_code_of_failed_entry_is_no_success(contest):
    forged, phone = make_poem().forge(), contest.open_browser()
    phone.send("/file", forged.data)
    contest.run_replays()
    message = phone.expect("warning", "/enter", code=forged.code)
    assert "does not compete" in message and "line 1, column 13" in message


def test_hidden_entry_stays_hidden_when_replaced(contest):
    first, second = (make_poem(prompt="Unseemly ") for _ in range(2))
    phone = contest.open_browser()
    phone.send("/enter", code=first.code)
    for _ in range(2):
        contest.host.send("/host/hide", entry=1, hidden=1)
    assert "hidden" in phone.expect("warning", "/enter", code=second.code)
    for path in "/projector", "/host/results":
        assert "Unseemly" not in contest.host.get_page(path)
    contest.host.send("/host/hide", entry=1, hidden=0)
    assert "Unseemly" in phone.get_page("/projector")


def test_untouched_model_is_refused_until_host_allows_it(contest):
    trained, untouched = make_poem(), make_poem(checkpoint="shipped")
    phone = contest.open_browser()
    phone.send("/enter", code=trained.code)
    message = phone.expect("error", "/enter", code=untouched.code)
    assert "Untouched: the shipped model" in message
    assert contest.get_competing() == [trained.record]
    contest.host.send("/host/origin", origin="untouched", allowed=1)
    phone.send("/enter", code=untouched.code)
    for path in "/host", "/projector", "/host/results":
        assert "Untouched: the shipped model" in contest.host.get_page(path)
    for origin in "untouched", "scratch":
        contest.host.send("/host/origin", origin=origin, allowed=0)
    assert contest.get_competing() == [] and "does not allow" in phone.get_page()
    contest.host.expect("error", "/host/origin", origin="fine-tuned", allowed=0)


def test_full_contest_refuses_new_entry(contest, monkeypatch):
    monkeypatch.setattr(limits, "ENTRIES", 1)
    contest.open_browser().send("/enter", code=make_code("Author 1", "one"))
    code = make_code("Author 2", "two")
    assert "full" in contest.open_browser().expect("error", "/enter", code=code)


def test_parse_cutoff_takes_time_of_day_or_minutes():
    noon = datetime(2027, 1, 4, 12).timestamp()
    assert [parse_cutoff(t, noon) - noon for t in ("12:30", " 20")] == [1800, 1200]
    for invalid in "3:30", "25:00", "soon", "nan", "-5", "":
        with pytest.raises(WorkshopError, match="24-hour"):
            parse_cutoff(invalid, noon)


def test_empty_cutoff_does_not_remove_cutoff(contest):
    contest.host.send("/host/cutoff", time="20")
    contest.host.expect("error", "/host/cutoff", time="")
    assert contest.state.cutoff
    contest.host.send("/host/cutoff/remove")
    assert contest.state.cutoff is None


def test_old_code_does_not_overwrite_another_authors_poem(contest):
    first, second = make_poems(2)
    shared = contest.open_browser()
    shared.send("/enter", code=first.code)
    shared.send("/enter", code=second.code, target=1)
    shared.expect("question", "/enter", code=first.code)
    assert contest.get_competing() == [second.record]


def test_second_anonymous_poem_is_asked_about(contest):
    first, second = make_poem("Anonymous"), make_poem("Anonymous")
    shared = contest.open_browser()
    shared.send("/enter", code=first.code)
    shared.expect("question", "/enter", code=second.code)
    assert contest.get_competing() == [first.record]


def test_author_learns_how_to_manage_an_entry_that_a_friend_sent(contest):
    poem, author = make_poem(), contest.open_browser()
    contest.open_browser().send("/file", poem.data)
    assert "type its entry key" in author.send("/enter", code=poem.code)
