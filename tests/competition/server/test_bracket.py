import pytest

from workshop_utils.competition.server.bracket import (
    BYE,
    build_matches,
    get_champion,
    select_top,
)


@pytest.mark.parametrize("size", range(2, 34))
def test_bracket_has_one_winner_and_eliminates_each_other_entry_once(size):
    seeds, winners, losers = range(1, size + 1), [], []
    while (matches := build_matches(seeds, winners))[-1].winner is None:
        index = next(i for i, match in enumerate(matches) if match.winner is None)
        winners = [m.winner for m in matches[:index]] + [min(matches[index].sides)]
        losers.append(max(matches[index].sides))
        assert BYE not in matches[index].sides
    assert sorted(losers) == list(range(2, size + 1))
    assert matches[-1].sides == (1, 2) and get_champion(matches[-1], ()) == 1


def test_eight_seeds_get_standard_pairings():
    pairs = [match.sides for match in build_matches(range(1, 9), [])[:4]]
    assert pairs == [(1, 8), (4, 5), (2, 7), (3, 6)]


def test_top_seeds_get_byes():
    assert [m.winner for m in build_matches(range(1, 6), [])[:4]] == [1, None, 2, 3]


def test_excluded_entry_forfeits_next_match_and_results_stand():
    first, second, final = build_matches([1, 2, 3, 4], [1, 2], excluded={1})
    assert (first.winner, second.winner, final.winner) == (1, 2, 2)


def test_runner_up_replaces_excluded_champion():
    (final,) = build_matches([1, 2], [1])
    assert [get_champion(final, excluded) for excluded in ((), {1}, {1, 2})] == [
        1,
        2,
        None,
    ]


def test_select_top_reports_only_tie_across_last_slot():
    clear = dict(enumerate([5, 5, 5, 5, 5, 5, 5, 9, 1, 1], 1))
    assert select_top(clear, 8) == ([8, 1, 2, 3, 4, 5, 6, 7], [])
    tied = dict(enumerate([9, 9, 9, 9, 9, 9, 2, 2, 2, 0], 1))
    assert select_top(tied, 8) == ([1, 2, 3, 4, 5, 6], [7, 8, 9])
