import pytest
import torch

from workshop_utils.config import TrainingConfig
from workshop_utils.training.batches import get_shuffled_batch, sample_text_batch

IDS = torch.arange(1040)  # 64 windows of 16, and the last one's targets


def get_epoch(epoch, seed=0):
    steps = range(16 * epoch, 16 * (epoch + 1))
    return torch.cat([get_shuffled_batch(IDS, 4, 16, step, seed) for step in steps])


@pytest.mark.parametrize("epoch", [0, 1, 7])
def test_epoch_has_each_id_once_except_for_one_window_at_the_ends(epoch):
    inputs = get_epoch(epoch)[:, :-1].flatten()
    assert sorted(inputs.tolist()) == list(range(inputs.min(), inputs.min() + 1024))


def test_each_epoch_and_seed_has_its_own_order_and_offset():
    starts = [get_epoch(epoch, seed)[:, 0] for epoch in (0, 1, 2) for seed in (0, 1)]
    assert len({tuple((each // 16).tolist()) for each in starts}) == 6
    assert len({int(each[0] % 16) for each in starts}) > 2
    assert torch.equal(get_epoch(0)[:, 0], starts[0])


@pytest.mark.parametrize("length", [17, 18, 32, 33, 100])
@pytest.mark.parametrize("batch", [1, 3, 50])
def test_short_text_fills_each_batch_and_is_covered_to_both_ends(length, batch):
    ids = torch.arange(length, dtype=torch.uint8)
    windows = torch.cat([get_shuffled_batch(ids, batch, 16, i, 0) for i in range(600)])
    assert windows.shape == (600 * batch, 17) and windows.dtype == torch.int64
    assert (windows.diff() == 1).all()
    assert windows.unique().tolist() == list(range(length))


@pytest.mark.parametrize("context", [128, 131])
@pytest.mark.parametrize(("progress", "divisor"), [(0.1, 4), (0.5, 2), (0.9, 1)])
def test_growing_sequences_are_slices_of_shuffled_windows(context, progress, divisor):
    config = TrainingConfig(context=context, batch=3, growing=True, shuffled=True)
    inputs, targets = sample_text_batch(IDS, config, 5, progress)
    assert inputs.shape == (3 * divisor, context // divisor)
    assert torch.equal(targets, inputs + 1)
    windows = get_shuffled_batch(IDS, 3, context, 5, 0)
    expected = windows[:, : context // divisor * divisor]
    assert torch.equal(inputs.flatten(), expected.flatten())


@pytest.mark.parametrize(
    ("context", "growing", "shape"),
    [(128, True, (12, 32)), (128, False, (3, 128)), (64, True, (3, 64))],
)
def test_only_a_long_context_grows(context, growing, shape):
    config = TrainingConfig(context=context, batch=3, growing=growing)
    assert sample_text_batch(IDS, config, 0, 0.0)[0].shape == shape


def test_shuffled_batch_depends_on_the_runs_seed():
    configs = (TrainingConfig(context=16, shuffled=True, seed=seed) for seed in (0, 1))
    assert not torch.equal(*(sample_text_batch(IDS, c, 0, 0.0)[0] for c in configs))
