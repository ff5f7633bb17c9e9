import copy

import pytest
import torch

from tests.helpers import ALL_ARCHITECTURES, make_random_batch, make_random_model
from workshop_utils.config import TrainingConfig
from workshop_utils.runtime import Device
from workshop_utils.step import train_step
from workshop_utils.training.optimizers import build_optimizer, get_parameter_groups


@ALL_ARCHITECTURES
@pytest.mark.parametrize(("muon", "learning_rate"), [(False, 0.01), (True, 0.02)])
def test_optimizer_overfits_one_batch_and_updates_every_weight(
    architecture, muon, learning_rate
):
    model, batch = make_random_model(architecture), make_random_batch()
    config = TrainingConfig(muon=muon, learning_rate=learning_rate)
    optimizer = build_optimizer(model, config, Device("cpu", "fp32"))
    before = copy.deepcopy(model)
    losses = [train_step(model, optimizer, *batch, 1.0) for _ in range(50)]
    assert losses[-1] < 0.3 < 3 < losses[0]
    assert not any(map(torch.equal, model.parameters(), before.parameters()))


@pytest.mark.parametrize("tied", [True, False])
def test_default_parameter_groups_find_the_hidden_matrices_of_gpt(tied):
    model = make_random_model(layers=1, tied=tied)
    names = {parameter: name for name, parameter in model.named_parameters()}
    groups = get_parameter_groups(model)
    assert {names[p]: count for p, count in groups.hidden.items()} == {
        "blocks.0.attention.qkv.weight": 3,
        "blocks.0.attention.output.weight": 1,
        "blocks.0.mlp.expand.weight": 1,
        "blocks.0.mlp.output.weight": 1,
    }
    assert [names[p] for p in groups.head] == ([] if tied else ["head.weight"])
    assert len(groups.other) == len(names) - 4 - len(groups.head)
