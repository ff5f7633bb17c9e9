"""Random sequences of actions, checked against a model of the documented rules."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from tests.competition.helpers import Contest, make_code
from workshop_utils.competition.server.voting import get_totals

BROWSERS = st.integers(0, 2)
AUTHORS = st.sampled_from(["Author 1", "Author 2", "Author 3"])
INDEXES = st.integers(0, 11)


@dataclass
class ModelEntry:
    author: str
    text: str
    owners: set = field(default_factory=set)
    hidden: bool = False
    withdrawn: bool = False


class ContestMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.contest = Contest(self.directory.name)
        self.browsers = [self.contest.open_browser() for _ in range(3)]
        self.entries, self.codes = {}, []
        self.history = []  # the position before each step
        # Keyed by the set of rivals, or by "likes".
        self.votes, self.hands = defaultdict(set), defaultdict(Counter)

    def teardown(self):
        self.contest.database.close()
        self.directory.cleanup()

    def make_poem(self, author):
        text = f"poem {len(self.codes)}"
        self.codes.append(make_code(author, text))
        return ModelEntry(author, text), self.codes[-1]

    def select_entry(self, index):
        return index % len(self.entries) + 1

    def get_ballot_key(self):
        state = self.contest.state
        return frozenset(state.choices) if state.match else "likes"

    def count_expected(self, key):
        return Counter(entry for _, entry in self.votes[key]) + self.hands[key]

    @initialize(count=st.sampled_from([2, 5, 9]))
    def import_entries(self, count):
        for number in range(1, count + 1):
            self.entries[number], _ = self.make_poem(f"Author {number}")
        self.contest.host.send("/host/codes", codes="\n".join(self.codes))

    @rule(browser=BROWSERS, author=AUTHORS, choice=st.none() | st.integers(0, 3))
    def enter(self, browser, author, choice):
        target = choice
        new, code = self.make_poem(author)
        fields = {} if target is None else {"target": target}
        reply = self.browsers[browser].post("/enter", code=code, **fields)
        owned = [n for n, entry in self.entries.items() if browser in entry.owners]
        namesakes = [n for n, entry in self.entries.items() if entry.author == author]
        if target is None and len(own_namesakes := {*owned} & {*namesakes}) == 1:
            (target,) = own_namesakes
        if self.history or (target and target not in owned):
            expected = "error"
        elif target is None and (owned or namesakes):
            expected = "question"
        elif target:
            old = self.entries[target]
            old.author, old.text, old.withdrawn = author, new.text, False
            expected = "warning" if old.hidden else "success"
            self.votes["likes"] = {v for v in self.votes["likes"] if v[1] != target}
            del self.hands["likes"][target]
            for key in {*self.votes, *self.hands} - {"likes"}:
                if target in key:
                    self.votes[key], self.hands[key] = set(), Counter()
        else:
            self.entries[len(self.entries) + 1], new.owners = new, {browser}
            expected = "success"
        assert reply["level"] == expected
        if expected in ("error", "question"):
            self.codes.pop()

    @rule(browser=BROWSERS, index=INDEXES)
    def claim(self, browser, index):
        number = self.select_entry(index)
        self.browsers[browser].send(
            "/claim", key=self.contest.state.entries[number].key
        )
        self.entries[number].owners.add(browser)

    @rule(browser=BROWSERS, index=INDEXES)
    def withdraw(self, browser, index):
        entry = self.entries[number := self.select_entry(index)]
        is_owner = browser in entry.owners
        level = "success" if is_owner else "error"
        self.browsers[browser].expect(level, "/withdraw", entry=number)
        entry.withdrawn |= is_owner

    @rule(index=INDEXES, hidden=st.booleans())
    def hide(self, index, hidden):
        number = self.select_entry(index)
        self.contest.host.send("/host/hide", entry=number, hidden=int(hidden))
        self.entries[number].hidden = hidden

    @precondition(lambda self: self.contest.state.choices)
    @rule(browser=BROWSERS, index=INDEXES, hand_count=st.none() | st.integers(0, 3))
    def vote(self, browser, index, hand_count):
        state, key = self.contest.state, self.get_ballot_key()
        entry = state.choices[index % len(state.choices)]
        self.browsers[browser].send("/vote", ballot=state.ballot, entry=entry)
        if state.match:
            self.votes[key] = {vote for vote in self.votes[key] if vote[0] != browser}
        self.votes[key].add((browser, entry))
        if hand_count is not None:
            self.contest.set_hands(entry, hand_count)
            self.hands[key][entry] = hand_count

    @precondition(lambda self: self.contest.state.phase != "over")
    @rule()
    def advance(self):
        before = self.contest.state
        if not before.match and len(before.competing) < 2:
            self.contest.advance("error")
            return
        totals = self.count_expected(self.get_ballot_key())
        ranked = sorted(before.choices, key=lambda entry: (-totals[entry], entry))
        expected = ranked[: 1 if before.match else 8]
        self.contest.advance(favored=expected)
        self.history.append(before.position)
        position = self.contest.state.position
        if before.match:
            assert [position.winners[-1]] == expected
            assert bool(position.tie_winners) == (
                totals[ranked[0]] == totals[ranked[1]]
            )
        elif before.ballot:
            assert sorted(position.seeds) == sorted(expected)

    @precondition(lambda self: self.history)
    @rule()
    def undo(self):
        self.contest.undo()
        assert self.contest.state.position == self.history.pop()

    @rule()
    def restart_and_reimport(self):
        before = self.contest.state
        self.contest.restart()
        self.contest.host.post("/host/codes", codes="\n".join(self.codes))
        assert self.contest.state == before

    @invariant()
    def entries_match_model(self):
        state = self.contest.state
        assert len(state.entries) == len(self.entries)
        assert [(e.record.author, e.record.text) for e in state.competing] == [
            (entry.author, entry.text)
            for entry in self.entries.values()
            if not (entry.hidden or entry.withdrawn)
        ]
        assert not set(state.choices) & set(state.exclusions)

    @invariant()
    def open_ballot_matches_model(self):
        if ballot := self.contest.state.ballot:
            expected = self.count_expected(self.get_ballot_key())
            assert get_totals(self.contest.database, ballot) == expected


TestContestMachine = ContestMachine.TestCase
TestContestMachine.settings = settings(
    max_examples=60,
    stateful_step_count=40,
    derandomize=True,
    deadline=None,
    database=None,
)
