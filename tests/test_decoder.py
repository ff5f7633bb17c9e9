"""The decoder's logits must equal the model's plain forward pass, on every path."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.helpers import make_random_model, randomize_weights
from workshop_utils import decoder as decoder_module
from workshop_utils.cache import KVCache
from workshop_utils.decoder import Decoder
from workshop_utils.errors import WorkshopError
from workshop_utils.generate import generate, stream_tokens
from workshop_utils.post_training.lora import add_lora
from workshop_utils.runtime import cpu_graph
from workshop_utils.runtime.kernels import X86
from workshop_utils.sampling import Sampling

LLAMA = {"convolution": False, "qk_norm": False, "norm_gains": True, "tied": True}
STOCK_MODELS = pytest.mark.parametrize(
    "architecture, shape",
    [
        ("classic", {}),
        ("classic", {"heads": 1, "vocab_size": 1}),
        ("lfm2", {"layers": 3}),
        ("lfm2", {"heads": 1, "norm_gains": True}),
        ("lfm2", {"heads": 4, "query_groups": 2, "mlp_width": 48} | LLAMA),
    ],
)


@pytest.fixture
def pack_every_layer(monkeypatch):
    if not X86:
        pytest.skip("packing needs an x86 CPU")
    monkeypatch.setattr(cpu_graph, "MIN_PARALLEL_MULTIPLICATIONS", 0)


def make_decoder(model, token_count=100, row_count=1):
    return Decoder(model, KVCache(model.config.context), token_count, row_count)


@torch.inference_mode()
def assert_decodes_like(decoder, reference, tolerance=1e-4):
    """Decode two texts, the second from a prompt of five tokens."""
    for first_length in 1, 5:
        ids, decoder.cache.length = torch.randint(reference.config.vocab_size, (16,)), 0
        rows = [ids[:length].tolist() for length in range(first_length, 17)]
        logits = torch.cat([decoder.compute_logits([row]) for row in rows])
        expected = reference(ids[None])[0, first_length - 1 :]
        assert_close(logits, expected, atol=tolerance, rtol=0)


@STOCK_MODELS
@pytest.mark.parametrize("dtype, tolerance", [("float", 1e-4), ("double", 1e-12)])
def test_graph_equals_the_forward_pass(architecture, shape, dtype, tolerance):
    model = getattr(make_random_model(architecture, **shape), dtype)()
    assert_decodes_like(decoder := make_decoder(model), model, tolerance)
    assert decoder.graph


@STOCK_MODELS
@pytest.mark.parametrize(
    "dtype, tolerance",
    [(torch.float32, 1e-4), (torch.float16, 0.02), (torch.bfloat16, 0.15)],
)
def test_packed_graph_equals_the_forward_pass(
    architecture, shape, dtype, tolerance, pack_every_layer
):
    model = make_random_model(architecture, **shape).to(dtype)
    decoder = make_decoder(model)
    assert_decodes_like(decoder, copy.deepcopy(model).float(), tolerance)
    assert decoder.graph.graph.packed_dtype == dtype == model.head.weight.dtype


@pytest.mark.parametrize("architecture", ["classic", "lfm2"])
def test_graph_includes_lora_adapters(architecture):
    model = make_random_model(architecture)
    add_lora(model, rank=2)
    assert_decodes_like(decoder := make_decoder(randomize_weights(model)), model)
    assert decoder.graph


@pytest.mark.parametrize("architecture", ["classic", "lfm2"])
def test_each_stream_uses_the_current_weights(architecture, pack_every_layer):
    model = make_random_model(architecture, context=64)
    for _ in range(2):
        steps = stream_tokens(model, [1, 2], 60, Sampling(), [5])
        expected = generate(model, [1, 2], 60, Sampling(), 5)[2:]
        assert [new_id for (new_id,) in steps] == expected
        randomize_weights(model)


@pytest.mark.parametrize("architecture", ["classic", "lfm2"])
@pytest.mark.parametrize("context", [1, 3, 4, 16])
def test_graph_continues_after_the_cache_is_refilled(architecture, context):
    model = make_random_model(architecture, context=context)
    alone, batched = (
        [ids[0] for ids in stream_tokens(model, [1, 2], 60, Sampling(), seeds)]
        for seeds in ([5], [5, 6])
    )
    assert alone == batched


class InPlaceLayer(nn.Module):
    def forward(self, x):
        return x.relu_()


def flip_sign(module, inputs, output):
    return output.neg_()


@pytest.mark.parametrize(
    "change",
    [
        lambda block: setattr(block, "mlp", InPlaceLayer()),
        lambda block: setattr(block, "mlp", nn.ReLU(inplace=True)),
        lambda block: setattr(block.mlp, "forward", torch.relu_),
        lambda block: block.mlp.register_forward_hook(flip_sign),
    ],
)
def test_model_with_other_code_is_not_recorded(change):
    model = make_random_model("lfm2")
    change(model.blocks[0])
    assert_decodes_like(decoder := make_decoder(model), model)
    assert not decoder.graph


def test_autocast_is_not_recorded():
    with torch.autocast("cpu"):
        steps = stream_tokens(make_random_model(), [1], 40, Sampling(), [0])
        assert len(list(steps)) == 40


def test_short_requests_and_batches_are_not_recorded():
    model = make_random_model()
    assert make_decoder(model).uses_graph
    assert not make_decoder(model, token_count=10).uses_graph
    assert not make_decoder(model, row_count=2).uses_graph


def test_large_model_is_not_copied(monkeypatch):
    monkeypatch.setattr(decoder_module, "MAX_PACKED_PARAMETERS", 1000)
    model = make_random_model()
    assert make_decoder(model).packed_dtype is None
    assert make_decoder(model.half()).model is model


@torch.inference_mode()
def test_input_past_the_context_length_is_refused():
    model = make_random_model()
    assert_decodes_like(decoder := make_decoder(model), model)
    with pytest.raises(WorkshopError, match="context length is 16"):
        decoder.compute_logits([[0] * 17])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("temperature", [0, 1])
def test_nan_in_a_replay_is_an_error(value, temperature):
    model = make_random_model()
    model.position_embedding.weight.data[8] = value
    with pytest.raises(WorkshopError, match="logits are NaN"):
        list(stream_tokens(model, [1], 40, Sampling(temperature=temperature), [0]))
