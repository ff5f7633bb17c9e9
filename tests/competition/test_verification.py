import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from onnx.helper import make_node

from tests.competition.helpers import (
    FIXTURES,
    FORMAT_1_ENTRIES,
    FORMAT_1_RECORD,
    make_checkpoint,
    make_poem,
    save_model,
)
from tests.graph.builders import make_proto, save_bigram
from tests.helpers import make_random_model
from workshop_utils.bpe import BYTES, BPETokenizer
from workshop_utils.cache import KVCache
from workshop_utils.checkpoint import hash_weights, load, read_header
from workshop_utils.competition import limits, verification
from workshop_utils.competition.candidates import generate_candidates
from workshop_utils.competition.entry_file import read_record, save_entry
from workshop_utils.competition.origin import PRETRAINED_MODELS
from workshop_utils.competition.verification import verify_entry
from workshop_utils.decoder import StaticCache
from workshop_utils.errors import WorkshopError
from workshop_utils.sampling import Sampling

MODELS = [
    ("classic", "char", 32),
    ("lfm2", "bpe", 32),
    ("fast", "bpe", 32),
    ("fast", "char", 160),  # wide enough for the multithreaded kernels
]
BATCHES = [  # size, thread count, prompt, sampling
    (1, 1, "O", Sampling(0)),
    (2, 2, "Love", Sampling(1.0, 0)),
    (7, 1, "A prompt that is longer than the context\n", Sampling(1.2, 0, 0.9)),
    (16, 3, "O, ", Sampling(0.7, 10, 0.95, 0.05)),
    (24, 2, "", Sampling()),
]
# For another interpreter: generate a new entry from each given entry's model.
ENTER_SCRIPT = """
import sys, torch
from workshop_utils.competition.candidates import generate_candidates
from workshop_utils.competition.entry_file import read_record, save_entry
assert torch.__version__.startswith("2.11."), torch.__version__
for seed, path in enumerate(sys.argv[1:], 1000):
    old = read_record(path)
    new = generate_candidates(path, old.prompt, 1, 200, old.sampling, seed)[seed]
    save_entry(new.make_record("Author 2"), new.checkpoint, f"{seed}.entry")
"""


@pytest.fixture(scope="module")
def honest_entries(tmp_path_factory):
    """200 entries, each twice as long as its model's context."""
    directory, entries = tmp_path_factory.mktemp("honest"), []
    torch.manual_seed(0)
    default_thread_count = torch.get_num_threads()
    for architecture, kind, width in MODELS:
        model = make_checkpoint(directory / "model", architecture, kind, width)
        for size, thread_count, prompt, sampling in BATCHES:
            torch.set_num_threads(thread_count)
            batch = generate_candidates(model, prompt, size, 32, sampling, len(entries))
            torch.set_num_threads(default_thread_count)
            for seed, candidate in batch.items():
                record, path = candidate.make_record("Author 1"), directory / f"{seed}"
                entries.append(save_entry(record, candidate.checkpoint, path))
    assert len(entries) == 200
    return entries


def assert_all_pass_in_subprocess(python, paths, **environment):
    result = subprocess.run(
        [python, "-m", "workshop_utils", "verify", *(path.name for path in paths)],
        cwd=paths[0].parent,
        env=os.environ | environment | {"PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert sum(line.startswith("PASS") for line in result.stdout.split("\n")) == len(
        paths
    )


def test_honest_entries_pass(honest_entries):
    assert [path for path in honest_entries if not verify_entry(path).passed] == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("capability", "blas", "thread_count"),
    [("default", "SSE4_2", "1"), ("avx2", "AVX2", "2"), ("avx512", "AVX512", "1")],
)
def test_honest_entries_pass_with_other_kernels(
    honest_entries, capability, blas, thread_count
):
    supported = {"AVX512": ("avx2", "avx512"), "AVX2": ("avx2",)}
    best = torch.backends.cpu.get_cpu_capability()
    if capability not in ("default", *supported.get(best, ())):
        pytest.skip(f"this processor has no {capability}")
    assert_all_pass_in_subprocess(
        sys.executable,
        honest_entries,
        ATEN_CPU_CAPABILITY=capability,
        MKL_ENABLE_INSTRUCTIONS=blas,
        OMP_NUM_THREADS=thread_count,
    )


@pytest.mark.full
def test_entries_of_this_torch_pass_under_torch_2_11(honest_entries, colab_python):
    assert_all_pass_in_subprocess(colab_python, honest_entries)


@pytest.mark.full
def test_entries_of_torch_2_11_pass_under_this_torch(honest_entries, colab_python):
    shipped = make_poem(checkpoint="shipped").path
    command = [colab_python, "-c", ENTER_SCRIPT, *honest_entries[::5], shipped]
    subprocess.run(command, check=True)
    paths = [path for path in Path().glob("*.entry") if path.name != shipped.name]
    assert [verify_entry(path).passed for path in paths] == [True] * 41


def test_edited_entries_fail_at_the_edit(honest_entries):
    generator = random.Random(0)
    for i, path in enumerate(honest_entries):
        record = read_record(path)
        text = record.text
        index = generator.randrange(len(record.prompt) + 8, len(text) - 1)
        other = "x" if text[index] != "x" else "y"
        while i % 5 == 2 and index + 1 < len(text) and text[index] == text[index + 1]:
            index += 1  # deleting one of two equal letters shows at the second
        edited, index = [
            (text[:index] + other + text[index + 1 :], index),
            (text[:index] + other + text[index:], index),
            (text[:index] + text[index + 1 :], index),
            (text[:index], index),
            (text + " ", len(text)),
        ][i % 5]
        verdict = verify_entry(path, replace(record, text=edited, excerpt=(0, 999)))
        line, column = (
            text.count("\n", 0, index) + 1,
            index - text.rfind("\n", 0, index),
        )
        assert not verdict.passed
        assert f"line {line}, column {column} of the poem:" in verdict.reason


