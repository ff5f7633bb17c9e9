import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from workshop_utils.block import Block, apply_layer_norm
from workshop_utils.model import count_parameters


def test_layer_norm_matches_pytorch():
    x, gain, bias = torch.randn(3, 5, 8), torch.randn(8), torch.randn(8)
    assert_close(apply_layer_norm(x, gain, bias), F.layer_norm(x, (8,), gain, bias))


@pytest.mark.parametrize("heads", [2, 6])
def test_block_parameter_count_is_independent_of_heads(heads):
    assert count_parameters(Block(384, heads)) == 12 * 384**2 + 13 * 384


def test_block_applies_dropout_to_both_updates_and_not_to_the_residual_stream():
    x = torch.randn(2, 5, 8)
    assert torch.equal(Block(8, 2, dropout=1.0)(x), x)
