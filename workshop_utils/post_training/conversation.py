"""Stream a chat model's answers, and keep a conversation within its context length."""

from collections.abc import Generator, Iterator, Sequence
from itertools import takewhile

import torch

from workshop_utils.cache import KVCache
from workshop_utils.chat import ChatTokenizer, Message
from workshop_utils.config import MAX_SEED, Sampling
from workshop_utils.decoder import Decoder
from workshop_utils.errors import WorkshopError
from workshop_utils.generate import DEFAULT_SAMPLING, sample_rows, validate_request
from workshop_utils.model import LanguageModel
from workshop_utils.tokenizer import decode_stream

DEFAULT_ANSWER_TOKENS = 300


class Conversation:
    """The messages so far, with a KV cache, so that a turn computes only new tokens."""

    def __init__(
        self,
        model: LanguageModel,
        tokenizer: ChatTokenizer,
        messages: Sequence[Message] = (),
        tokens: int = DEFAULT_ANSWER_TOKENS,
        sampling: Sampling = DEFAULT_SAMPLING,
        seed: int = 0,
    ) -> None:
        validate_request(tokens, [seed])
        self.model, self.tokenizer, self.messages = model, tokenizer, list(messages)
        self.max_tokens, self.sampling, self.seed = tokens, sampling, seed
        self.cache, self.cached_ids = KVCache(model.config.context), list[int]()
        self.dropped_count = 0  # messages that no longer fit in the context
        self.is_truncated = False  # did the last answer end without a stop token?

    def stream_answer(self, question: str) -> Generator[str]:
        """Yield the answer's text. If it is closed early, the part so far is kept."""
        prompt = self.add_question(question)
        answer = Message(role="assistant", content="")
        self.messages.append(answer)
        for text in decode_stream(self.tokenizer, self.stream_ids(prompt)):
            answer["content"] += text
            yield text

    def add_question(self, question: str) -> list[int]:
        """Drop the oldest turns until an answer has room, and return the prompt."""
        context = self.model.config.context
        limit = context - max(min(self.max_tokens, context // 2), 1)
        system = [m for m in self.messages[:1] if m["role"] == "system"]
        turns = [*self.messages[len(system) :], Message(role="user", content=question)]
        starts = [i for i, m in enumerate(turns) if i == 0 or m["role"] == "user"]
        for start in starts:
            prompt = self.tokenizer.encode_chat(system + turns[start:])
            if len(prompt) <= limit:
                break
        if len(prompt) >= context:
            raise WorkshopError(
                f"That message takes {len(prompt):,} tokens with the chat template, "
                f"and the model's context length is {context:,}. Shorten it."
            )
        self.messages = system + turns[start:]
        self.dropped_count += start
        return prompt

    def stream_ids(self, prompt: list[int]) -> Iterator[int]:
        """Yield ids until a special token, max_tokens, or the end of the context."""
        generator = torch.Generator().manual_seed(self.seed)
        self.seed = (self.seed + 1) % (MAX_SEED + 1)
        stop_ids = set(self.tokenizer.special_tokens.values())
        pairs = zip(self.cached_ids[: self.cache.length], prompt[:-1], strict=False)
        self.cache.length = len(list(takewhile(lambda p: p[0] == p[1], pairs)))
        self.cached_ids = ids = list(prompt)
        self.is_truncated = True
        decoder = Decoder(self.model, self.cache, self.max_tokens)
        for _ in range(min(self.max_tokens, self.model.config.context - len(ids))):
            with torch.inference_mode():
                logits = decoder.compute_logits([ids])
                ids += sample_rows(logits, self.sampling, [generator])
            if ids[-1] in stop_ids:
                self.is_truncated = False
                return
            yield ids[-1]


def stream_answer(
    model: LanguageModel,
    tokenizer: ChatTokenizer,
    question: str,
    tokens: int = DEFAULT_ANSWER_TOKENS,
    sampling: Sampling = DEFAULT_SAMPLING,
    seed: int = 0,
) -> Iterator[str]:
    """Yield the answer to one question, of at most `tokens` tokens, as it is made."""
    conversation = Conversation(model, tokenizer, (), tokens, sampling, seed)
    return conversation.stream_answer(question)