@pytest.mark.parametrize(
    ("replayed", "expected"),
    [
        ("one\ntwo\nthrEe\nfour", "at line 2, column 4 of the poem"),
        ("One\ntwo\nthree\nfour", "before the poem"),
        ("one\ntwo\nthree\nFour", "after the poem"),
    ],
)
def test_divergence_is_located_in_displayed_excerpt(replayed, expected):
    text = "one\ntwo\nthree\nfour"
    record = replace(FORMAT_1_RECORD, prompt="", text=text, excerpt=(4, 13))
    assert expected in verification.describe_divergence(record, replayed)


def test_record_with_false_field_fails():
    poem = make_poem()
    for changes, expected in [
        ({"seed": 1}, "diverges"),
        ({"tokens": 29}, "diverges"),
        ({"prompt": "Shall"}, "diverges"),  # passes typed words off as the model's
        ({"sampling": Sampling(0)}, "diverges"),
        ({"weights_sha256": "0" * 64}, "does not hold the weights"),
        ({"recipe": replace(poem.record.recipe, parameters=5)}, "parameters"),
    ]:
        verdict = verify_entry(poem.path, replace(poem.record, **changes))
        assert not verdict.passed and expected in verdict.reason


def test_poem_typed_after_expanding_characters_is_marked_as_prompt():
    typed = "A poem that a person typed"
    prompt = "\U0001d160" * 80 + typed  # NFC turns each into three code points
    poem = make_poem(checkpoint=make_checkpoint(kind="bpe"), prompt=prompt)
    disguised = poem.edit(prompt=prompt, excerpt=(240, len(poem.record.text)))
    assert verify_entry(disguised.path).passed
    assert disguised.record.lines[0][0] == (typed, True)
    all_typed = disguised.edit(excerpt=(240, 240 + len(typed)))
    assert "generated none" in verify_entry(all_typed.path).reason


def test_replay_stops_soon_after_divergence(monkeypatch):
    poem, calls = make_poem(), []

    def count_call(logits):
        calls.append(1)
        return logits

    monkeypatch.setattr(verification, "round_logits", count_call)
    record = replace(poem.record, tokens=limits.GENERATED_TOKENS)
    assert "diverges" in verify_entry(poem.path, record).reason
    assert poem.record.tokens < len(calls) < 2 * poem.record.tokens


def test_poem_hidden_in_vocabulary_fails():
    tokenizer = BPETokenizer([*BYTES, b"Shall I compare thee"])
    path = save_model("model", make_random_model(vocab_size=257), tokenizer)
    assert "whole phrases" in verify_entry(make_poem(checkpoint=path).path).reason


def test_format_1_record_may_call_gpt2_vocabulary_bpe():
    tokenizer = BPETokenizer([*BYTES], "gpt2")
    path = save_model("model", make_random_model(vocab_size=256), tokenizer)
    poem = make_poem(checkpoint=path)
    record = replace(poem.record, recipe=replace(poem.record.recipe, tokenizer="bpe"))
    assert not verify_entry(poem.path, record).passed
    assert verify_entry(poem.path, replace(record, format=1)).passed


def test_format_1_code_and_its_file_pass():
    assert read_record(FIXTURES / "entry-1.safetensors") == FORMAT_1_RECORD
    assert verify_entry(FIXTURES / "entry-1.safetensors").passed


@pytest.mark.parametrize("path", FORMAT_1_ENTRIES, ids=lambda path: path.parent.name)
def test_format_1_entry_longer_than_its_context_passes_with_intact_cache(
    path, monkeypatch
):
    assert read_record(path).tokens > 2 * read_header(path).config.context
    assert verify_entry(path).passed
    for cache in KVCache, StaticCache:  # make each of them lose its keys

        def attend(self, layer, q, k, v, original=cache.attend):
            return original(self, layer, q, 0 * k, v)

        monkeypatch.setattr(cache, "attend", attend)
    assert not verify_entry(path).passed


def test_hash_covers_the_graph():
    negated = [
        make_node("Neg", ["table"], ["negated"]),
        make_node("Gather", ["negated", "ids"], ["logits"]),
    ]
    poem = make_poem(checkpoint=save_bigram("model"), prompt="a")
    other = load(save_bigram("other", make_proto(negated)))
    assert verify_entry(poem.path).passed
    verdict = verify_entry(save_entry(poem.record, other, "swapped"))
    assert "does not hold the weights" in verdict.reason


def test_graph_does_not_hide_untouched_weights(monkeypatch):
    poem = make_poem(checkpoint=save_bigram("model"), prompt="a")
    weights_sha256 = hash_weights(load("model").model)
    monkeypatch.setitem(PRETRAINED_MODELS, weights_sha256, "the shipped model")
    assert "Untouched: the shipped model" in verify_entry(poem.path).reason


def test_graph_past_the_replay_budget_is_refused_by_enter_and_verify(monkeypatch):
    poem = make_poem(checkpoint=save_bigram("model"), prompt="a")
    operations = load("model").model.cost.operations
    monkeypatch.setattr(limits, "GRAPH_OPERATIONS", 29 * operations)
    assert "`tokens` to 29 or fewer; got 30" in verify_entry(poem.path).reason
    with pytest.raises(WorkshopError, match="29 or fewer"):
        generate_candidates("model", tokens=30)
