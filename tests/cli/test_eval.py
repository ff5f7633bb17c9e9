import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from tests.fake_hardware import NO_KERNEL_ERROR, fake_hardware
from tests.tiny_runs import assert_refused, train_tiny_run
from workshop_utils.checkpoint import BEST_FILE, load
from workshop_utils.corpus import Corpus, read_corpus
from workshop_utils.training.splits import load_split


@pytest.fixture(autouse=True)
def use_fp32_cpu(monkeypatch):
    fake_hardware(monkeypatch)


@pytest.fixture(scope="module")
def directory(verse, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKSHOP_RUNS", str(tmp_path_factory.mktemp("runs")))
        return train_tiny_run(verse, learning_rate=0.01).folder


@pytest.fixture(scope="module")
def unseen_text(verse):
    text = read_corpus("sonnets").text[30_000:32_000]
    return "".join(filter(set(verse.text).__contains__, text)).strip() + "\n"


@pytest.fixture
def score_text(run_cli, directory):
    def score_text(text, checkpoint=directory):
        Path("text.txt").write_text(text, "utf-8")
        options = "--checkpoint", checkpoint, "--data=text.txt", "--json"
        status, stdout, notes = run_cli("eval", *options)
        assert status == 0, notes
        return json.loads(stdout)["val_loss"], notes

    return score_text


def test_unseen_text_is_scored_whole(score_text, directory, unseen_text):
    text, saved, total = unseen_text * 2, load(directory), 0.0  # repeats count too
    ids = torch.tensor(saved.tokenizer.encode("\n" + text))
    for start in range(0, len(text), 16):
        window = ids[start : start + 17]
        logits = saved.model(window[None, :-1])[0]
        total += F.cross_entropy(logits, window[1:], reduction="sum").item()
    loss, notes = score_text(text)
    assert loss == pytest.approx(total / len(text), rel=1e-5)
    assert f"Scoring {len(text):,} characters" in notes and "Left out" not in notes


def test_text_that_was_trained_on_is_left_out(score_text, directory, unseen_text):
    training_lines = load_split(load(directory)).get_texts()[0].splitlines(True)
    loss, notes = score_text("".join(training_lines[:100]) + "\n" + unseen_text)
    assert loss == pytest.approx(score_text(unseen_text)[0], abs=0.03)
    assert "Left out" in notes and "already been trained on" in notes
    scored_count = int(notes.split("Scoring ")[1].split()[0].replace(",", ""))
    assert scored_count == pytest.approx(len(unseen_text), abs=100)


def test_shipped_model_is_not_scored_on_its_training_text(run_cli):
    training_text = load_split(load("shipped")).get_texts()[0]
    Path("part.txt").write_text(training_text[200_000:260_000], "utf-8")
    outcome = run_cli("eval", "--checkpoint=shipped", "--data=part.txt")
    assert_refused(outcome, "already been trained on part.txt.*other --data")


def test_fine_tuned_model_is_not_scored_on_its_bases_training_text(run_cli, verse):
    training_text = load_split(load("shipped")).get_texts()[0]
    Path("part.txt").write_text(training_text[200_000:260_000], "utf-8")
    Path("mine.txt").write_text(verse.text[:3000], "utf-8")
    run_cli("train", "--init=shipped", "--data=mine.txt", "--steps=1", "--out=tuned")
    status, _, notes = run_cli("eval", "--checkpoint=tuned", "--data=part.txt")
    assert status == 1 and "already been trained on part.txt" in notes


def test_missing_corpus_is_noted(score_text, directory, unseen_text):
    path = shutil.copy(directory / BEST_FILE, "alone.safetensors")
    loss, notes = score_text(unseen_text, path)
    assert loss == score_text(unseen_text)[0] and "is not excluded" in notes


def test_rare_unknown_characters_are_skipped_with_a_note(score_text, unseen_text):
    loss, notes = score_text(unseen_text[:500] + "&$$" + unseen_text[500:])
    assert loss == score_text(unseen_text)[0]
    assert "Skipped 3 characters outside the vocabulary: '$', '&'." in notes


def test_text_in_another_script_is_refused_with_a_remedy(run_cli, directory):
    Path("other.txt").write_text("Жук жужжит\n" * 100, "utf-8")
    outcome = run_cli("eval", "--checkpoint", directory, "--data=other.txt")
    assert_refused(outcome, "82% of other.txt is outside.*'Ж'.*Fine-tune")


def test_bpe_model_scores_any_characters(score_text, verse):
    corpus = Corpus.from_text("part", verse.text[:3000])
    run = train_tiny_run(corpus, tokenizer="bpe", steps=2)
    assert "Scoring 1,100 characters" in score_text("Жук жужжит\n" * 100, run.folder)[1]


def test_fallback_from_a_failing_gpu_is_noted(score_text, unseen_text, monkeypatch):
    fake_hardware(monkeypatch, cuda=(6, 1), gpu_error=NO_KERNEL_ERROR)
    assert "because cuda failed" in score_text(unseen_text)[1]


@pytest.mark.parametrize(
    ("option", "message"),
    [("--device=tpu", "--device must be one of"), ("--data=nowhere", "no file or dir")],
)
def test_invalid_option_gets_one_line(run_cli, directory, option, message):
    assert_refused(run_cli("eval", "--checkpoint", directory, option), message)
