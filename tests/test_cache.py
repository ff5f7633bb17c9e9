import random
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from tests.helpers import ALL_ARCHITECTURES, make_random_model
from workshop_utils.cache import KVCache, forward_cached
from workshop_utils.errors import WorkshopError
from workshop_utils.model import GPT


def get_cached_forward(model):
    forward = partial(forward_cached, model) if type(model) is GPT else model
    return torch.inference_mode()(forward)


@ALL_ARCHITECTURES
def test_cache_matches_uncached_forward_for_any_chunk_sizes(architecture):
    rng = random.Random(0)
    for _ in range(30):
        context, heads = rng.choice([1, 2, 5, 16]), rng.choice([1, 2, 4])
        shape = {"layers": rng.choice([1, 2, 3]), "width": heads * rng.choice([4, 8])}
        model = make_random_model(architecture, context=context, heads=heads, **shape)
        ids = torch.randint(65, (rng.choice([1, 3]), context))
        boundaries = sorted(rng.sample(range(1, context), rng.randrange(context)))
        forward, cache = get_cached_forward(model), KVCache(context)
        chunks = [forward(chunk, cache) for chunk in ids.tensor_split(boundaries, 1)]
        assert_close(torch.cat(chunks, dim=1), model(ids), atol=1e-4, rtol=1e-4)


@ALL_ARCHITECTURES
def test_last_only_returns_one_position_and_caches_all(architecture):
    model, ids = make_random_model(architecture), torch.randint(65, (2, 16))
    forward, cache = get_cached_forward(model), KVCache(16)
    logits = [forward(chunk, cache, last_only=True) for chunk in ids.chunk(2, dim=1)]
    assert_close(torch.cat(logits, dim=1), model(ids)[:, [7, 15]], atol=1e-4, rtol=1e-4)


@ALL_ARCHITECTURES
def test_cache_refuses_tokens_past_the_context(architecture):
    forward, cache = get_cached_forward(make_random_model(architecture)), KVCache(16)
    forward(torch.randint(65, (1, 15)), cache)
    with pytest.raises(WorkshopError, match="17 tokens.*context length is 16"):
        forward(torch.randint(65, (1, 2)), cache)
    assert cache.length == 15
