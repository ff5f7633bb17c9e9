import pytest
import torch

from tests.show.outputs import TOKENIZER, make_constant_model, make_model
from workshop_utils import generate, show
from workshop_utils.errors import WorkshopError
from workshop_utils.sampling import Sampling, sample_token
from workshop_utils.tokenizer import CharTokenizer


@pytest.mark.parametrize("sliding_window", [False, True])
@pytest.mark.parametrize(("architecture", "context"), [("classic", 16), ("fast", 7)])
@pytest.mark.parametrize("prompt", ["", "To be, or not to be, that is"])
def test_confidence_reports_sampled_probabilities_past_context(
    sliding_window, architecture, context, prompt, outputs, monkeypatch
):
    model, sampling = make_model(architecture, context=context), Sampling(1, top_k=0)
    model.head.weight.data *= 4  # a peaked distribution makes the window matter
    expected = []

    def record_probability(probabilities, generator):
        token_id = sample_token(probabilities, generator)
        expected.append(float(probabilities[token_id]))
        return token_id

    monkeypatch.setattr(generate, "sample_token", record_probability)
    if sliding_window:
        prompt_ids = generate.encode_prompt(TOKENIZER, prompt)
        ids = generate.generate(model, prompt_ids, 50, sampling, seed=0)
        text = prompt + TOKENIZER.decode(ids[len(prompt_ids) :])
    else:
        text = generate.write(model, TOKENIZER, prompt, 50, sampling)
    for setting in sliding_window, not sliding_window:
        show.confidence(model, TOKENIZER, text, prompt, sliding_window=setting)
    matching, mismatched = (
        [
            p
            for row in output.payload["alternatives"]
            for _, p, in_text in row
            if in_text
        ]
        for output in outputs
    )
    assert matching == pytest.approx(expected, abs=6e-4)
    assert mismatched != pytest.approx(expected, abs=0.01)


def test_confidence_intensity_is_scaled_negative_log_likelihood(outputs):
    model = make_constant_model(torch.tensor([0.89, 0.1, 0.01]).log())
    show.confidence(model, CharTokenizer(list("\nab")), "bab\n", prompt="b")
    assert outputs[0].payload["intensities"] == [0.5, 1, 0.03]
    assert outputs[0].payload["alternatives"][0][1] == ["a", 0.1, True]


def test_confidence_rejects_empty_continuation():
    with pytest.raises(WorkshopError, match="no text after the prompt"):
        show.confidence(make_model(), TOKENIZER, "To be", prompt="To be")
