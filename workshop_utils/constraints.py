"""Constrained decoding for a byte-level BPE: a healed prompt, and valid UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import cache

import torch
from torch import Tensor

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# By the number of bytes that a character lacks: a start that any continuation fits.
GENERIC_PREFIXES = {1: b"\xe1\x80", 2: b"\xf1\x80"}


def get_incomplete_suffix(data: bytes) -> bytes | None:
    """Return data's unfinished last character, or None if data cannot start a text."""
    try:
        text, consumed = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return None
    suffix = data[consumed:]
    is_surrogate = b"\xed\xa0" <= suffix < b"\xee"  # the decoder reports these late
    if is_surrogate or CONTROL_CHARACTER.search(text):
        return None
    if len(suffix) < 2:
        return suffix
    return GENERIC_PREFIXES[(4 if suffix[0] >= 0xF0 else 3) - len(suffix)]


class TextConstraint:
    """Masks the tokens that each sample of a batch may not generate next.

    A prompt may end inside what the model knows as one token, such as "Shall I comp".
    So its last token is removed, and the first generated one must start with its bytes.
    That is token healing. After it, each token must keep the text valid UTF-8.
    """

    def __init__(
        self, vocabulary: list[bytes], prompt: list[int], heal: bool, sample_count: int
    ) -> None:
        self.vocabulary, self.get_mask = vocabulary, cache(self.build_mask)
        self.prompt, self.removed, pending = prompt, b"", b""
        head = b"".join(vocabulary[i] for i in prompt[:-1])
        unfinished = head[codecs.utf_8_decode(head, "strict", False)[1] :]
        last_token = vocabulary[prompt[-1]]
        if heal and get_incomplete_suffix(unfinished + last_token) is not None:
            self.prompt = prompt[:-1] or [vocabulary.index(b"\n")]
            self.removed, pending = last_token, unfinished
        self.states = [(pending, self.removed)] * sample_count

    def build_mask(self, pending: bytes, removed: bytes) -> Tensor:
        """Return True for each token that cannot follow the pending bytes."""
        return torch.tensor(
            [
                not token.startswith(removed)
                or get_incomplete_suffix(pending + token) is None
                for token in self.vocabulary
            ]
        )

    def mask_logits(self, logits: Tensor) -> Tensor:
        masks = torch.stack([self.get_mask(*state) for state in self.states])
        return logits.cpu().masked_fill(masks, -torch.inf)

    def advance(self, new_ids: list[int]) -> None:
        self.states = [
            (get_incomplete_suffix(pending + self.vocabulary[i]) or b"", b"")
            for (pending, _), i in zip(self.states, new_ids, strict=True)
        ]

    def decode(self, ids: Iterable[int]) -> Iterator[str]:
        """Yield the text after the prompt. An unfinished last character is dropped."""
        decoder, skipped = codecs.getincrementaldecoder("utf-8")(), len(self.removed)
        for i in ids:
            yield decoder.decode(self.vocabulary[i][skipped:])
            skipped = 0
