import math

import pytest
import torch
import torch.nn.functional as F

from tests.helpers import make_random_model, make_tokenizer
from tests.tiny_runs import train_tiny_run
from workshop_utils.config import TrainingConfig
from workshop_utils.corpus import Corpus
from workshop_utils.events import Evaluation
from workshop_utils.training import (
    Dataset,
    Evaluator,
    compute_validation_loss,
    evaluation,
)

pytestmark = pytest.mark.usefixtures("fake_timer")


def make_dataset(text, boundary, kind="char"):
    tokenizer = make_tokenizer(text, kind)
    corpus = Corpus.from_text("text", text)
    return Dataset(corpus, tokenizer, text[:boundary], text[boundary:])


@pytest.mark.parametrize("kind", ["char", "bpe"])
@pytest.mark.parametrize("context", [1, 7, 50, 512])
def test_validation_loss_scores_each_character_once(kind, context, verse):
    dataset = make_dataset(verse.text[:3000], 2700, kind)
    shape = {"vocab_size": dataset.vocab_size, "context": context, "layers": 1}
    model = make_random_model(dropout=0.5, **shape)
    actual = compute_validation_loss(model, dataset, context)
    ids = [int(dataset.train[-1]), *dataset.tokenizer.encode(verse.text[2700:3000])]
    total = 0.0
    for start in range(0, len(ids) - 1, context):
        window = torch.tensor(ids[start : start + context + 1])
        logits = model.eval()(window[None, :-1])[0]
        total += F.cross_entropy(logits, window[1:], reduction="sum").item()
    assert actual == pytest.approx(total / 300, rel=1e-5)


def test_max_tokens_bounds_the_sample_and_spreads_it_evenly():
    dataset = make_dataset("a" * 95_000 + "b" * 5000, 90_000)
    model, inputs = make_random_model(vocab_size=2), []
    model.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    compute_validation_loss(model, dataset, 16, max_tokens=320)
    assert torch.cat(inputs).numel() == 320
    assert torch.cat(inputs).float().mean() == pytest.approx(0.5, abs=0.06)


def test_result_says_when_the_final_loss_is_a_sample(verse, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_FINAL_TOKENS", 500)
    assert not train_tiny_run(verse, steps=1).result.whole


def test_bpe_losses_are_per_character(verse):
    # The fast model starts with zero logits, so each token costs log(vocab_size).
    run = train_tiny_run(verse, "fast", tokenizer="bpe", learning_rate=0, steps=2)
    dataset, point = run.dataset, run.history[-1]
    token_counts = len(dataset.train), len(dataset.validation) - 1
    counts = zip(token_counts, dataset.character_counts, strict=True)
    expected = [math.log(dataset.vocab_size) * tokens / n for tokens, n in counts]
    assert [point.train_loss, point.val_loss] == pytest.approx(expected, rel=1e-5)
    assert dataset.uniform_loss == pytest.approx(expected[1])


def test_run_evaluates_ten_times_by_default(verse):
    run = train_tiny_run(verse, steps=30, eval_every=0, save=False)
    assert [point.step for point in run.history] == list(range(0, 31, 3))


@pytest.mark.parametrize(
    ("initial_loss", "train_loss", "val_loss", "expected"),
    [
        (1.4, 2.0, 2.0, True),
        (1.4, 0.1, 5.0, False),  # overfitting
        (1.4, 1.45, 1.45, False),
        (1.4, math.nan, 1.0, True),
        (0.5, 1.0, 1.0, True),  # a fine-tuned model starts far below the baseline
    ],
)
def test_divergence_needs_both_losses_to_rise(
    initial_loss, train_loss, val_loss, expected
):
    evaluator = Evaluator(make_dataset("abcd" * 50, 180), TrainingConfig())
    first = Evaluation(0, 0, 0, initial_loss, initial_loss)
    last = Evaluation(9, 1, 1, train_loss, val_loss)
    assert evaluator.has_diverged([first, last]) == expected
