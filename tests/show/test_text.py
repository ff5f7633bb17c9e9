from tests.show.outputs import MARKUP
from workshop_utils import show


def test_display_table_formats_numbers_and_escapes_text(outputs):
    show.display_table([{"step": 1000, "loss": 1.5, "sample": MARKUP}])
    assert outputs[0].plain_text == f"step | loss | sample\n1,000 | 1.500 | {MARKUP}"
    assert set(outputs[0].attributes) == {"table", "tr", "th", "td"}


def test_display_tokens_shows_whitespace_and_partial_characters(outputs):
    show.display_tokens([" a\n", b"\xe2", "<i>"], "<b>")
    assert outputs[0].plain_text == "<b>, 3 tokens: ␣a↵|\\xe2|<i>"
    assert set(outputs[0].attributes) == {"div", "code"}


def test_track_progress_yields_items_and_clears_its_bar(outputs):
    assert list(show.track_progress("abc", "Label")) == ["a", "b", "c"]
    assert "Label" in outputs[0].html and outputs[-1].html == ""
