"""Generation with the 10.8M model: our cache, the readable loop, and transformers."""

from functools import partial

import torch

from benchmarks.measurement import Settings, print_header, print_row, time_call
from workshop_utils.generate import generate, stream_tokens
from workshop_utils.model import GPT, GPTConfig
from workshop_utils.sampling import Sampling


def benchmark_generation(settings: Settings) -> None:
    from benchmarks.baseline import (
        build_transformers_gpt2,
    )  # transformers is slow to import

    model, peer = GPT(GPTConfig()), build_transformers_gpt2(GPTConfig()).eval()

    def generate_cached(tokens: int, batch: int) -> None:
        list(stream_tokens(model, [0], tokens, Sampling(), range(batch)))

    def generate_with_peer(tokens: int, batch: int) -> None:
        prompt = torch.zeros(batch, 1, dtype=torch.long)
        options = {"do_sample": True, "temperature": 0.8, "top_k": 40}
        peer.generate(prompt, max_new_tokens=tokens, **options)

    print_header("Work", "Ours, tokens/s", "Other", "Tokens/s", "Gain")
    uncached = 500 / time_call(partial(generate, model, [0], 500, Sampling(), 0))
    for tokens in 500, 255:
        for batch in 1, 16:
            ours = tokens * batch / time_call(partial(generate_cached, tokens, batch))
            name, other = "the uncached loop, one at a time", uncached
            if tokens < model.config.context:
                name = "transformers' cached generate"
                other = (
                    tokens
                    * batch
                    / time_call(partial(generate_with_peer, tokens, batch))
                )
            work = f"{tokens} tokens x {batch}"
            print_row(
                work, f"{ours:,.0f}", name, f"{other:,.0f}", f"{ours / other:.1f}x"
            )
