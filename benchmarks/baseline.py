"""nanoGPT's published recipes, rebuilt on transformers' GPT-2 with eager steps."""

import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel

from workshop_utils.config import TrainingConfig
from workshop_utils.model import GPTConfig
from workshop_utils.runtime import Device, Timer
from workshop_utils.training import CorpusTrainer, Dataset, compute_validation_loss

CPU_CONFIG = TrainingConfig(
    layers=4, heads=4, width=128, context=64, batch=12, steps=2000
)
GPU_CONFIG = TrainingConfig(dropout=0.2)


def build_transformers_gpt2(c: GPTConfig) -> GPT2LMHeadModel:
    shape = {"n_layer": c.layers, "n_head": c.heads, "n_embd": c.width}
    dropouts = {f"{layer}_pdrop": c.dropout for layer in ("attn", "resid", "embd")}
    others = {
        "vocab_size": c.vocab_size,
        "n_positions": c.context,
        "activation_function": "gelu",  # one kernel, as in nanoGPT
        "bos_token_id": None,
        "eos_token_id": None,
    }
    return GPT2LMHeadModel(GPT2Config.from_dict(shape | dropouts | others))


class BaselineModel(nn.Module):
    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config, self.gpt2 = config, build_transformers_gpt2(config)

    def forward(self, ids: Tensor) -> Tensor:
        return self.gpt2(ids, use_cache=False).logits


def train_baseline(dataset: Dataset, device: Device) -> list[tuple[float, float]]:
    """Return (seconds, validation loss) every 250 steps, not timing the evaluations."""
    c = GPU_CONFIG
    if device.kind == "cpu":
        c, device = CPU_CONFIG, Device("cpu", "fp32")
    torch.manual_seed(0)
    shape = c.context, c.layers, c.heads, c.width, c.dropout
    model = BaselineModel(GPTConfig(dataset.vocab_size, *shape))
    trainer = CorpusTrainer(model, c, device, dataset)
    curve, seconds, timer = [], 0.0, Timer()
    while trainer.progress < 1:
        loss = trainer.take_step()
        if trainer.step % 250 == 0:
            loss.item()  # synchronize with a GPU
            seconds += timer.measure_lap()
            val_loss = compute_validation_loss(
                trainer.autocast_model, dataset, c.context
            )
            curve.append((seconds, val_loss))
            timer.measure_lap()
    return curve
