"""Pretrained models from the Hugging Face Hub: GPT-2 is `GPT`, SmolLM2 `LFM2`."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from workshop_utils import checkpoint
from workshop_utils.bpe import BPETokenizer
from workshop_utils.chat import ChatTemplate, ChatTokenizer
from workshop_utils.checkpoint import Checkpoint, CheckpointMetadata, load_weights
from workshop_utils.errors import WorkshopError
from workshop_utils.export.gpt2_layout import convert_from_gpt2, get_byte_alphabet
from workshop_utils.export.lfm2_layout import convert_from_llama
from workshop_utils.model import GPT, GPTConfig, LanguageModel, ModelFactory
from workshop_utils.modern import LFM2, LFM2Config
from workshop_utils.runtime.hub import download_file, find_cached_file

REPOSITORY = "openai-community/gpt2"
VOCABULARY_FILE, WEIGHTS_FILE = "vocab.json", "model.safetensors"
VOCABULARY_SHA256 = "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783"
GPT2_CONFIG = GPTConfig(vocab_size=50257, context=1024, layers=12, heads=12, width=768)
SMOLLM2_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_CONFIG = LFM2Config(
    vocab_size=49152,
    context=8192,
    layers=30,
    heads=9,
    width=576,
    tied=True,
    mlp_width=1536,
    query_groups=3,
    convolution=False,
    qk_norm=False,
    norm_gains=True,
    rope_base=100_000.0,
)
SMOLLM2_VOCABULARY_SHA256 = (
    "82b84012e3add4d01d12ba14442026e49b8cbbaead1f79ecf3d919784f82dc79"
)
SMOLLM2_SPECIAL_TOKEN_COUNT = 17  # the first ids
SMOLLM2_TEMPLATE = ChatTemplate(
    system_prompt="You are a helpful AI assistant named SmolLM, trained by Hugging Face"
)
# Only these names ever start a download. As on the Hub, their case does not matter.
MODEL_IDS = {
    "gpt2": REPOSITORY,
    REPOSITORY: REPOSITORY,
    SMOLLM2_REPOSITORY.lower(): SMOLLM2_REPOSITORY,
}


def is_gpt2_cached(
    filenames: tuple[str, ...] = (VOCABULARY_FILE, WEIGHTS_FILE),
) -> bool:
    """Return whether `load_gpt2` works offline, without using the network."""
    return all(find_cached_file(REPOSITORY, filename) for filename in filenames)


def discard_corrupt_file(path: Path) -> WorkshopError:
    """Remove a file from the cache, and return the error to raise."""
    path.resolve().unlink()
    return WorkshopError(
        f"The downloaded copy of {path.name} was corrupt, so it was removed. "
        "Try again, to download it anew."
    )


def load_vocabulary(repository: str, sha256: str, timeout: float) -> list[bytes]:
    """Return the tokens of a byte-level BPE, in the order of their ids."""
    path = download_file(repository, VOCABULARY_FILE, timeout)
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != sha256:
        raise discard_corrupt_file(path)
    ids = json.loads(content)
    byte_values = {character: b for b, character in get_byte_alphabet().items()}
    return [bytes(byte_values[c] for c in token) for token in sorted(ids, key=ids.get)]


def load_gpt2_tokenizer(timeout: float = 30) -> BPETokenizer:
    """Return GPT-2's tokenizer. Its vocabulary is a download of 1 MB."""
    tokens = load_vocabulary(REPOSITORY, VOCABULARY_SHA256, timeout)
    special_tokens = {"<|endoftext|>": len(tokens) - 1}
    # Unconstrained, so that GPT-2 generates the tokens that it does in transformers.
    return BPETokenizer(tokens, "gpt2", special_tokens, constrained=False)


def load_gpt2(
    build: ModelFactory = GPT, timeout: float = 30
) -> tuple[LanguageModel, BPETokenizer]:
    """Load OpenAI's weights (550 MB) into the package's GPT class, or your own.

    Raise WorkshopError if the Hub does not respond within timeout seconds.
    """
    tokenizer = load_gpt2_tokenizer(timeout)
    model = load_pretrained(REPOSITORY, GPT2_CONFIG, convert_from_gpt2, build, timeout)
    return model, tokenizer


def load_smollm2_tokenizer(timeout: float = 30) -> ChatTokenizer:
    """Return SmolLM2's tokenizer and chat template. It is a download of 1 MB."""
    tokens = load_vocabulary(SMOLLM2_REPOSITORY, SMOLLM2_VOCABULARY_SHA256, timeout)
    special_tokens = {tokens[i].decode(): i for i in range(SMOLLM2_SPECIAL_TOKEN_COUNT)}
    return ChatTokenizer(tokens, "smollm2", special_tokens, False, SMOLLM2_TEMPLATE)


def load_smollm2(
    build: ModelFactory = LFM2, timeout: float = 30
) -> tuple[LanguageModel, ChatTokenizer]:
    """Load SmolLM2-135M-Instruct (270 MB) into LFM2, or a class of your own."""
    tokenizer = load_smollm2_tokenizer(timeout)
    source = SMOLLM2_REPOSITORY, SMOLLM2_CONFIG, convert_from_llama
    return load_pretrained(*source, build, timeout), tokenizer


def load_pretrained(
    repository: str,
    config: GPTConfig,
    convert_weights: Callable[[dict[str, Tensor], Any], dict[str, Tensor]],
    build: ModelFactory,
    timeout: float,
) -> LanguageModel:
    path = download_file(repository, WEIGHTS_FILE, timeout, is_large=True)
    try:
        weights = convert_weights(safetensors.torch.load_file(path), config)
    except (KeyError, safetensors.SafetensorError) as error:
        raise discard_corrupt_file(path) from error
    model = checkpoint.build_unloaded_model(build, config)
    try:
        load_weights(model, weights)
    except ValueError:
        raise WorkshopError(
            f"The weights of {repository} do not fit {type(model).__name__}. They need "
            "the parameter names and shapes of the package's class."
        ) from None
    return model.eval()


def find_repository(name: str | Path) -> str | None:
    """Return the repository that name is the model ID of, unless it is a path."""
    if isinstance(name, Path) or Path(name).exists():
        return None
    return MODEL_IDS.get(name.lower())


def needs_download(name: str | Path) -> bool:
    """Return whether `load_checkpoint` would fetch weights. It uses no network."""
    repository = find_repository(name)
    return bool(repository and not find_cached_file(repository, WEIGHTS_FILE))


def load_checkpoint(name: str | Path, build: ModelFactory | None = None) -> Checkpoint:
    """Load a bundled model, else a path, else one of MODEL_IDS from the Hub."""
    repository = find_repository(name)
    if repository is None:
        if name in checkpoint.BUNDLED_MODELS or Path(name).expanduser().exists():
            return checkpoint.load(name, build, strict=False)
        raise WorkshopError(
            f"There is no checkpoint at {name}. Give a run directory, a .safetensors "
            f"file, `shipped`, `poet`, {REPOSITORY} or {SMOLLM2_REPOSITORY}."
        )
    if repository == REPOSITORY:
        architecture, loaded = "classic", load_gpt2(build or GPT)
    else:
        architecture, loaded = "lfm2", load_smollm2(build or LFM2)
    return Checkpoint(*loaded, CheckpointMetadata(architecture), Path(repository))


def is_pretrained(saved: Checkpoint) -> bool:
    """Return whether saved has the shape of a Hub model, as its fine-tunes do too."""
    return replace(saved.model.config, dropout=0.0) in (GPT2_CONFIG, SMOLLM2_CONFIG)
