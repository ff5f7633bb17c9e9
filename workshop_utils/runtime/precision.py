"""Mixed precision and loss scaling, applied from outside to any model and step."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from workshop_utils.runtime.device import Device

INITIAL_LOSS_SCALE = 2.0**12


class AutocastModel(nn.Module):
    """Runs a model in the device's precision. Its weights and outputs stay in fp32."""

    def __init__(self, model: Any, device: Device) -> None:
        super().__init__()
        self.model, self.device = model, device
        self.train(model.training)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.device.precision == "fp32":
            return self.model(inputs)
        with torch.autocast(self.device.kind, self.device.dtype):
            return self.model(inputs).float()


class LossScaledOptimizer:
    """An optimizer whose `step` is skipped, and the scale halved, after an overflow."""

    def __init__(self, optimizer: Optimizer, scaler: torch.amp.GradScaler) -> None:
        self.optimizer, self.scaler = optimizer, scaler

    def step(self) -> None:
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.optimizer, name)


class LossScaledStep:
    """Wraps a step function for fp16, in which small gradients would round to zero.

    The gradient is scaled up where backpropagation enters the model, and scaled down
    before `backward` returns. So the step function sees the true loss and gradients.
    """

    def __init__(self, step_function: Callable[..., Tensor], device: Device) -> None:
        self.step_function = step_function
        self.scaler = torch.amp.GradScaler(device.kind, INITIAL_LOSS_SCALE)

    def __call__(self, model: nn.Module, optimizer: Optimizer, *args: Any) -> Tensor:
        def scale_gradient(gradient: Tensor) -> Tensor:
            engine = torch.autograd.Variable._execution_engine
            engine.queue_callback(lambda: self.scaler.unscale_(optimizer))
            return self.scaler.scale(gradient)

        def hook_outputs(module: nn.Module, inputs: Any, outputs: Tensor) -> None:
            if outputs.requires_grad:
                outputs.register_hook(scale_gradient)

        with model.register_forward_hook(hook_outputs):
            scaled_optimizer = LossScaledOptimizer(optimizer, self.scaler)
            return self.step_function(model, scaled_optimizer, *args)
