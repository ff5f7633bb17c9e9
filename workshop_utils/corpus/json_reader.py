"""Read one field of a JSON or JSONL file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from workshop_utils.corpus.fields import (
    SAMPLE_SIZE,
    choose_field,
    classify_field,
    is_prose,
)
from workshop_utils.errors import WorkshopError

MAX_DEPTH = 64
WHITESPACE = re.compile(r"\s*")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # half of an emoji, in truncated text
KeyPath = tuple[str | None, ...]  # object keys; None matches every key


def exceeds_depth(value: Any) -> bool:
    containers = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        containers = [
            child
            for parent in containers
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(containers)


def parse_values(text: str) -> Iterator[Any]:
    """Yield each top-level value: one for JSON, one for each line of JSONL."""
    decoder, end = json.JSONDecoder(strict=False, parse_int=float), 0
    while (start := WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
            bracket_count = text.count("[", start, end) + text.count("{", start, end)
            if bracket_count > MAX_DEPTH and exceeds_depth(value):
                raise RecursionError
        except json.JSONDecodeError as error:
            raise WorkshopError(
                f"is not valid JSON at line {error.lineno:,}, column {error.colno:,} "
                f"({error.msg}). Correct it, or export it again."
            ) from None
        except RecursionError:
            raise WorkshopError(
                f"is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it."
            ) from None
        yield value


def join_lines(value: Any) -> str | None:
    """Return a string, a list of lines or a list of stanzas as text, or else None."""
    if not isinstance(value, list):
        return value if isinstance(value, str) else None
    parts = [part for part in map(join_lines, value) if part is not None]
    if not parts or len(parts) < len(value):
        return None
    parts = [part.removesuffix("\n") for part in parts]
    return ("\n\n" if any("\n" in part for part in parts) else "\n").join(parts)


def is_collection(mapping: dict[str, Any]) -> bool:
    """Return whether the keys are data, such as ids or titles, not field names."""
    keys, values = list(islice(mapping, 20)), list(islice(mapping.values(), 20))
    if keys and all(key.isdigit() for key in keys):
        return True
    name_count = sum(" " not in key and bool(classify_field(key)) for key in keys)
    if len(keys) < 2 or 4 * name_count >= len(keys):
        return False
    if all(isinstance(value, dict) for value in values):
        shared_keys = set(values[0]).intersection(*values)
        return any(not key.isdigit() for key in shared_keys)
    if all(value and isinstance(value, list) for value in values) and len(keys) > 2:
        return True
    return len(keys) > 4 and all(is_prose([join_lines(v) or ""]) for v in values)


def find_texts(
    value: Any, in_record: bool, field: KeyPath | None = None, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and text of each value of field, or of a sample of all fields."""
    limit = SAMPLE_SIZE if field is None else None
    if isinstance(value, dict):
        if field is None:
            is_wildcard = not in_record and is_collection(value)
            keys = list(islice(value, limit))
        elif len(path) < len(field):
            is_wildcard = (step := field[len(path)]) is None
            keys = list(value) if step is None else [step]
        else:
            return
        for key in keys:
            child_path = (*path, None if is_wildcard else key)
            is_record = in_record or is_wildcard
            yield from find_texts(value.get(key), is_record, field, child_path)
        return
    # Outside a record, a list of strings is a list of documents, unless it is "lines".
    is_one_text = in_record or isinstance(value, str)
    is_one_text = is_one_text or bool(path and classify_field(path[-1] or ""))
    if is_one_text and (text := join_lines(value)) is not None:
        if field is None or path == field:
            yield path, text
    elif isinstance(value, list):
        for item in islice(value, limit):
            yield from find_texts(item, True, field, path)


def read_json(text: str, column: str | None) -> tuple[list[str], str]:
    """Return each record's text, and the name of the field that holds it."""
    values = parse_values(text)
    first_values = list(islice(values, SAMPLE_SIZE))
    in_record = len(first_values) > 1
    samples, paths = defaultdict(list), {}
    for value in first_values:
        for path, sample in find_texts(value, in_record):
            name = ".".join(filter(None, path)) or "(values)"
            paths[name] = path
            samples[name].append(sample)
    name = choose_field(samples, column)
    return [
        LONE_SURROGATE.sub("", document)
        for value in chain(first_values, values)
        for _, document in find_texts(value, in_record, paths[name])
    ], name
