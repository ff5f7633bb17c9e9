"""Count votes, and advance or undo the contest by one step."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict

from workshop_utils.competition.server.bracket import FINALIST_COUNT, select_top
from workshop_utils.competition.server.database import Database
from workshop_utils.competition.server.state import LIKES, State, Step
from workshop_utils.errors import WorkshopError, validate_number


def validate_choice(state: State, ballot: str, entry: int) -> None:
    if not ballot or ballot != state.ballot:
        raise WorkshopError("That vote has closed.")
    if entry not in state.choices:
        raise WorkshopError("That poem is not in this vote.")


def set_vote(
    database: Database, ballot: str, browser: str, entry: int, selected: bool = True
) -> None:
    """A browser may like many poems. In a match, only its last choice counts."""
    with database.transaction(changes_state=False) as state:
        validate_choice(state, ballot, entry)
        sql = "DELETE FROM votes WHERE ballot = ? AND browser = ? AND (? OR entry = ?)"
        database.query(sql, ballot, browser, ballot != LIKES, entry)
        if selected:
            database.query("INSERT INTO votes VALUES (?, ?, ?)", ballot, browser, entry)


def set_hands(database: Database, ballot: str, entry: int, count: int) -> None:
    validate_number("A count of hands", count, 0, 100_000, integer=True)
    with database.transaction(changes_state=False) as state:
        validate_choice(state, ballot, entry)
        database.query("REPLACE INTO hands VALUES (?, ?, ?)", ballot, entry, count)


def get_browser_votes(database: Database, ballot: str, browser: str) -> set[int]:
    sql = "SELECT entry FROM votes WHERE ballot = ? AND browser = ?"
    return {entry for (entry,) in database.query(sql, ballot, browser)}


def get_hands(database: Database, ballot: str) -> Counter[int]:
    sql = "SELECT entry, count FROM hands WHERE ballot = ?"
    return Counter(dict(database.query(sql, ballot)))


def get_totals(database: Database, ballot: str) -> Counter[int]:
    """Return each entry's phone votes and hands together."""
    sql = "SELECT entry, count(*) FROM votes WHERE ballot = ? GROUP BY entry"
    return Counter(dict(database.query(sql, ballot))) + get_hands(database, ballot)


def count_voters(database: Database, ballot: str) -> int:
    sql = "SELECT count(DISTINCT browser) FROM votes WHERE ballot = ?"
    return int(database.query(sql, ballot)[0][0])


def get_standing(state: State, totals: Counter[int]) -> tuple[list[int], list[int]]:
    """Return the entries that qualify with `totals`, and those tied for the rest."""
    if state.match:
        return select_top({side: totals[side] for side in state.choices}, 1)
    # The fingerprint orders equal totals, so that entering early earns no bye.
    entries = sorted(state.competing, key=lambda entry: entry.record.fingerprint)
    return select_top({e.number: totals[e.number] for e in entries}, FINALIST_COUNT)


def validate_turn(state: State, turn: str) -> None:
    if turn != state.turn:
        raise WorkshopError("The contest has moved on since then. Look again.")


def validate_displayed_counts(
    database: Database, hands: Counter[int], phone_votes: Counter[int]
) -> None:
    """Refuse to close a ballot on other counts than the desk displayed."""
    state = database.state
    stored = get_hands(database, state.ballot)
    for entry in state.choices:
        if hands[entry] != stored[entry]:
            raise WorkshopError(
                f"Not closed: this desk showed {hands[entry]} hands for No. {entry}, "
                f"but {stored[entry]} are stored. Check the counts, and close again."
            )
    current = get_standing(state, get_totals(database, state.ballot))
    if state.match and get_standing(state, hands + phone_votes) != current:
        raise WorkshopError(
            "Not closed: new votes have changed the result. Check it, and close again."
        )


def advance_contest(
    database: Database,
    turn: str,
    hands: Counter[int],
    phone_votes: Counter[int],
    favored: Collection[int] = (),
) -> None:
    """Close the open ballot and open the next. `favored` counts only in a tie.

    `hands` and `phone_votes` are the counts on the host's screen.
    """
    with database.transaction() as state:
        validate_turn(state, turn)
        if state.phase == "over":
            raise WorkshopError("The contest is over. Undo a step to reopen it.")
        if not state.match and len(state.competing) < 2:
            raise WorkshopError("A contest needs two entries. Wait for more.")
        validate_displayed_counts(database, hands, phone_votes)
        if state.phase == "entering" and len(state.competing) > FINALIST_COUNT:
            step = Step(LIKES)
        else:
            qualified, tied = get_standing(state, get_totals(database, state.ballot))
            chosen = tuple(entry for entry in tied if entry in favored)
            free_slots = (1 if state.match else FINALIST_COUNT) - len(qualified)
            if tied and len(chosen) != free_slots:
                numbers = ", ".join(map(str, sorted(tied)))
                raise WorkshopError(f"It is a tie. Choose {free_slots} of: {numbers}.")
            seeds = (*qualified, *chosen)
            winners: tuple[int, ...] = ()
            if state.match:
                decided = state.matches[: state.matches.index(state.match)]
                winners = (*(match.winner or 0 for match in decided), *seeds)
                seeds = state.position.seeds
            step = Step("bracket", seeds, winners, state.ballot, chosen)
        sql = "INSERT INTO steps (position) VALUES (?)"
        database.query(sql, json.dumps(asdict(step)))


def undo_step(database: Database, turn: str) -> None:
    """Go back one step. The ballot that reopens keeps its votes."""
    with database.transaction() as state:
        validate_turn(state, turn)
        if not state.steps:
            raise WorkshopError("There is no step to undo.")
        database.query(
            "DELETE FROM steps WHERE number = (SELECT max(number) FROM steps)"
        )
