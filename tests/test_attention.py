import pytest
import torch
from torch import nn
from torch.testing import assert_close

from workshop_utils.attention import (
    MultiHeadAttention,
    compute_attention,
    compute_attention_scores,
    compute_causal_attention,
)


@pytest.mark.parametrize("heads", [1, 4])
def test_multi_head_attention_matches_pytorch(heads):
    attention = MultiHeadAttention(32, heads)
    reference = nn.MultiheadAttention(32, heads, batch_first=True)
    reference.in_proj_weight = attention.qkv.weight
    reference.in_proj_bias = attention.qkv.bias
    reference.out_proj.load_state_dict(attention.output.state_dict())
    x, future = torch.randn(3, 9, 32), torch.ones(9, 9, dtype=torch.bool).triu(1)
    assert_close(attention(x), reference(x, x, x, attn_mask=future)[0])


def test_scores_are_scaled_by_head_width():
    ones = torch.ones(1, 6, 1, 64)  # six heads of 64: a model width of 384
    assert compute_attention_scores(ones, ones).flatten().tolist() == [8.0] * 6


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.04)]
)
def test_fused_attention_matches_causal_attention(dtype, tolerance):
    q, k, v = torch.randn(3, 2, 4, 9, 16).to(dtype)
    expected = compute_causal_attention(q.float(), k.float(), v.float())
    actual = compute_attention(q, k, v).float()
    assert_close(actual, expected, atol=tolerance, rtol=0)
