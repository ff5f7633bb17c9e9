import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.helpers import flatten_tensors, make_random_batch, make_random_model
from workshop_utils.model import compute_next_token_loss
from workshop_utils.step import compute_learning_rate, make_adamw, train_step


def test_learning_rate_warms_up_linearly_then_follows_a_cosine():
    progress = 0, 0.1, 0.2, 0.4, 0.6, 1
    rates = [compute_learning_rate(p, 1e-3, 1e-4, 0.2) for p in progress]
    assert rates == pytest.approx([0, 5e-4, 1e-3, 8.68198e-4, 5.5e-4, 1e-4])


def test_adamw_decays_matrices_and_not_vectors():
    layer = nn.Linear(3, 3)
    before = copy.deepcopy(layer)
    layer.weight.grad, layer.bias.grad = torch.zeros(3, 3), torch.zeros(3)
    make_adamw(layer, 0.1, 0.5).step()
    assert_close((layer.weight, layer.bias), (0.95 * before.weight, before.bias))


@pytest.mark.parametrize("clip", [0, 0.01])
def test_train_step_applies_only_this_batchs_clipped_gradient(clip):
    model, (inputs, targets) = make_random_model(), make_random_batch()
    loss = compute_next_token_loss(model(inputs), targets)
    loss.backward()  # a stale gradient, which the step must clear
    gradient = flatten_tensors(p.grad for p in model.parameters())
    update = gradient * (clip / gradient.norm() or 1)
    expected = flatten_tensors(model.parameters()) - update
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    assert train_step(model, optimizer, inputs, targets, clip) == loss
    assert_close(flatten_tensors(model.parameters()), expected)


def test_adamw_update_matches_two_steps_worked_by_hand():
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    optimizer = make_adamw(layer, 1.0, 0.0)
    for gradient in 1.0, 0.0:
        layer.weight.grad = torch.full((1, 1), gradient)
        optimizer.step()
    # After bias correction, each moment is beta / (1 + beta), for betas 0.9 and 0.99.
    second_update = (0.9 / 1.9) / (0.99 / 1.99) ** 0.5
    assert layer.weight.item() == pytest.approx(-1 - second_update, abs=1e-5)
