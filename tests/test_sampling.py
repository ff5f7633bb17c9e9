import random

import pytest
import torch
from torch.testing import assert_close
from transformers.generation import logits_process

from workshop_utils.sampling import Sampling, compute_probabilities, sample_token


@pytest.mark.parametrize(
    "settings",
    [(0.5, 65, 1, 0), (1, 5, 1, 0), (1, 65, 0.8, 0), (1, 65, 1, 0.1)]
    + [(1.7, 20, 0.9, 0.15), (1, 1, 1, 0), (1, 65, 1e-6, 0), (1, 65, 1, 1)],
)
def test_filters_match_transformers(settings):
    temperature, k, p, min_p = settings
    expected = logits = 3 * torch.randn(50, 65, dtype=torch.float64)
    for processor in (
        logits_process.TemperatureLogitsWarper(float(temperature)),
        logits_process.TopKLogitsWarper(k),
        logits_process.TopPLogitsWarper(p),
        logits_process.MinPLogitsWarper(min_p),
    ):
        expected = processor(None, expected)
    actual = compute_probabilities(logits, Sampling(*settings))
    assert_close(actual, expected.softmax(-1))


def test_filters_always_keep_the_most_probable_token():
    choose = random.Random(0).choice
    for _ in range(1000):
        logits = torch.randn(choose([1, 2, 65, 300])) * choose([0, 1e-6, 1, 50, 1e30])
        logits = choose([logits, logits.round()])  # with ties
        sampling = Sampling(
            choose([0, 5e-324, 1e-9, 0.8, 1e9, 1e308]),
            choose([0, 1, 2, 40, 10**30]),
            choose([5e-324, 1e-9, 0.5, 1 - 1e-16, 1]),
            choose([0, 1e-300, 0.5, 1]),
        )
        result = compute_probabilities(logits, sampling)
        assert result.min() >= 0 and result.sum() == pytest.approx(1), sampling
        assert result[sample_token(result, torch.default_generator)] > 0
        assert sampling.temperature > 1 or logits[result.argmax()] == logits.max()


@pytest.mark.parametrize("temperature", [0, 1e-9])
def test_zero_temperature_is_greedy(temperature):
    logits = torch.tensor([1.0, 3.0, 2.9])
    assert compute_probabilities(logits, Sampling(temperature)).tolist() == [0, 1, 0]


@pytest.mark.parametrize("k", [0, 65, 66, 10**6])
def test_top_k_of_zero_or_past_the_vocabulary_keeps_all(k):
    logits = torch.randn(65, dtype=torch.float64)
    assert_close(compute_probabilities(logits, Sampling(1, k)), logits.softmax(-1))


def test_sample_token_frequencies_match_probabilities():
    probabilities = torch.tensor([0, 0.1, 0, 0.6, 0.3, 0], dtype=torch.float64)
    ids = [sample_token(probabilities, torch.default_generator) for _ in range(5000)]
    frequencies = [ids.count(i) / 5000 for i in range(6)]
    assert frequencies == pytest.approx(probabilities.tolist(), abs=0.02)
    assert set(ids) == {1, 3, 4}


def test_top_p_stops_at_the_token_that_reaches_p_exactly():
    probabilities = compute_probabilities(torch.zeros(4), Sampling(1, 0, top_p=0.5))
    assert probabilities.tolist() == [0.5, 0.5, 0, 0]
