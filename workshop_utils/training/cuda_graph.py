"""Replay a whole training step as one CUDA graph.

A small model's step is hundreds of short kernels, and launching them from Python takes
far longer than running them. A graph records the launches once for each batch shape.
"""

import copy
import random
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from workshop_utils.model import has_forward_hooks

Batch = tuple[Tensor, Tensor]
MAX_QUEUED_STEPS = 2  # the timer follows the CPU, so the GPU must not fall far behind

# Warm-up runs a capturable optimizer outside a graph, in synchronization debug mode.
warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")


class CudaGraphs:
    """The CUDA calls of a capture. Its graphs share one stream and one memory pool."""

    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.queued: deque[torch.cuda.Event] = deque()

    def warm_up(self, function: Callable[[], Tensor]) -> None:
        """Run function to initialize it, then again to detect a synchronization."""
        torch.cuda.synchronize()
        try:
            with torch.cuda.stream(self.stream):
                function()
                torch.cuda.set_sync_debug_mode("error")
                function()
        finally:
            torch.cuda.set_sync_debug_mode("default")
            torch.cuda.synchronize()

    def capture(self, function: Callable[[], Tensor]) -> Callable[[], Tensor]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self.stream):  # torch 2.11 keeps it after a failure
            try:
                with torch.cuda.graph(graph, self.pool, self.stream):
                    output = function()
            except RuntimeError:
                # Only a capture that ends takes the generator out of capture mode.
                with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=self.stream):
                    torch.ones(1, device="cuda")
                raise

        def replay() -> Tensor:
            if len(self.queued) >= MAX_QUEUED_STEPS:
                self.queued.popleft().synchronize()
            graph.replay()
            self.queued.append(torch.cuda.current_stream().record_event())
            return output.clone()

        return replay


class CapturedStep:
    """A step from a batch to its loss, replayed from a graph with static inputs."""

    def __init__(self, eager_step: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.eager_step = eager_step
        self.graphs: dict[torch.Size, tuple[Batch, Callable[[], Tensor]]] = {}

    def __call__(self, inputs: Tensor, targets: Tensor) -> Tensor:
        if inputs.shape not in self.graphs:
            return self.eager_step(inputs, targets)
        (static_inputs, static_targets), replay = self.graphs[inputs.shape]
        static_inputs.copy_(inputs)
        static_targets.copy_(targets)
        return replay()

    def capture(
        self, model: nn.Module, batches: Sequence[Batch], backend: CudaGraphs
    ) -> None:
        """Capture each batch's shape, or raise with the reason. Takes real steps."""
        if has_forward_hooks(model):
            raise RuntimeError("the model has hooks, which a graph would not call")
        graphs = {}
        for inputs, targets in batches:
            static = inputs.clone(), targets.clone()
            step = partial(self.eager_step, *static)
            python_state = get_python_state(model)
            backend.warm_up(step)
            if get_python_state(model) != python_state:
                raise RuntimeError(
                    "the step changes an attribute or draws random numbers on the CPU, "
                    "which a graph would not repeat"
                )
            graphs[inputs.shape] = static, backend.capture(step)
        self.graphs = graphs


def get_python_state(model: nn.Module) -> list[object]:
    """Return the state outside the GPU that a model's code is likely to depend on."""
    values = (value for module in model.modules() for value in vars(module).values())
    scalars = [value for value in values if isinstance(value, int | float)]
    return [*scalars, random.getstate(), torch.get_rng_state().tolist()]


@contextmanager
def use_tensor_learning_rates(optimizer: Optimizer) -> Iterator[None]:
    """Keep each learning rate on the device, where a graph reads its current value."""
    device = optimizer.param_groups[0]["params"][0].device
    for group in optimizer.param_groups:
        rate = torch.tensor(float(group["lr"]), device=device)
        group.update(lr=rate, capturable=True)
    try:
        yield
    finally:
        for group in optimizer.param_groups:
            group.update(lr=group["lr"].item(), capturable=False)


@contextmanager
def undo_steps(
    model: nn.Module, optimizer: Optimizer, scaler: torch.amp.GradScaler | None
) -> Iterator[None]:
    """Undo the block's steps in place, since a graph holds the tensors' addresses."""
    weights = copy.deepcopy(model.state_dict())
    moments = {p: copy.deepcopy(state) for p, state in optimizer.state.items()}
    scaler_state = scaler.state_dict() if scaler else {}
    try:
        yield
    finally:
        model.load_state_dict(weights)
        for parameter, state in optimizer.state.items():
            for name, value in state.items():  # both optimizers start from zeros
                value.copy_(moments.get(parameter, {}).get(name, 0))
        optimizer.zero_grad()
        if scaler:
            scaler.scale(torch.ones((), device=next(model.parameters()).device))
            scaler.update(scaler_state["scale"])  # also forgets an unfinished step
            scaler.load_state_dict(scaler_state)
