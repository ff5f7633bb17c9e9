"""Checkpoint files and run directories. docs/formats.md specifies both."""

from workshop_utils.checkpoint.architectures import ARCHITECTURES, identify_architecture
from workshop_utils.checkpoint.computation import Computation
from workshop_utils.checkpoint.loading import (
    Checkpoint,
    build_unloaded_model,
    is_loadable,
    load,
)
from workshop_utils.checkpoint.run_directory import (
    claim_directory,
    create_run_directory,
    find_newest_run,
    get_runs_directory,
    list_runs,
    load_training_corpus,
    load_validation_text,
    register_run_directory,
)
from workshop_utils.checkpoint.schema import (
    FORMAT,
    BaseCheckpoint,
    CheckpointHeader,
    CheckpointMetadata,
    TokenizerSpec,
)
from workshop_utils.checkpoint.serialization import (
    BEST_FILE,
    BEST_PREFIX,
    BUNDLED_MODELS,
    LAST_FILE,
    OPTIMIZER_PREFIX,
    SHIPPED_MODEL,
    count_stored_values,
    encode_graph,
    explain_read_errors,
    read_graph,
    read_header,
    read_tensors,
    save_checkpoint,
)
from workshop_utils.checkpoint.weights import (
    copy_weights,
    hash_tensors,
    hash_weights,
    load_weights,
)

__all__ = [
    "ARCHITECTURES",
    "BEST_FILE",
    "BEST_PREFIX",
    "BUNDLED_MODELS",
    "FORMAT",
    "LAST_FILE",
    "OPTIMIZER_PREFIX",
    "SHIPPED_MODEL",
    "BaseCheckpoint",
    "Checkpoint",
    "CheckpointHeader",
    "CheckpointMetadata",
    "Computation",
    "TokenizerSpec",
    "build_unloaded_model",
    "claim_directory",
    "copy_weights",
    "count_stored_values",
    "create_run_directory",
    "encode_graph",
    "explain_read_errors",
    "find_newest_run",
    "get_runs_directory",
    "hash_tensors",
    "hash_weights",
    "identify_architecture",
    "is_loadable",
    "list_runs",
    "load",
    "load_training_corpus",
    "load_validation_text",
    "load_weights",
    "read_graph",
    "read_header",
    "read_tensors",
    "register_run_directory",
    "save_checkpoint",
]
