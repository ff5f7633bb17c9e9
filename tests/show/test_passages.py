import pytest

from tests.show.outputs import MARKUP
from workshop_utils import show
from workshop_utils.errors import WorkshopError


def test_display_verse_escapes_markup_and_bolds_prompt(outputs):
    show.display_verse(f"{MARKUP}\n  {MARKUP}", prompt=MARKUP)
    assert set(outputs[0].attributes) == {"pre", "b"}
    assert outputs[0].text == {"b": MARKUP, "pre": f"{MARKUP}\n  {MARKUP}"}


def test_display_verse_rejects_text_without_its_prompt():
    with pytest.raises(WorkshopError, match="does not start with the prompt"):
        show.display_verse("JULIET:", prompt="ROMEO:")


def test_copied_highlights_continuation_but_not_prompt(outputs):
    prompt, original = "A prompt that occurs in the corpus", "~" * len(MARKUP)
    show.copied(prompt + original + MARKUP, f"{prompt}. {MARKUP}.", prompt)
    assert outputs[0].text["mark"] == MARKUP
    assert outputs[0].text["pre"] == prompt + original + MARKUP
    assert outputs[0].text["p"].startswith("50% copied.")


@pytest.mark.parametrize("text", ["", "Nothing of this is in the corpus."])
def test_copied_reports_no_match(text, outputs, verse):
    show.copied(text, verse.text)
    assert "mark" not in outputs[0].attributes
    assert outputs[0].plain_text.startswith("Nothing copied")
