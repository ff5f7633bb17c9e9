import math
from types import SimpleNamespace

import pytest
import torch

from tests.helpers import ALL_ARCHITECTURES, make_random_model
from workshop_utils.bpe import BYTES, BPETokenizer
from workshop_utils.errors import WorkshopError
from workshop_utils.generate import (
    generate,
    stream_tokens,
    write,
    write_many,
    write_stream,
)
from workshop_utils.model import GPT
from workshop_utils.sampling import Sampling, sample_token
from workshop_utils.tokenizer import CharTokenizer

UNFILTERED, GREEDY = Sampling(1, 0), Sampling(0)
LETTERS = CharTokenizer(list("\n abcdeé"))


def favor_letter_a(logits):
    return logits + 100 * (torch.arange(8) == 2)


@ALL_ARCHITECTURES
@pytest.mark.parametrize("sampling", [UNFILTERED, GREEDY, Sampling(0.8, 20, 0.9, 0.02)])
def test_stream_tokens_matches_the_readable_loop(architecture, sampling):
    model, seeds = make_random_model(architecture, context=32, dropout=0.5), [0, 1, 2]
    steps = torch.tensor(list(stream_tokens(model, [5, 6], 31, sampling, seeds)))
    for seed, ids in zip(seeds, steps.T.tolist(), strict=True):
        assert [5, 6, *ids] == generate(model, [5, 6], 31, sampling, seed)
    assert model.training


@ALL_ARCHITECTURES
@pytest.mark.parametrize("context", [1, 8])
def test_full_cache_is_refilled_from_its_newest_half(architecture, context):
    model, ids, start = make_random_model(architecture, context=context), [1], 0
    generator = torch.Generator().manual_seed(3)
    for (new_id,) in stream_tokens(model, [1], 40, UNFILTERED, [3]):
        if len(ids) - start > context:
            start = len(ids) - max(context // 2, 1)
        logits = model(torch.tensor([ids[start:]]))[0, -1]
        assert new_id == sample_token(logits.double().softmax(-1), generator)
        ids.append(new_id)


def test_custom_model_generates_through_its_own_forward():
    class OnlyA(GPT):
        def forward(self, ids):
            return favor_letter_a(super().forward(ids))

    model = OnlyA(make_random_model(vocab_size=8).config)
    assert write(model, LETTERS, "b", 40) == "b" + "a" * 40


def test_custom_tokenizer_needs_only_vocabulary_encode_and_decode():
    names = "vocabulary", "encode", "decode"
    minimal = SimpleNamespace(**{name: getattr(LETTERS, name) for name in names})
    model = make_random_model(vocab_size=8)
    expected = write(model, LETTERS, "b", 9)
    assert [write(model, minimal, "b", 9)] == write_many(model, minimal, "b", 9)
    assert write(model, minimal, "b", 9) == expected


@ALL_ARCHITECTURES
def test_transform_logits_applies_before_sampling(architecture):
    request = make_random_model(architecture, vocab_size=8), LETTERS, "b", 20
    assert write(*request, transform_logits=favor_letter_a) == "b" + "a" * 20
    assert write_many(*request, transform_logits=favor_letter_a) == ["b" + "a" * 20]


def test_sample_depends_only_on_its_seed():
    request = make_random_model(vocab_size=8), LETTERS, "a", 30, UNFILTERED
    rng_state = torch.get_rng_state()
    texts = write_many(*request, range(70))  # more than one batch
    assert len(set(texts)) == 70 and torch.equal(rng_state, torch.get_rng_state())
    for seed in 0, 69:
        assert "".join(write_stream(*request, seed)) == texts[seed]


@ALL_ARCHITECTURES
@pytest.mark.parametrize("prompt", ["", "a" * 16, "abc " * 50], ids=len)
@pytest.mark.parametrize("tokens", [0, 20])
def test_prompt_of_any_length_is_kept_and_continued(architecture, prompt, tokens):
    text = write(make_random_model(architecture, vocab_size=8), LETTERS, prompt, tokens)
    assert text.startswith(prompt) and len(text) == len(prompt) + tokens


def test_prompt_is_normalized_like_a_corpus():
    model = make_random_model(vocab_size=8)
    assert write(model, LETTERS, "e\u0301\r\n", 9) == write(model, LETTERS, "é\n", 9)


def test_streamed_bpe_text_equals_text_decoded_at_once():
    model = make_random_model(vocab_size=256)
    request = model, BPETokenizer(BYTES), "Ж", 300, UNFILTERED
    (text,) = write_many(*request)
    assert any(ord(c) > 127 and c != "\ufffd" for c in text[1:])
    assert "".join(write_stream(*request)) == text


def test_nan_logits_raise_a_workshop_error():
    model = make_random_model(vocab_size=8)
    model.final_norm.bias.data.fill_(math.nan)
    with pytest.raises(WorkshopError, match="logits are NaN"):
        write(model, LETTERS)


@ALL_ARCHITECTURES
def test_long_prompt_is_cropped_to_its_last_tokens(architecture):
    model, prompt = make_random_model(architecture), torch.randint(65, (40,)).tolist()
    probabilities = model(torch.tensor([prompt[-16:]]))[0, -1].double().softmax(-1)
    generators = (torch.Generator().manual_seed(seed) for seed in range(10))
    expected = [sample_token(probabilities, generator) for generator in generators]
    assert list(stream_tokens(model, prompt, 1, UNFILTERED, range(10))) == [expected]
    assert [
        generate(model, prompt, 1, UNFILTERED, s)[-1] for s in range(10)
    ] == expected


def test_custom_model_generates_without_dropout():
    class SameGPT(GPT):
        pass

    model = make_random_model(vocab_size=8, dropout=0.5)
    custom = SameGPT(model.config)
    custom.load_state_dict(model.state_dict())
    assert write(custom, LETTERS, "b", 40) == write(model, LETTERS, "b", 40)
    assert custom.training
