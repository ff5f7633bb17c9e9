"""Choose validation text that a model has not been trained on, and recover it later."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from workshop_utils.checkpoint import (
    SHIPPED_MODEL,
    BaseCheckpoint,
    Checkpoint,
    hash_weights,
    list_runs,
    load,
    load_training_corpus,
    load_validation_text,
)
from workshop_utils.config import CorpusConfig, select_options
from workshop_utils.corpus import (
    Corpus,
    Source,
    Span,
    choose_validation_spans,
    read_corpus,
    remove_overlap,
    split_by_spans,
)
from workshop_utils.data import split_text
from workshop_utils.errors import WorkshopError

MIN_VALIDATION_CHARACTERS = 100
MIN_TRAINING_CHARACTERS = 500
MAX_UNKNOWN_FRACTION = 0.05
MISSING_CORPUS_NOTE = (
    "A corpus that the model was trained on is not available, so overlap with it is "
    "not excluded."
)


@dataclass(frozen=True, repr=False)
class Split:
    corpus: Corpus
    spans: tuple[Span, ...] | None  # held out of training; None is the last tenth
    separate_validation: str | None = None  # if set, scored instead of the spans

    def get_texts(self) -> tuple[str, str]:
        """Return the training text and the validation text."""
        if self.spans is None:
            training, held_out = split_text(self.corpus.text)
        else:
            training, held_out = split_by_spans(self.corpus.text, self.spans)
        return training, self.separate_validation or held_out

    def get_full_text(self) -> str:
        return self.corpus.text + (self.separate_validation or "")

    def hash_separate_validation(self) -> str:
        text = self.separate_validation
        return Corpus.from_text("", text).sha256 if text else ""

    def add_notes(self, *notes: str) -> "Split":
        corpus = replace(self.corpus, notes=(*self.corpus.notes, *notes))
        return replace(self, corpus=corpus)


def make_reader(options: dict[str, Any]) -> Callable[..., Corpus]:
    """Return a function that reads a source with options' encoding and column."""

    def read_data(
        data: Source | Corpus, verbatim: bool = False, **limits: Any
    ) -> Corpus:
        """A verbatim text, for scoring, may be short and keeps its duplicates."""
        if isinstance(data, Corpus):
            return data
        if verbatim:
            limits.setdefault("min_characters", MIN_VALIDATION_CHARACTERS)
        keywords = select_options(CorpusConfig, options) | limits
        return read_corpus(data, deduplicate=not verbatim, **keywords)

    return read_data


def match_training_corpus(
    checkpoint: Checkpoint, data: Source | Corpus, read: Callable[..., Corpus]
) -> Corpus | None:
    """Return checkpoint's corpus if data yields it, and None otherwise."""
    path, metadata = checkpoint.path, checkpoint.metadata
    for verbatim in True, False:  # format 1 did not deduplicate
        corpus = read(data, verbatim=verbatim, min_characters=1)
        if corpus.sha256 != metadata.corpus_sha256 and metadata.validation_sha256:
            with suppress(WorkshopError):
                validation_text = load_validation_text(path, metadata) or ""
                corpus = separate_validation(corpus, validation_text).corpus
        if corpus.sha256 == metadata.corpus_sha256:
            return corpus
    return None


def load_split(checkpoint: Checkpoint, corpus: Corpus | None = None) -> Split:
    """Return the split that checkpoint was trained with."""
    path, metadata = checkpoint.path, checkpoint.metadata
    corpus = corpus or load_training_corpus(path, metadata)
    validation_text = load_validation_text(path, metadata)
    return Split(corpus, metadata.validation_spans, validation_text)


def find_base_checkpoint(base: BaseCheckpoint) -> Checkpoint | None:
    """Return the shipped model, or the run whose best weights were fine-tuned."""
    # At step 0 a fine-tuning run has its base's weights, and would match itself.
    # Format 1 did not record the base's corpus.
    directories = (
        directory
        for directory, header in list_runs()
        if header.metadata.step
        and base.corpus_sha256 in ("", header.metadata.corpus_sha256)
    )
    for path in chain([SHIPPED_MODEL], directories):
        with suppress(WorkshopError):
            if hash_weights((candidate := load(path)).model) == base.weights_sha256:
                return candidate
    return None


