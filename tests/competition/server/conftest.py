import pytest

from tests.competition.helpers import Contest


@pytest.fixture
def contest():
    contest = Contest()
    yield contest
    contest.database.close()
