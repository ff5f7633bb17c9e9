"""The database's schema. A new database starts empty and runs every migration."""

import json
import re
from collections import Counter
from dataclasses import asdict
from sqlite3 import Connection

from workshop_utils.competition import ORIGINS
from workshop_utils.competition.record import parse_record
from workshop_utils.competition.server.bracket import build_matches
from workshop_utils.competition.server.state import LIKES, Step, generate_entry_key

SCHEMA_1 = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, record TEXT NOT NULL, hidden INTEGER NOT NULL DEFAULT 0,
    file TEXT, uploads INTEGER NOT NULL DEFAULT 0, queued REAL, passed INTEGER,
    reason TEXT NOT NULL DEFAULT ''
);
CREATE TABLE owners (browser TEXT PRIMARY KEY, entry INTEGER NOT NULL);
CREATE TABLE steps (number INTEGER PRIMARY KEY, position TEXT NOT NULL);
CREATE TABLE votes (
    ballot TEXT, browser TEXT, entry INTEGER, PRIMARY KEY (ballot, browser, entry)
) WITHOUT ROWID;
CREATE TABLE hands (
    ballot TEXT, entry INTEGER, count INTEGER NOT NULL, PRIMARY KEY (ballot, entry)
)
"""
SCHEMA_2 = """
ALTER TABLE entries ADD COLUMN key TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE owners RENAME TO owners_1;
CREATE TABLE owners (browser TEXT, entry INTEGER, PRIMARY KEY (browser, entry));
INSERT INTO owners SELECT browser, entry FROM owners_1;
DROP TABLE owners_1;
CREATE TABLE submissions (fingerprint TEXT PRIMARY KEY, entry INTEGER NOT NULL);
CREATE TABLE imports (source TEXT PRIMARY KEY, level TEXT, message TEXT)
"""


def count_ballot(connection: Connection, ballot: str) -> Counter[int]:
    """Return each entry's votes and hands together, from the tables of format 1."""
    sql = """SELECT entry, sum(count) FROM (
        SELECT entry, 1 AS count FROM votes WHERE ballot = ?1
        UNION ALL SELECT entry, count FROM hands WHERE ballot = ?1
    ) GROUP BY entry"""
    return +Counter(dict(connection.execute(sql, [ballot]).fetchall()))


def migrate_steps(connection: Connection) -> dict[str, bool]:
    """Recover the host's tie-breaks from the counts, which format 1 did not store.

    Return the last bracket's ballots, named as in format 1, and whether each is closed.
    """
    execute, previous_stage, matches = connection.execute, "", []
    competing = execute(
        "SELECT number FROM entries WHERE NOT hidden AND passed IS NOT 0"
    )
    numbers = [number for (number,) in competing]
    rows = execute("SELECT number, position FROM steps ORDER BY number").fetchall()
    for number, position in rows:
        stage, seeds, winners = json.loads(position)
        matches, ballot = build_matches(seeds, winners), ""
        tie_winners: list[int] = []
        if winners:
            match = matches[len(winners) - 1]
            left, right = (side or 0 for side in match.sides)
            ballot, votes = match.ballot, count_ballot(connection, f"{left}v{right}")
            tie_winners = winners[-1:] if votes[left] == votes[right] else []
        elif previous_stage == LIKES:
            ballot, votes = LIKES, count_ballot(connection, LIKES)
            threshold = max((votes[n] for n in numbers if n not in seeds), default=-1)
            tie_winners = [seed for seed in seeds if votes[seed] == threshold]
        step = Step(stage, seeds, winners, ballot, tuple(tie_winners))
        sql = "UPDATE steps SET position = ? WHERE number = ?"
        execute(sql, [json.dumps(asdict(step)), number])
        previous_stage = stage
    return {"{}v{}".format(*m.sides): m.winner is not None for m in matches}


def migrate_ballots(connection: Connection, bracket: dict[str, bool]) -> None:
    """Rename "7v3" to "3v7". Where both were used, the bracket's own one is kept."""
    rows = connection.execute("SELECT ballot FROM votes UNION SELECT ballot FROM hands")
    used = {ballot for (ballot,) in rows} - {LIKES}
    for low, high in {(*sorted(map(int, re.findall(r"\d+", b))),) for b in used}:
        names = f"{low}v{high}", f"{high}v{low}"
        relevant = [name for name in names if name in used or bracket.get(name)]
        kept = max(relevant, key=lambda name: name in bracket)
        for table in "votes", "hands":
            sql = f"DELETE FROM {table} WHERE ballot IN (?, ?) AND ballot != ?"
            connection.execute(sql, [*names, kept])
            sql = f"UPDATE {table} SET ballot = ? WHERE ballot = ?"
            connection.execute(sql, [names[0], kept])


def migrate_database(connection: Connection, version: int) -> None:
    """Upgrade from `version` (0 if empty) to format 2, in the caller's transaction."""
    execute = connection.execute
    for statement in (SCHEMA_2 if version else f"{SCHEMA_1};{SCHEMA_2}").split(";"):
        execute(statement)
    for number, stored in execute("SELECT number, record FROM entries").fetchall():
        key, record = generate_entry_key(), parse_record(json.loads(stored))
        execute("UPDATE entries SET key = ? WHERE number = ?", [key, number])
        execute("REPLACE INTO submissions VALUES (?, ?)", [record.fingerprint, number])
    migrate_ballots(connection, migrate_steps(connection))
    if version == 1:  # its entries were accepted under no rule on origins
        execute("INSERT INTO settings VALUES ('origins', ?)", [" ".join(ORIGINS)])
