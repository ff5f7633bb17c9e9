"""Build a model and its tokenizer from a checkpoint file."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from workshop_utils.checkpoint.adapters import merge_adapters
from workshop_utils.checkpoint.architectures import ARCHITECTURES
from workshop_utils.checkpoint.schema import CheckpointMetadata
from workshop_utils.checkpoint.serialization import (
    GRAPH_TENSOR,
    PROBE_TENSOR,
    count_stored_values,
    explain_read_errors,
    read_graph,
    read_header,
    read_sizes,
    read_tensor,
    read_tensors,
    resolve_checkpoint_path,
)
from workshop_utils.checkpoint.weights import load_weights
from workshop_utils.errors import WorkshopError
from workshop_utils.graph import GraphError, GraphModel, comparison, parse_program
from workshop_utils.model import GPTConfig, LanguageModel, ModelFactory
from workshop_utils.tokenizer import Tokenizer

# Of trained logits, relative to the largest. It allows for another device's rounding.
TOLERANCE = 3e-3
INITIALIZERS = (
    nn.init.kaiming_uniform_,
    nn.init.normal_,
    nn.init.uniform_,
    Tensor.normal_,
)


@dataclass(frozen=True, repr=False)
class Checkpoint:
    model: LanguageModel
    tokenizer: Tokenizer
    metadata: CheckpointMetadata
    path: Path


def is_loadable(path: str | Path) -> bool:
    """Return whether the checkpoint names a stock class or holds a graph."""
    is_stock = read_header(path).metadata.architecture in ARCHITECTURES
    return is_stock or GRAPH_TENSOR in read_sizes(path)


class SkipInitialization(TorchFunctionMode):
    """Leaves weights unset. Drawing them takes longer than reading a checkpoint."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in INITIALIZERS:
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def build_unloaded_model(factory: ModelFactory, config: GPTConfig) -> LanguageModel:
    """Return a model for `load_weights`. A stock class's weights are uninitialized."""
    is_stock = factory in ARCHITECTURES.values()  # others may keep a random constant
    with comparison.use_seed(), SkipInitialization() if is_stock else nullcontext():
        return factory(config)


def build_model(
    factory: ModelFactory, config: GPTConfig, tensors: dict[str, Tensor]
) -> LanguageModel:
    model = build_unloaded_model(factory, config)
    load_weights(model, merge_adapters(tensors))
    return model.eval()


def build_stored_model(
    architecture: str,
    config: GPTConfig,
    tensors: dict[str, Tensor],
    graph: bytes | None,
) -> LanguageModel | None:
    """Return the model that a checkpoint with these contents opens as, if any."""
    if architecture in ARCHITECTURES:
        return build_model(ARCHITECTURES[architecture], config, tensors)
    if graph is None:
        return None
    return GraphModel(config, parse_program(graph), tensors).eval()


def matches_checkpoint(
    model: LanguageModel, path: Path, architecture: str, tensors: dict[str, Tensor]
) -> bool:
    """Does model compute what was trained? True if the file has nothing to compare."""
    if type(model) is ARCHITECTURES.get(architecture):
        return True
    stored = build_stored_model(architecture, model.config, tensors, read_graph(path))
    if stored is not None:
        return not comparison.find_differing_length(stored, model, TOLERANCE)
    probe = read_tensor(path, PROBE_TENSOR)
    return probe is None or comparison.is_close(
        comparison.compute_probe(model, {}), probe, TOLERANCE
    )


def load(
    path: str | Path = "shipped",
    build: ModelFactory | None = None,
    *,
    strict: bool = True,
) -> Checkpoint:
    """Load a checkpoint onto the CPU, in evaluation mode. build is your own class.

    If build computes other logits than the trained model, raise; or, without strict,
    warn.
    """
    path = resolve_checkpoint_path(path)
    header = read_header(path)
    config, architecture = header.config, header.metadata.architecture
    if not (build or is_loadable(path)):
        raise WorkshopError(
            f"{path} was trained with a model class of your own, and holds no graph of "
            "it. Load it where that class is defined: load(path, build=YourClass)."
        )
    with explain_read_errors(path):
        # Building allocates what the header claims, so compare that with the file.
        min_row_count = config.vocab_size + 4 * config.layers * config.width
        is_oversized = min_row_count * config.width > count_stored_values(path)
        if architecture in ARCHITECTURES and is_oversized:
            raise ValueError("its header describes a far larger model than it holds")
        tokenizer = header.tokenizer.build_tokenizer()
        if len(tokenizer.vocabulary) != config.vocab_size:
            raise ValueError("its vocabulary does not match its vocab_size")
        tensors = read_tensors(path)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("some weights are NaN or infinite")
    try:
        if build:
            model = build_model(build, config, tensors)
            is_faithful = matches_checkpoint(model, path, architecture, tensors)
        else:
            stored = build_stored_model(architecture, config, tensors, read_graph(path))
            assert stored is not None
            model, is_faithful = stored, True
    except GraphError as error:
        raise WorkshopError(
            f"{path} holds a graph that is refused: {error}. Use the file that its run "
            "saved."
        ) from None
    except WorkshopError:
        raise
    except (KeyError, ValueError) as error:
        remedy = "Use the class that it was trained with" if build else "Copy it again"
        raise WorkshopError(f"{path} cannot be loaded: {error}. {remedy}.") from error
    if not is_faithful:
        name = getattr(build, "__name__", "build")
        message = f"{name} computes other logits than the model saved in {path}."
        # Format 1 named a stock class after a comparison of only 8 tokens.
        if strict and header.format > 1:
            raise WorkshopError(
                f"{message} Use the class that it was trained with"
                + (", or omit build" if is_loadable(path) else "")
                + ". To load the weights anyway: load(path, build, strict=False)."
            )
        warnings.warn(message, stacklevel=2)
    return Checkpoint(model, tokenizer, header.metadata, path)
