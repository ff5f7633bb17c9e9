"""No reported validation loss comes from text that the model was trained on."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.tiny_runs import interrupt_at, start_tiny_run, train_tiny_run
from workshop_utils import runs
from workshop_utils.checkpoint import BaseCheckpoint, load
from workshop_utils.corpus import Corpus, read_corpus
from workshop_utils.errors import WorkshopError
from workshop_utils.training.splits import load_seen_text, load_split


def decode_texts(run):
    """Return the training text and the validation text that the run really uses."""
    splits = run.dataset.train, run.dataset.validation[1:]
    return tuple(run.tokenizer.decode(ids.tolist()) for ids in splits)


def get_long_lines(text):
    return {line for line in text.splitlines() if len(line) > 35}


def slice_lines(corpus, start, stop, name="part"):
    lines = corpus.text.splitlines(keepends=True)[start:stop]
    return Corpus.from_text(name, "".join(lines).strip() + "\n")


@pytest.fixture(scope="module")
def sonnets():
    return read_corpus("sonnets")


def test_default_split_holds_out_a_tenth_from_across_the_corpus(sonnets):
    training, validation = decode_texts(start_tiny_run(sonnets, save=False))
    assert 0.07 < len(validation) / len(sonnets.text) < 0.13
    assert sorted(training + validation) == sorted(sonnets.text)
    offsets = [sonnets.text.find(line) for line in get_long_lines(validation)]
    thirds = {3 * offset // len(sonnets.text) for offset in offsets if offset >= 0}
    assert thirds == {0, 1, 2}


def test_validation_data_is_used_whole_and_survives_a_resume(verse, sonnets):
    other = slice_lines(sonnets, 1000, 1030)
    run = start_tiny_run(verse, validation_data=other)
    assert decode_texts(run) == (verse.text, other.text)
    interrupt_at(run, 3)
    for validation_data in None, other:
        resumed = runs.resume(run.folder, verse, validation_data=validation_data)
        assert decode_texts(resumed) == (verse.text, other.text)
    with pytest.raises(WorkshopError, match="does not validate on part"):
        runs.resume(run.folder, validation_data=slice_lines(sonnets, 1100, 1130))
    (run.folder / "validation.txt").write_text("edited", "utf-8")
    with pytest.raises(WorkshopError, match="validation.txt.*missing or has changed"):
        runs.resume(run.folder)


def test_validation_data_is_removed_from_the_training_text(verse):
    part = slice_lines(verse, 100, 160)
    run = train_tiny_run(verse, validation_data=part, steps=1)
    training, validation = decode_texts(run)
    assert validation == part.text
    assert get_long_lines(training) == get_long_lines(verse.text) - get_long_lines(
        part.text
    )
    assert "training text that the validation text also has" in run.dataset.describe()
    assert decode_texts(runs.resume(run.folder, verse)) == (training, validation)


def test_validation_data_equal_to_the_corpus_is_refused(verse):
    with pytest.raises(WorkshopError, match="nearly all of verse.*`validation_data`"):
        start_tiny_run(verse, validation_data=verse)


def test_fine_tuning_on_the_same_corpus_keeps_the_base_split(verse, sonnets):
    base = train_tiny_run(verse, validation_data=slice_lines(sonnets, 1000, 1030))
    run = runs.start(verse, init=base.folder, steps=1)
    assert decode_texts(run) == decode_texts(base)


def test_fine_tuning_excludes_validation_text_that_the_base_saw(sonnets):
    held_out = slice_lines(sonnets, 2400, 2430)
    base = train_tiny_run(slice_lines(sonnets, 0, 1200), validation_data=held_out)
    run = runs.start(slice_lines(sonnets, 0, 2300), init=base.folder, steps=1)
    training, validation = map(get_long_lines, decode_texts(run))
    assert len(validation) > 50 and not validation & training
    assert not validation & get_long_lines(decode_texts(base)[0])
    assert "Left out" in run.dataset.describe()
    run.finish()
    assert decode_texts(runs.resume(run.folder)) == decode_texts(run)


def test_fine_tuning_on_seen_text_validates_on_the_base_validation_text(verse, sonnets):
    held_out = slice_lines(sonnets, 1000, 1030)
    base = train_tiny_run(verse, validation_data=held_out)
    run = runs.start(slice_lines(verse, 0, 200), init=base.folder, steps=1)
    assert decode_texts(run)[1] == held_out.text
    assert "base model's own held-out text" in run.dataset.describe()


def test_fine_tuning_refuses_validation_data_that_the_base_saw(verse, sonnets):
    base = train_tiny_run(verse, validation_data=slice_lines(sonnets, 1000, 1030))
    corpus, seen = slice_lines(sonnets, 1100, 1300), slice_lines(verse, 20, 80, "seen")
    with pytest.raises(WorkshopError, match="already been trained on seen"):
        runs.start(corpus, init=base.folder, validation_data=seen)


def test_fine_tuning_shipped_on_its_own_corpus_validates_on_unseen_text():
    training, _ = load_split(load("shipped")).get_texts()
    part = Corpus.from_text("part", training[200_000:260_000])
    run = runs.start(part, init="shipped", steps=1, save=False)
    validation = get_long_lines(decode_texts(run)[1])
    assert len(validation & get_long_lines(training)) < len(validation) / 100
    assert "already been trained on" in run.dataset.describe()


def test_seen_text_includes_the_training_text_of_every_ancestor(sonnets):
    init, expected = None, set()
    for start in 0, 100, 200:
        corpus = slice_lines(sonnets, start, start + 100)
        run = train_tiny_run(corpus, init=init, learning_rate=0.003)
        init, expected = run.folder, expected | get_long_lines(decode_texts(run)[0])
    unchanged = train_tiny_run(corpus, init=init, learning_rate=0)
    for directory in init, unchanged.folder:
        assert get_long_lines(load_seen_text(load(directory))[0]) == expected


def test_fine_tuning_works_without_the_base_corpus(verse):
    base = train_tiny_run(verse, steps=1)
    path = Path(shutil.copy(base.folder / "best.safetensors", "alone.safetensors"))
    run = runs.start(verse, init=path, steps=1)
    assert decode_texts(run) == decode_texts(base)


def test_seen_text_of_a_format_1_fine_tune_includes_its_base(verse):
    run = runs.start(verse, init="shipped", steps=1, batch=2)
    run.finish()
    tuned = load(run.folder)
    base = BaseCheckpoint(tuned.metadata.base.weights_sha256)  # all that format 1 has
    tuned = replace(tuned, metadata=replace(tuned.metadata, base=base))
    text, notes = load_seen_text(tuned)
    assert read_corpus().text[:1000] in text and not notes


def test_fine_tuning_says_when_overlap_cannot_be_excluded(verse):
    path = shutil.copy(load(train_tiny_run(verse).folder).path, "alone.safetensors")
    run = runs.start("sonnets", init=path, steps=1, save=False)
    assert "is not excluded" in run.dataset.describe()


def test_validation_data_reports_what_it_skipped(verse):
    Path("held").mkdir()
    Path("held/poem.txt").write_text(read_corpus("milton").text[:2000], "utf-8")
    Path("held/scan.pdf").write_bytes(b"%PDF-1.7")
    run = start_tiny_run(verse, validation_data="held", save=False)
    assert re.search(r"Validation data: Skipped .*scan\.pdf", run.dataset.describe())
