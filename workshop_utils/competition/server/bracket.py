"""A single-elimination bracket, as pure functions of seeds and results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

FINALIST_COUNT = 8
ROUND_NAMES = {1: "Final", 2: "Semi-final", 4: "Quarter-final"}
BYE = 0  # an empty slot; entries are numbered from 1


@dataclass(frozen=True)
class Match:
    round: str
    sides: tuple[int | None, int | None]  # None until an earlier match is decided
    winner: int | None

    @property
    def ballot(self) -> str:
        """The key of this pair's votes, whichever side each entry is on."""
        return "{}v{}".format(*sorted(side or BYE for side in self.sides))


def select_top(votes: Mapping[int, int], count: int) -> tuple[list[int], list[int]]:
    """Return the entries surely in the top `count`, and those tied for the rest."""
    ranked = sorted(votes, key=lambda entry: -votes[entry])
    if len(ranked) <= count:
        return ranked, []
    threshold = votes[ranked[count]]
    qualified = [entry for entry in ranked if votes[entry] > threshold]
    tied = [entry for entry in ranked if votes[entry] == threshold]
    return qualified, [] if len(qualified) == count else tied


def assign_slots(seeds: Sequence[int]) -> list[int]:
    """Give byes to the top seeds, and keep the top two apart until the final."""
    ranks = [0]
    while len(ranks) < len(seeds):
        ranks = [r for rank in ranks for r in (rank, 2 * len(ranks) - 1 - rank)]
    return [seeds[rank] if rank < len(seeds) else BYE for rank in ranks]


def build_matches(
    seeds: Sequence[int], winners: Sequence[int], excluded: Collection[int] = ()
) -> list[Match]:
    """Return every match in order of play, given the winners of the first few.

    Those results stand. An excluded entry forfeits its next match.
    """
    matches: list[Match] = []
    slots: list[int | None] = [*assign_slots(seeds)]
    while len(slots) > 1:
        name = ROUND_NAMES.get(len(slots) // 2, f"Round of {len(slots)}")
        pairs, slots = zip(slots[::2], slots[1::2], strict=True), []
        for left, right in pairs:
            winner = None
            if len(matches) < len(winners):
                winner = winners[len(matches)]
            elif left is not None and right is not None:
                if right == BYE or right in excluded:
                    winner = left
                elif left in excluded:
                    winner = right
            matches.append(Match(name, (left, right), winner))
            slots.append(winner)
    return matches


def get_match_title(matches: Sequence[Match], match: Match) -> str:
    """Return a title such as "Semi-final 1 of 2". Byes are not counted."""
    peers = [m for m in matches if m.round == match.round and BYE not in m.sides]
    if len(peers) == 1:
        return match.round
    return f"{match.round} {peers.index(match) + 1} of {len(peers)}"


def get_champion(final: Match, excluded: Collection[int]) -> int | None:
    """Return the final's winner, or the runner-up if the winner is excluded."""
    if final.winner is None:
        return None
    return next((e for e in (final.winner, *final.sides) if e not in excluded), None)
