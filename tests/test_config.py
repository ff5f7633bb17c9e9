from pathlib import Path

import pytest

from workshop_utils import runs
from workshop_utils.config import TrainingConfig, get_default_seconds, get_options
from workshop_utils.errors import WorkshopError

OPTIONS = get_options(TrainingConfig)


@pytest.mark.parametrize("name", [n for n in OPTIONS if OPTIONS[n].kind is bool])
@pytest.mark.parametrize("value", ["false", "", 0, 1])
def test_start_refuses_a_flag_that_is_not_boolean(name, value, verse):
    with pytest.raises(WorkshopError, match=f"`{name}` must be True or False"):
        runs.start(verse, **{name: value})
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "option",
    [{"layers": "2"}, {"layers": 2.0}, {"steps": True}, {"dropout": "0.1"}]
    + [{"seconds": "5"}, {"encoding": 8}, {"tokenizer": True}, {"device": 0}],
    ids=str,
)
def test_start_refuses_a_value_of_the_wrong_type(option, verse):
    with pytest.raises(WorkshopError, match=f"`{next(iter(option))}` must be"):
        runs.start(verse, **option)


def test_start_lists_the_valid_options_for_an_unknown_one(verse):
    with pytest.raises(WorkshopError, match="no option 'layer'.*layers"):
        runs.start(verse, layer=2)


def test_workshop_seconds_overrides_the_default(monkeypatch):
    assert get_default_seconds(60) == 60
    monkeypatch.setenv("WORKSHOP_SECONDS", "1.5")
    assert get_default_seconds(60) == 1.5


@pytest.mark.parametrize("value", ["soon", "-1", "nan", "inf"])
def test_invalid_workshop_seconds_is_refused(value, monkeypatch):
    monkeypatch.setenv("WORKSHOP_SECONDS", value)
    with pytest.raises(WorkshopError, match="^WORKSHOP_SECONDS must be a number"):
        get_default_seconds(60)
