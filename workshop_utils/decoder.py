"""The logits of each next token, by the fastest method that a model's class allows."""

import copy
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn

from workshop_utils.cache import KVCache, forward_cached
from workshop_utils.model import (
    GPT,
    count_parameters,
    evaluation_mode,
    get_model_device,
    has_forward_hooks,
    validate_length,
)
from workshop_utils.modern import KERNEL_SIZE, LFM2
from workshop_utils.runtime.cpu_graph import CpuGraph
from workshop_utils.runtime.kernels import X86, attend_to_prefix

MIN_RECORDED_TOKENS = 32  # fewer do not repay the time of recording and packing
MAX_PACKED_PARAMETERS = 2**25  # the packed copies take at most 128 MB
STOCK_LAYERS = (
    nn.Dropout,
    nn.Embedding,
    nn.Identity,
    nn.LayerNorm,
    nn.Linear,
    nn.ModuleList,
)


def compute_next_logits(model: Any, ids: Tensor, cache: KVCache) -> Tensor:
    """Return the logits, shape (batch, vocab_size), of the token after ids.

    ids follow the cached positions. A model that takes no cache leaves it empty.
    """
    if type(model) is GPT:
        return forward_cached(model, ids, cache, last_only=True)[:, -1]
    if vars(type(model)).get("accepts_cache"):  # a subclass must say so itself
        return model(ids, cache, last_only=True)[:, -1]
    with evaluation_mode(model):  # of any other class, only `forward` is known
        return model(ids)[:, -1]


class StaticCache(KVCache):
    """A cache's buffers, for one token whose position is a tensor. No shape varies."""

    def __init__(self, cache: KVCache, position: Any) -> None:
        self.context, self.buffers = cache.context, cache.buffers
        self.length, self.end = position, position + 1

    def store(self, name: Hashable, x: Tensor) -> Tensor:
        self.buffers[name][..., self.length : self.end, :] = x
        return self.buffers[name]

    def extend(self, name: Hashable, x: Tensor) -> Tensor:
        """Store x, and return a convolution's window."""
        return self.store(name, x)[..., self.end - KERNEL_SIZE : self.end, :]

    def attend(self, layer: Hashable, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        k, v = self.store((layer, "keys"), k), self.store((layer, "values"), v)
        return attend_to_prefix(q, k, v, self.end)


def is_recordable(model: Any) -> bool:
    """Does model run on the CPU, and only code that a graph is known to repeat?"""
    if type(model) not in (GPT, LFM2) or get_model_device(model).type != "cpu":
        return False
    if has_forward_hooks(model) or torch.is_autocast_enabled("cpu"):
        return False
    return all(
        type(module) in STOCK_LAYERS or module.__module__.startswith("workshop_utils.")
        for module in model.modules()
    ) and not any("forward" in vars(module) for module in model.modules())


class TokenGraph:
    """One token's forward pass. Constructing it computes that token's logits."""

    def __init__(
        self,
        model: Any,
        cache: KVCache,
        token_id: int,
        packed_dtype: torch.dtype | None,
    ) -> None:
        inputs = torch.tensor([token_id, cache.length], device="cpu")
        with CpuGraph(packed_dtype) as self.graph:
            static_cache = StaticCache(cache, inputs[1])
            logits = compute_next_logits(model, inputs[None, :1], static_cache)
        self.inputs, self.logits = inputs.numpy(), logits.numpy()

    def replay(self, token_id: int, position: int) -> None:
        self.inputs[:] = token_id, position
        self.graph.replay()


class Decoder:
    """Computes the logits of up to token_count tokens, while the model is unchanged.

    For one row on a CPU, it records a token's forward pass once, and then replays it.
    """

    def __init__(
        self, model: Any, cache: KVCache, token_count: int, row_count: int = 1
    ) -> None:
        self.model, self.cache, self.device = model, cache, get_model_device(model)
        self.graph: TokenGraph | None = None
        dtype = next(model.parameters()).dtype
        is_packable = X86 and count_parameters(model) <= MAX_PACKED_PARAMETERS
        self.packed_dtype = dtype if is_packable and dtype != torch.float64 else None
        is_worthwhile = row_count == 1 and token_count >= MIN_RECORDED_TOKENS
        is_supported = (is_packable or dtype.itemsize > 2) and is_recordable(model)
        self.uses_graph = is_worthwhile and is_supported
        if self.uses_graph and dtype.itemsize == 2:  # only the packed copies keep it
            self.model = copy.deepcopy(model).float()

    def compute_logits(self, rows: list[list[int]]) -> Tensor:
        """Return the logits (row, vocab_size) after the rows' ids, in inference mode.

        The first `cache.length` ids of each row must be the cached ones.
        """
        cache, length, token_id = self.cache, len(rows[0]), rows[0][-1]
        if not (self.uses_graph and KERNEL_SIZE <= length == cache.length + 1):
            new_ids = [row[cache.length :] for row in rows]
            ids = torch.tensor(new_ids, device=self.device)
            return compute_next_logits(self.model, ids, cache)
        validate_length(length, cache.context)
        if self.graph:
            self.graph.replay(token_id, cache.length)
        else:
            self.graph = TokenGraph(self.model, cache, token_id, self.packed_dtype)
        cache.length = length
        return torch.from_numpy(self.graph.logits.copy())
