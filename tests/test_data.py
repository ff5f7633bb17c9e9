import torch

from tests.helpers import get_shared_text
from workshop_utils.data import get_batch, split_text


def test_split_text_holds_out_the_last_tenth():
    assert split_text("a" * 18 + "bc") == ("a" * 18, "bc")


def test_split_text_matches_nanogpt_on_tiny_shakespeare():
    text = get_shared_text("tiny-shakespeare.txt").read_text("utf-8")
    assert [len(part) for part in split_text(text)] == [1_003_854, 111_540]


def test_get_batch_shifts_targets_and_samples_every_window():
    inputs, targets = get_batch(torch.arange(10, dtype=torch.uint8), 200, 4)
    assert inputs.shape == (200, 4) and inputs.dtype == torch.int64
    assert torch.equal(targets, inputs + 1)
    assert set(inputs[:, 0].tolist()) == set(range(6))