def load_seen_text(checkpoint: Checkpoint | None) -> tuple[str, list[str]]:
    """Return the text that checkpoint was trained on, and a note if any is missing."""
    if checkpoint is None:
        return "", [MISSING_CORPUS_NOTE]
    path, metadata = checkpoint.path, checkpoint.metadata
    text, notes = "", list[str]()
    if metadata.base:
        text, notes = load_seen_text(find_base_checkpoint(metadata.base))
    try:
        corpus = load_training_corpus(path, metadata)
    except WorkshopError:
        return text, [MISSING_CORPUS_NOTE]
    own_text = Split(corpus, metadata.validation_spans).get_texts()[0]
    return f"{own_text}\n{text}", notes


def describe_exclusion(text: str, unseen_text: str) -> str:
    return (
        f"Left out {len(text) - len(unseen_text):,} of {len(text):,} validation "
        "characters, because the model has already been trained on them."
    )


def separate_validation(corpus: Corpus, validation_text: str) -> Split:
    """Train on all of corpus, except for passages that validation_text also has."""
    training_text = remove_overlap(corpus.text, validation_text)
    if len(training_text) < MIN_TRAINING_CHARACTERS:
        raise WorkshopError(
            f"The validation text contains nearly all of {corpus.name}. Give "
            "`validation_data` that is not part of the training data."
        )
    if training_text == corpus.text:
        return Split(corpus, (), validation_text)
    reduced = replace(Corpus.from_text(corpus.name, training_text), notes=corpus.notes)
    return Split(reduced, (), validation_text).add_notes(
        f"Removed {len(corpus.text) - len(training_text):,} characters of training "
        "text that the validation text also has."
    )


def choose_split(
    corpus: Corpus, validation: Corpus | None, base: Checkpoint | None
) -> Split:
    """Split corpus for a new run. base is the checkpoint that it fine-tunes."""
    if base and base.metadata.corpus_sha256 == corpus.sha256 and not validation:
        return load_split(base, corpus)
    if validation:
        notes = [f"Validation data: {note}" for note in validation.notes]
        split = separate_validation(corpus, validation.text).add_notes(*notes)
    else:
        split = Split(corpus, choose_validation_spans(corpus))
    if not base:
        return split
    seen_text, notes = load_seen_text(base)
    split, text = split.add_notes(*notes), split.get_texts()[1]
    unseen_text = remove_overlap(text, seen_text)
    if unseen_text == text:
        return split
    if len(unseen_text) >= max(MIN_VALIDATION_CHARACTERS, len(text) // 20):
        split = replace(split, separate_validation=unseen_text)
        return split.add_notes(describe_exclusion(text, unseen_text))
    if validation:
        raise WorkshopError(
            f"The base model has already been trained on {validation.name}. Give "
            "other `validation_data`."
        )
    return separate_validation(corpus, load_split(base).get_texts()[1]).add_notes(
        "The base model has already been trained on this text, so the validation "
        "text is the base model's own held-out text."
    )


def validate_same_validation(split: Split, validation: Corpus) -> None:
    """Raise unless split's validation text came from validation."""
    stored = split.separate_validation
    if stored != validation.text and (
        stored is None or remove_overlap(stored, validation.text).strip()
    ):
        raise WorkshopError(
            f"The run does not validate on {validation.name}. Omit `validation_data` "
            "to resume it."
        )


def select_scorable_text(
    checkpoint: Checkpoint, corpus: Corpus
) -> tuple[str, list[str]]:
    """Return the text that checkpoint can encode and has not seen, with notes."""
    seen_text, notes = load_seen_text(checkpoint)
    text = remove_overlap(corpus.text, seen_text)
    if len(text.strip()) < MIN_VALIDATION_CHARACTERS // 2:
        raise WorkshopError(
            f"The model has already been trained on {corpus.name}, so its loss there "
            "would mislead. Give other `data`, or none to score its held-out text."
        )
    if text != corpus.text:
        notes.append(describe_exclusion(corpus.text, text))
    if checkpoint.tokenizer.kind != "char":
        return text, notes
    unknown = sorted(set(text).difference(checkpoint.tokenizer.vocabulary))
    known_text = text.translate(dict.fromkeys(map(ord, unknown)))
    skipped_count = len(text) - len(known_text)
    examples = ", ".join(map(repr, unknown[:10])) + ", ..." * (len(unknown) > 10)
    if skipped_count > MAX_UNKNOWN_FRACTION * len(text):
        raise WorkshopError(
            f"{skipped_count / len(text):.0%} of {corpus.name} is outside the model's "
            f"vocabulary: {examples}. Fine-tune the model on such text first, or "
            "score a model with a BPE."
        )
    if skipped_count:
        notes.append(
            f"Skipped {skipped_count:,} characters outside the vocabulary: {examples}."
        )
    return known_text, notes
