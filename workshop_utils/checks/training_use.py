"""Use an answer as training does: as a module, with gradients, on a GPU, in 16 bits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from workshop_utils.checks.comparison import GradingContext, copy_arguments, is_close
from workshop_utils.checks.report import Case
from workshop_utils.checks.tracing import DeviceMismatchError, SimulatedGPU
from workshop_utils.runtime import select_device

MAX_ITERATIONS = 8  # more than a loop over the layers, or over q, k and v, takes


def build_module(module_class: type, *args: Any) -> nn.Module:
    """Return module_class(*args) with the same random weights on every call."""
    module, generator = module_class(*args), torch.Generator().manual_seed(2)
    for _, weight in sorted(module.named_parameters()):
        std = weight.shape[-1] ** -0.5 if weight.dim() > 1 else 0.7
        weight.detach().normal_(0, std, generator=generator)
    torch.default_generator.manual_seed(1)
    return module


def call_module(module_class: type, *args: Any) -> Any:
    """Observe a forward pass. args are the constructor's, then `training` and x."""
    *constructor_args, training, x = args
    return build_module(module_class, *constructor_args).train(training)(x)


def describe_parameters(module_class: type, *args: Any) -> dict[str, Any]:
    """Observe the shape and root mean square of each initial parameter."""
    parameters = module_class(*args[:-2]).named_parameters()
    return {name: (p.shape, p.square().mean().sqrt().item()) for name, p in parameters}


def check_module(context: GradingContext, cases: list[Case], edges: list[Case]) -> None:
    """Compare a module on cases, then on edges, both in the form of `call_module`."""
    for case in cases[-1], edges[-1]:
        actual = context.call(case, describe_parameters)
        expected = describe_parameters(context.reference, *case.values())
        if actual.keys() != expected.keys() or any(
            actual[name][0] != shape or not scale / 2 <= actual[name][1] <= scale * 2
            for name, (shape, scale) in expected.items()
        ):
            context.fail("changed_init")
    context.compare(cases, call_module)
    context.compare(edges, call_module)
    *constructor_args, _, x = edges[-1].values()
    answer = build_module(context.answer, *constructor_args)
    reference = build_module(context.reference, *constructor_args)
    check_training_use(context, {list(edges[-1])[-1]: x}, answer, reference)


def is_float_tensor(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def compute_gradients(function: Callable, *args: Any) -> Tensor | None:
    """Return the concatenated gradients of an arbitrary loss of function's result."""
    leaves = [a.requires_grad_() for a in args if is_float_tensor(a)]
    if isinstance(function, nn.Module):
        leaves += [weight for _, weight in sorted(function.named_parameters())]
    torch.default_generator.manual_seed(1)
    result = function(*args)
    if not result.requires_grad:
        return None
    loss = (result.flatten() * torch.arange(result.numel()).cos()).sum()
    gradients = torch.autograd.grad(loss, leaves, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


def is_finite_in(dtype: torch.dtype, function: Callable, *args: Any) -> bool:
    if not isinstance(function, nn.Module):  # its input comes from an autocast layer
        args = tuple(a.to(dtype) if is_float_tensor(a) else a for a in args)
    with torch.autocast("cpu", dtype):
        return bool(function(*args).isfinite().all())


def check_device(
    context: GradingContext, case: Case, function: Callable, device: str
) -> None:
    """Fail if function would mix devices on a GPU. device goes in the message."""

    def run_on_simulated_gpu(*args: Any) -> None:
        with SimulatedGPU(context.namespace) as gpu:
            result = function(*args)
        gpu.reject_cpu_tensors(result)

    error = context.attempt(
        run_on_simulated_gpu, *copy_arguments(case), is_large=True
    ).error
    if isinstance(error, DeviceMismatchError):
        context.fail("wrong_device", str(error), device=device)


def check_training_use(
    context: GradingContext,
    case: Case,
    answer: Callable | None = None,
    reference: Callable | None = None,
    half_precision: bool = True,
) -> None:
    """Check gradients, devices, half precision and speed, on a small correct case."""
    answer, reference = answer or context.answer, reference or context.reference
    outcome = context.attempt(compute_gradients, answer, *copy_arguments(case))
    if outcome.error:
        context.fail("breaks_backward", context.format_error(outcome))
    with torch.enable_grad():
        expected = compute_gradients(reference, *copy_arguments(case))
    if not is_close(outcome.value, expected, tolerance=1e-3):
        context.fail("no_gradient")
    if outcome.iteration_count > MAX_ITERATIONS:
        context.notes.add("slow_loops")
    check_device(context, case, answer, f"{next(iter(case))}.device")
    for dtype in (torch.bfloat16, torch.float16) if half_precision else ():
        outcome = context.attempt(
            partial(is_finite_in, dtype, answer), *copy_arguments(case)
        )
        if not outcome.value:
            if dtype == torch.bfloat16 or select_device().precision == "fp16":
                context.fail("needs_float32", context.format_error(outcome))
            context.notes.add("overflows_float16")
