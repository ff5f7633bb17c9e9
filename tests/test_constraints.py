"""Token healing and valid UTF-8, through the public generation functions."""

import unicodedata

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from workshop_utils.bpe import BYTES, BPETokenizer
from workshop_utils.constraints import get_incomplete_suffix
from workshop_utils.generate import write, write_many
from workshop_utils.model import GPTConfig
from workshop_utils.sampling import Sampling

MERGES = [b"ca", b" ca", b" cat", b"\xb0\xd0", b"\xe2\x80", b"\x9f\x98"]


class BigramModel(nn.Module):
    """Uniform logits, except that " cat" is by far the most probable after "a"."""

    def __init__(self):
        super().__init__()
        vocabulary = BYTES + MERGES
        self.config = GPTConfig(len(vocabulary), context=8)
        self.table = nn.Parameter(torch.zeros(len(vocabulary), len(vocabulary)))
        self.table.data[ord("a"), vocabulary.index(b" cat")] = 20

    def forward(self, ids):
        return self.table[ids]


@pytest.mark.parametrize("prompt", ["a ", "a ca", "a cat"])
def test_prompt_that_ends_inside_a_token_continues_with_that_token(prompt):
    tokenizer = BPETokenizer(BYTES + MERGES)
    assert write(BigramModel(), tokenizer, prompt, 1, Sampling(0)) == "a cat"


def test_unconstrained_tokenizer_does_not_heal():
    tokenizer = BPETokenizer(BYTES + MERGES, constrained=False)
    assert write(BigramModel(), tokenizer, "a ca", 1, Sampling(0)) == "a ca\0"


@pytest.mark.parametrize("prompt", ["", "x", "мама", "好", "🙂", "\x1b", "a\u2019"])
def test_uniform_model_generates_valid_text_after_any_prompt(prompt):
    request = BigramModel(), BPETokenizer(BYTES + MERGES), prompt, 60, Sampling(1, 0)
    texts = write_many(*request, seeds=range(8))
    assert texts[3] == write(*request, seed=3)
    for text in texts:
        assert text.startswith(prompt) and len(text) > len(prompt) + 15
        controls = {c for c in text[len(prompt) :] if unicodedata.category(c) == "Cc"}
        assert "\ufffd" not in text and controls <= set("\n\t")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=5))
def test_every_valid_text_is_accepted_byte_by_byte(text):
    pending = b""
    for value in text.encode():
        pending = get_incomplete_suffix(pending + bytes([value]))
        assert pending is not None
    assert pending == b""


@pytest.mark.parametrize(
    "data", [b"\x80", b"\xed\xa0", b"\xe0\x80", b"\xf4\x90", b"\xc0"]
)
def test_invalid_prefix_is_rejected(data):
    assert get_incomplete_suffix(data) is None
