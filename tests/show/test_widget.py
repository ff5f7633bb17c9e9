"""What all widgets share, and what remains of them where no script runs."""

import base64
import io
import math
import re
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from tests.helpers import make_random_model
from tests.show.outputs import MARKUP, TOKENIZER, make_model
from workshop_utils import show
from workshop_utils.bpe import train_bpe
from workshop_utils.checkpoint import load
from workshop_utils.errors import WorkshopError
from workshop_utils.generate import write


@pytest.fixture(params=["attention_viewer", "playground", "confidence"])
def widget(request):
    return getattr(show, request.param)


@pytest.mark.filterwarnings("error")
def test_widget_is_one_image_and_one_script_for_any_text(widget, outputs):
    widget(make_model(context=64), TOKENIZER, MARKUP + "詩")
    (output,) = outputs
    assert set(output.attributes) == {"div", "img", "script"}
    assert "src" not in output.attributes["script"]
    assert not re.search(r"https?:|url\(|import\b", output.text["script"])
    media_type, _, content = output.attributes["img"]["src"].partition(",")
    assert media_type == "data:image/png;base64" and output.attributes["img"]["alt"]
    assert len(Image.open(io.BytesIO(base64.b64decode(content))).getcolors()) > 20


def test_widget_preserves_model_and_random_state(widget, outputs):
    model, ids = make_model(dropout=0.5), torch.arange(9)[None]
    logits, random_state = model.eval()(ids), torch.get_rng_state()
    widget(model.train(), TOKENIZER, "To be")
    assert model.training and torch.equal(random_state, torch.get_rng_state())
    assert torch.equal(model.eval()(ids), logits)
    widget(model, TOKENIZER, "To be")
    assert outputs[0].html == outputs[1].html  # so dropout was off


def test_widget_output_is_small_for_long_text(widget, outputs):
    shipped = load()
    text = write(shipped.model, shipped.tokenizer, tokens=600)
    widget(shipped.model, shipped.tokenizer, text)
    assert len(outputs[0].html) < 120_000


def test_widget_rejects_unknown_character_and_nan_weights(widget, outputs):
    model = make_model()
    with pytest.raises(WorkshopError, match="'é' at index 3"):
        widget(model, TOKENIZER, "café")
    model.token_embedding.weight.data.fill_(math.nan)
    with pytest.raises(WorkshopError, match="NaN"):
        widget(model, TOKENIZER, "cafe")
    assert not outputs


def test_widget_accepts_one_character(widget, outputs):
    widget(make_model("fast"), TOKENIZER, "\n")
    assert outputs[0].payload["unit"] == "character"


def test_widget_accepts_tokenizer_without_kind(widget, outputs):
    names = "vocabulary", "encode", "decode"
    tokenizer = SimpleNamespace(**{name: getattr(TOKENIZER, name) for name in names})
    widget(make_model(), tokenizer, "To be")
    assert outputs[0].payload["unit"] == "token"


@pytest.mark.parametrize("name", ["attention_viewer", "confidence"])
def test_pieces_join_to_text_when_tokens_split_a_character(name, outputs, verse):
    tokenizer, text = train_bpe(verse.text, 300), "the 詩 of thee"
    getattr(show, name)(make_random_model(vocab_size=300), tokenizer, text)
    pieces = outputs[0].payload["pieces"]
    assert "".join(pieces) == text and len(pieces) == len(tokenizer.encode(text))
