import json
import math
import os
import pickle
import random
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

from tests.helpers import make_random_model, save_model
from workshop_utils import checkpoint
from workshop_utils.bpe import train_bpe
from workshop_utils.checkpoint import FORMAT, CheckpointMetadata, load
from workshop_utils.errors import WorkshopError
from workshop_utils.graph import comparison
from workshop_utils.model import GPT, GPTConfig
from workshop_utils.modern import LFM2Config
from workshop_utils.tokenizer import CharTokenizer

FILE = Path("model.safetensors")
LETTERS = CharTokenizer(list("\nabc"))


def save_valid_checkpoint():
    save_model(FILE, make_random_model(vocab_size=4), LETTERS)
    return FILE.read_bytes()


def save_modified_checkpoint(modify):
    """Save a valid checkpoint after `modify(header, tensors)` has changed it."""
    tensors = safetensors.torch.load(save_valid_checkpoint())
    with safetensors.safe_open(FILE, "pt") as file:
        header = json.loads(file.metadata()["workshop"])
    modify(header, tensors)
    FILE.write_bytes(safetensors.torch.save(tensors, {"workshop": json.dumps(header)}))


@pytest.mark.parametrize("architecture", checkpoint.ARCHITECTURES)
def test_unloaded_stock_model_draws_no_random_matrices(architecture, monkeypatch):
    monkeypatch.setattr(comparison, "use_seed", nullcontext)
    factory, config = checkpoint.ARCHITECTURES[architecture], LFM2Config(layers=1)
    state = torch.get_rng_state()
    checkpoint.build_unloaded_model(factory, config)
    assert torch.get_rng_state().equal(state)


def test_own_class_keeps_its_random_constants():
    class ProjectedGPT(GPT):
        def __init__(self, config):
            super().__init__(config)
            self.projection = torch.zeros(1000).normal_()

    model = checkpoint.build_unloaded_model(ProjectedGPT, GPTConfig(layers=1))
    assert model.projection.std() == pytest.approx(1, abs=0.1)


def test_checkpoint_round_trips():
    choose = random.Random(0).choice
    unusual = CharTokenizer(list('\0\n"\\é語😀\u2028'))
    tokenizers = [LETTERS, unusual, train_bpe("Жук жужжит 😀😀 ÿ" * 9, 280)]
    for step in range(20):
        tokenizer, architecture = choose(tokenizers), choose(["classic", "fast"])
        shape = {"layers": choose([1, 2, 3]), "width": choose([4, 24]), "dropout": 0.1}
        shape |= {"context": choose([1, 9]), "vocab_size": len(tokenizer.vocabulary)}
        shape |= {"tied": choose([True, False])} if architecture == "classic" else {}
        model = make_random_model(architecture, **shape).eval()
        metadata = {"architecture": architecture, "corpus_name": "Стихи", "step": step}
        metadata["validation_spans"] = choose([None, (), ((1, 5), (9, 12))])
        save_model(FILE, model, tokenizer, **metadata)
        rng_state, loaded = torch.get_rng_state(), load(FILE)
        assert torch.equal(torch.get_rng_state(), rng_state)
        assert loaded.model.config == model.config
        assert loaded.metadata == CheckpointMetadata(**metadata)
        assert loaded.tokenizer.kind == tokenizer.kind
        assert loaded.tokenizer.vocabulary == tokenizer.vocabulary
        ids = torch.randint(4, (2, shape["context"]))
        assert torch.equal(loaded.model(ids), model(ids))
        assert len([*loaded.model.parameters()]) == len([*model.parameters()])


class CreatesDirectory:
    def __reduce__(self):
        return os.mkdir, ("executed",)


@pytest.mark.parametrize(
    "dump", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))]
)
def test_pickle_is_refused_and_not_executed(dump):
    dump(CreatesDirectory(), FILE)
    with pytest.raises(WorkshopError, match="is a pickle"):
        load(FILE)
    assert not Path("executed").exists()


def test_file_truncated_at_any_length_is_refused():
    content = save_valid_checkpoint()
    for length in 0, 4, 8, 100, len(content) // 2, len(content) - 1:
        FILE.write_bytes(content[:length])
        with pytest.raises(WorkshopError, match="corrupt or truncated.*Copy it again"):
            load(FILE)


def test_foreign_safetensors_file_is_refused():
    FILE.write_bytes(safetensors.torch.save({"weight": torch.ones(3)}))
    with pytest.raises(WorkshopError, match="not saved by this workshop"):
        load(FILE)


@pytest.mark.parametrize("path", ["nowhere", "."])
def test_path_without_a_checkpoint_is_refused(path):
    with pytest.raises(WorkshopError, match="no checkpoint at.*run directory"):
        load(path)


FAULTS = {
    "format 3.*Update": lambda h, t: h.update(format=FORMAT + 1, config=None),
    "corrupt.*config": lambda h, t: h.pop("config"),
    "layers. must be an integer": lambda h, t: h["config"].update(layers=10**9),
    "got `str`.*width": lambda h, t: h["config"].update(width="32"),
    "weights do not match.*Copy it": lambda h, t: h["config"].update(context=8192),
    "weights do not match": lambda h, t: t.pop("final_norm.bias"),
    "NaN or infinite": lambda h, t: t["final_norm.bias"].fill_(math.nan),
    "vocabulary does not match": lambda h, t: h["tokenizer"]["vocabulary"].pop(),
    "repeated token": lambda h, t: h["tokenizer"].update(vocabulary=list("aabc")),
    "incomplete": lambda h, t: h["tokenizer"].update(kind="bpe"),
    "got `str`.*step": lambda h, t: h["metadata"].update(step="many"),
    "build=YourClass": lambda h, t: h["metadata"].update(architecture="os.system"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_invalid_checkpoint_error_names_the_file_and_the_fault(message):
    save_modified_checkpoint(FAULTS[message])
    with pytest.raises(WorkshopError, match=f"model.safetensors.*{message}"):
        load(FILE)


@pytest.mark.parametrize("custom_class", [False, True])
def test_oversized_header_is_refused_before_building(custom_class, monkeypatch):
    def build(config):
        pytest.fail("the model was built")

    save_modified_checkpoint(lambda h, _: h["config"].update(layers=96, width=8192))
    monkeypatch.setitem(checkpoint.ARCHITECTURES, "classic", build)
    with pytest.raises(WorkshopError, match="describes a far larger model"):
        load(FILE, build if custom_class else None)


def test_mismatched_class_error_blames_the_class():
    save_model(FILE, GPT(GPTConfig(4, 8, 1, 1, 8)), LETTERS)
    with pytest.raises(WorkshopError, match="class that it was trained with"):
        load(FILE, lambda config: GPT(replace(config, layers=2)))
