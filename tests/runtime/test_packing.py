import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from workshop_utils.runtime.packing import bind_packed_linear, pack_weight


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("shape", [(), (1, 1)])
@pytest.mark.parametrize("outputs", [1, 64, 65, 192])
@pytest.mark.parametrize(
    "dtype, tolerance",
    [(torch.float32, 1e-5), (torch.float16, 5e-3), (torch.bfloat16, 4e-2)],
)
def test_packed_linear_matches_linear(dtype, tolerance, outputs, shape, has_bias):
    weight = torch.randn(outputs, 50) / 7
    bias = torch.randn(outputs) if has_bias else None
    x, out = torch.empty(*shape, 50), torch.empty(*shape, outputs)
    multiply = bind_packed_linear(x, pack_weight(weight, bias, dtype), out)
    for _ in range(2):
        expected = F.linear(x.normal_(), weight, bias)
        multiply()
        assert_close(out, expected, atol=tolerance, rtol=tolerance)
