from tests.competition.helpers import make_poem, make_poems, read_advance_form
from workshop_utils.competition.server.voting import get_totals


def get_open_totals(contest):
    return get_totals(contest.database, contest.state.ballot)


def test_likes_select_eight_and_results_report_hosts_tie_break(contest):
    contest.import_poems(10)
    contest.advance()
    phone = contest.open_browser()
    for entry in 1, 2, 3, 4, 5, 6, 7, 7, 9:
        phone.send("/vote", ballot="likes", entry=entry)
    phone.send("/vote", ballot="likes", entry=9, on=0)
    contest.set_hands(5, 4)
    assert "Choose 1 of: 8, 9, 10" in contest.advance("error")
    contest.advance("error", favored=[8, 9])
    contest.advance(favored=10)
    seeds = contest.state.position.seeds
    assert (seeds[0], seeds[-1], sorted(seeds)) == (5, 10, [1, 2, 3, 4, 5, 6, 7, 10])
    contest.advance(favored=10)
    results = contest.host.get_page("/host/results")
    assert "The host broke a tie in the likes, for No. 10." in results
    assert "The host broke the tie between No. 5 and No. 10, for No. 10." in results


def test_match_counts_one_vote_per_browser_and_survives_undo(contest):
    assert "needs two" in contest.advance("error")
    contest.import_poems(3)
    contest.advance()
    state, first, second = contest.state, contest.open_browser(), contest.open_browser()
    left, right = state.choices
    for entry in left, left, right:
        first.send("/vote", ballot=state.ballot, entry=entry)
    second.expect("error", "/vote", ballot=state.ballot, entry=9)
    second.send("/vote", ballot=state.ballot, entry=left)
    assert get_open_totals(contest) == {left: 1, right: 1}
    assert "tie" in contest.advance("error")
    contest.advance(favored=right)
    assert right in contest.state.choices and contest.state.match.round == "Final"
    assert "moved on" in contest.advance("error", turn=state.turn, favored=right)
    assert "closed" in first.expect("error", "/vote", ballot=state.ballot, entry=left)

    contest.undo()
    first.send("/vote", ballot=state.ballot, entry=left)
    contest.advance(favored=right)  # no tie, so `favored` is ignored
    assert left in contest.state.choices
    assert "broke" not in contest.host.get_page("/host/results")


def test_match_closes_only_on_displayed_counts(contest):
    contest.import_poems(2)
    contest.advance()
    contest.set_hands(1, 5)
    stale = read_advance_form(contest.host.get_page("/host"))
    assert "'12-' is not a whole number" in contest.advance(
        "error", **{"hands-2": "12-"}
    )
    assert "showed 9 hands for No. 2" in contest.advance("error", **{"hands-2": "9"})
    contest.set_hands(2, 4)
    assert "4 are stored" in contest.advance("error", **stale)

    stale = read_advance_form(contest.host.get_page("/host"))
    for _ in range(2):
        contest.open_browser().send("/vote", ballot="1v2", entry=2)
    assert "changed the result" in contest.advance("error", **stale)
    stale = read_advance_form(contest.host.get_page("/host"))
    contest.open_browser().send("/vote", ballot="1v2", entry=2)  # the same winner
    contest.advance(**stale)
    assert contest.state.winner.number == 2


def test_pair_keeps_votes_when_reseeding_swaps_sides(contest):
    contest.import_poems(9)
    contest.advance()
    for entry in range(1, 9):
        contest.set_hands(entry, 20 - entry)
    contest.advance()
    assert contest.state.choices == [1, 8]
    contest.set_hands(1, 2)
    contest.set_hands(8, 4)
    contest.undo()
    contest.set_hands(1, 1)
    contest.set_hands(8, 30)
    contest.advance()
    assert contest.state.choices == [8, 1] and get_open_totals(contest) == {1: 2, 8: 4}


def test_replacing_poem_clears_both_sides_of_its_matches(contest):
    poems, phone = make_poems(2), contest.open_browser()
    phone.send("/enter", code=poems[0].code)
    contest.host.send("/host/codes", codes=poems[1].code)
    contest.advance()
    phone.send("/vote", ballot="1v2", entry=1)
    contest.set_hands(2, 3)
    better = make_poem()
    assert "Voting has begun" in phone.expect("error", "/enter", code=better.code)
    contest.undo()
    phone.send("/enter", code=better.code)
    assert not get_totals(contest.database, "1v2")


def test_finalist_that_fails_replay_forfeits(contest):
    honest, forged = make_poem("Author 1"), make_poem("Author 2").forge()
    contest.host.send("/host/codes", codes=honest.code + forged.code)
    contest.advance()
    contest.set_hands(2, 30)
    contest.open_browser().send("/file", forged.data)
    contest.run_replays()
    assert contest.state.winner.number == 1
    assert "Not verified" in contest.host.get_page("/projector")
