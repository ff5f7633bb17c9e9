"""The take-home project's main programs. `export_take_home` copies them from here.

In the project, each name imported from workshop_utils is the participant's own code.
"""

import argparse
import json
import math
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from workshop_utils.data import get_batch, split_text
from workshop_utils.generate import generate
from workshop_utils.model import (
    GPT,
    GPTConfig,
    compute_next_token_loss,
    count_parameters,
    evaluation_mode,
)
from workshop_utils.sampling import Sampling
from workshop_utils.step import compute_learning_rate, make_adamw, train_step
from workshop_utils.tokenizer import CharTokenizer

PROJECT_DIRECTORY = Path(__file__).parent
MODEL_SHAPE: dict[str, Any] = {}  # `export_take_home` fills these two in
HYPERPARAMETERS: dict[str, Any] = {}


def build_model(config: GPTConfig) -> torch.nn.Module:
    return GPT(config)


def select_device() -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator or torch.device("cpu")


def save_model(model: Any, vocabulary: list[str], path: Path) -> None:
    """Write the weights as safetensors, with the config and vocabulary as metadata."""
    weights = {
        name: weight.cpu().clone(memory_format=torch.contiguous_format)
        for name, weight in model.state_dict().items()
    }
    config = json.dumps(asdict(model.config))
    save_file(weights, path, {"config": config, "vocabulary": json.dumps(vocabulary)})


def load_model(path: Path) -> tuple[Any, list[str]]:
    """Return the model and the vocabulary that `save_model` wrote to path."""
    with safe_open(path, framework="pt") as file:
        metadata, names = file.metadata() or {}, file.keys()
        weights = {name: file.get_tensor(name) for name in names}
    if "vocabulary" not in metadata:
        raise ValueError(f"{path} was not written by this project's train.py.")
    model = build_model(GPTConfig(**json.loads(metadata["config"])))
    model.load_state_dict(weights)
    return model, json.loads(metadata["vocabulary"])


def read_text(path: Path) -> str:
    """Return the UTF-8 text in path, or exit with the cause and the remedy."""
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}. Pass a text file as --text."
    except UnicodeDecodeError as error:
        message = f"{path} is not UTF-8 (at byte {error.start}). Save it as UTF-8."
    raise SystemExit(message)


def run_training() -> None:
    """Train a new model on a text, and save its best weights in a new file."""
    parser = argparse.ArgumentParser(description=run_training.__doc__)
    parser.add_argument("--text", type=Path, default=PROJECT_DIRECTORY / "input.txt")
    parser.add_argument("--steps", type=int, default=HYPERPARAMETERS["steps"])
    options = parser.parse_args()
    if options.steps < 1:
        parser.error(f"--steps must be at least 1; got {options.steps}.")

    text, device = read_text(options.text), select_device()
    batch, context = HYPERPARAMETERS["batch"], MODEL_SHAPE["context"]
    tokenizer = CharTokenizer(sorted(set(text)))
    training_ids, validation_ids = (
        torch.tensor(tokenizer.encode(part), device=device) for part in split_text(text)
    )
    if len(validation_ids) <= context:
        raise SystemExit(
            f"{options.text} has {len(text)} characters, and a context of {context} "
            f"needs {10 * context + 1}. Add text, or lower the context in MODEL_SHAPE."
        )
    model = build_model(GPTConfig(len(tokenizer.vocabulary), **MODEL_SHAPE)).to(device)
    peak = HYPERPARAMETERS["learning_rate"]
    optimizer = make_adamw(model, peak, HYPERPARAMETERS["weight_decay"])
    print(f"Training {count_parameters(model):,} parameters on {device}")

    validation_batches = [get_batch(validation_ids, batch, context) for _ in range(5)]
    path = PROJECT_DIRECTORY / time.strftime("weights-%Y%m%d-%H%M%S.safetensors")
    best_loss = math.inf
    for step in range(1, options.steps + 1):
        learning_rate = compute_learning_rate(
            step / options.steps, peak, peak / 10, 0.05
        )
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        inputs, targets = get_batch(training_ids, batch, context)
        loss = train_step(
            model, optimizer, inputs, targets, 1.0, compute_next_token_loss
        )
        if step % 100 == 0 or step == options.steps:
            with evaluation_mode(model):
                losses = [
                    compute_next_token_loss(model(x), y) for x, y in validation_batches
                ]
            validation_loss = torch.stack(losses).mean().item()
            print(f"step {step}: training {loss:.2f}, validation {validation_loss:.2f}")
            if validation_loss < best_loss:
                best_loss = validation_loss
                save_model(model, tokenizer.vocabulary, path)
    if not path.exists():
        raise SystemExit(
            "The loss is not finite. Lower learning_rate in HYPERPARAMETERS."
        )
    print(f"To generate text: python generate.py --weights {path.name}")


def run_generation() -> None:
    """Continue a prompt with a trained model."""
    parser = argparse.ArgumentParser(description=run_generation.__doc__)
    parser.add_argument(
        "--weights", default="weights.safetensors", help="in the project"
    )
    parser.add_argument("--prompt", default="")
    parser.add_argument("--tokens", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    defaults = asdict(Sampling())
    for name, value in defaults.items():
        option = "--" + name.replace("_", "-")
        parser.add_argument(option, type=type(value), default=value)
    options = parser.parse_args()
    if min(options.tokens, options.temperature, options.top_k) < 0:
        parser.error("--tokens, --temperature and --top-k must be 0 or more.")
    if not (0 < options.top_p <= 1 and 0 <= options.min_p <= 1):
        parser.error("--top-p must be in (0, 1], and --min-p in [0, 1].")

    try:
        model, vocabulary = load_model(PROJECT_DIRECTORY / options.weights)
        tokenizer = CharTokenizer(vocabulary)
        start = "\n" if "\n" in vocabulary else vocabulary[0]
        prompt = tokenizer.encode(options.prompt or start)
        sampling = Sampling(**{name: getattr(options, name) for name in defaults})
    except (OSError, SafetensorError) as error:
        raise SystemExit(f"Cannot load --weights {options.weights}: {error}") from None
    except ValueError as error:
        raise SystemExit(str(error)) from None
    model.to(select_device())
    print(
        tokenizer.decode(
            generate(model, prompt, options.tokens, sampling, options.seed)
        )
    )
