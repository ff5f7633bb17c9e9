import pytest
import torch

from tests.show.outputs import TOKENIZER, make_model
from workshop_utils import show
from workshop_utils.errors import WorkshopError


def test_playground_crops_long_prompt_to_context(outputs):
    model, prompt = make_model(), "To be, or not to be, that is the "
    show.playground(model, TOKENIZER, prompt)
    (entry,) = outputs[0].payload["prompts"]
    logits = model(torch.tensor([TOKENIZER.encode(prompt[-16:])]))[0, -1]
    expected = dict(zip(TOKENIZER.vocabulary, logits.tolist(), strict=True))
    actual = dict(zip(entry["tokens"], entry["logits"], strict=True))
    assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("count", [0, 13])
def test_playground_rejects_prompt_count_out_of_range(count):
    with pytest.raises(WorkshopError, match=f"from 1 to 12 prompts; got {count}"):
        show.playground(make_model(), TOKENIZER, ["a"] * count)
