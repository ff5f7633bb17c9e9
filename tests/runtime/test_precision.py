import copy
import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.helpers import (
    ALL_ARCHITECTURES,
    flatten_tensors,
    make_random_batch,
    make_random_model,
)
from workshop_utils.config import TrainingConfig
from workshop_utils.runtime import AutocastModel, Device, LossScaledStep
from workshop_utils.step import train_step
from workshop_utils.training.optimizers import build_optimizer

FP16 = Device("cpu", "fp16")
BOTH_OPTIMIZERS = pytest.mark.parametrize("muon", [False, True], ids=["adamw", "muon"])


def make_optimizer(model, muon):
    config = TrainingConfig(muon=muon, learning_rate=0.01)
    return build_optimizer(model, config, Device("cpu", "fp32"))


@ALL_ARCHITECTURES
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_autocast_model_returns_nearly_the_same_fp32_logits(architecture, precision):
    model, (ids, _) = make_random_model(architecture), make_random_batch()
    logits = AutocastModel(model, Device("cpu", precision))(ids)
    assert_close(logits, model(ids), atol=0.15, rtol=0)
    assert not torch.equal(logits, model(ids))


@BOTH_OPTIMIZERS
@pytest.mark.parametrize("clip", [0, 0.1])
def test_loss_scaling_changes_nothing_without_underflow(muon, clip):
    model, scaled_step = make_random_model(), LossScaledStep(train_step, FP16)
    reference = copy.deepcopy(model)
    optimizers = make_optimizer(model, muon), make_optimizer(reference, muon)
    for batch in [make_random_batch() for _ in range(3)]:
        loss = scaled_step(model, optimizers[0], *batch, clip)
        assert_close(loss, train_step(reference, optimizers[1], *batch, clip))
    assert_close(list(model.parameters()), list(reference.parameters()))


def test_loss_scaling_preserves_a_gradient_that_underflows_in_fp16():
    def compute_gradient(step_function):
        model = AutocastModel(nn.Linear(1, 1, bias=False), FP16)
        optimizer = torch.optim.SGD(model.parameters(), 0.0)
        inputs, targets = torch.ones(1, 1), torch.full((1, 1), 2.0**-30)
        step_function(model, optimizer, inputs, targets, 0, lambda y, t: (y * t).sum())
        return model.model.weight.grad.item()

    assert compute_gradient(train_step) == 0
    assert compute_gradient(LossScaledStep(train_step, FP16)) == 2.0**-30


@BOTH_OPTIMIZERS
@pytest.mark.parametrize("clip", [0, 1.0])
def test_overflow_skips_the_update_and_halves_the_scale(muon, clip):
    model, step = make_random_model(), LossScaledStep(train_step, FP16)
    arguments = AutocastModel(model, FP16), (optimizer := make_optimizer(model, muon))

    def copy_state():
        states = [v for state in optimizer.state.values() for v in state.values()]
        return flatten_tensors([*model.parameters(), *states])

    step(*arguments, *make_random_batch(), clip)
    before, scale = copy_state(), step.scaler.get_scale()
    step.scaler.update(2.0**40)
    assert math.isfinite(step(*arguments, *make_random_batch(), clip))
    assert torch.equal(copy_state(), before) and step.scaler.get_scale() == 2.0**39
    step.scaler.update(scale)
    step(*arguments, *make_random_batch(), clip)
    assert copy_state().isfinite().all() and not torch.equal(copy_state(), before)
