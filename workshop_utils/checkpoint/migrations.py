"""Map the headers of earlier formats to the current one. Tensors need no change."""

from typing import Any

from workshop_utils.config import TrainingConfig, get_options

GPT2_VOCAB_SIZE = 50_257
GPT2_END_TOKEN = "<|endoftext|>"


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return header with the current format's keys. `format` keeps the file's own."""
    return migrate_format_1(header) if header["format"] == 1 else header


def migrate_format_1(header: dict[str, Any]) -> dict[str, Any]:
    story, tokenizer = header["story"], header["tokenizer"]
    extra = story.get("extra", {})
    if tokenizer["vocabulary"][GPT2_VOCAB_SIZE - 1 :] == [GPT2_END_TOKEN]:
        special_tokens = {GPT2_END_TOKEN: GPT2_VOCAB_SIZE - 1}
        tokenizer = tokenizer | {"kind": "gpt2", "special_tokens": special_tokens}
    metadata = {
        "architecture": story["architecture"],
        "corpus_name": story["corpus"],
        "corpus_sha256": story["corpus_sha256"],
        "step": story["step"],
        "seconds": story["seconds"],
        "val_loss": story["val_loss"],
        "training_config": coerce_flags(story["recipe"]) or None,
        "validation_spans": None,  # format 1 always held out the last tenth
        "base": {"weights_sha256": extra["init"]} if "init" in extra else None,
    }
    training_state = None
    if "history" in extra:
        training_state = {
            "step": story["step"],
            "seconds": story["seconds"],
            "device": extra["device"]["kind"],
            "precision": extra["device"]["precision"],
            "history": extra["history"],
            "best": extra["best"],
            "evaluations_since_best": extra["stale"],
            "result": extra["result"],
            "scaler": extra.get("scaler"),
        }
    return {
        "format": 1,
        "config": coerce_flags(header["config"]),
        "tokenizer": tokenizer,
        "metadata": metadata,
        "training_state": training_state,
        "entry": extra.get("entry"),
    }


def coerce_flags(options: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored any value for a boolean option, and used its truth value."""
    declared = get_options(TrainingConfig)
    flags = [name for name, option in declared.items() if option.kind is bool]
    return options | {name: bool(options[name]) for name in flags if name in options}
