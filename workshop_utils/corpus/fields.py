"""Choose the text field of a table or a JSON file."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from functools import lru_cache

from workshop_utils.errors import WorkshopError

SAMPLE_SIZE = 1_000  # records from which the field is chosen
DOMINANCE = 4  # a field is clearly the text if it is this many times longer
MAX_LISTED_FIELDS = 20
TEXT_NAME = re.compile(
    r"\b(?:text|content|body|poem|lyrics?|verses?|lines?|stanzas?|paragraphs?|haiku"
    r"|message|quote|story|tweet)\b"
)
METADATA_NAME = re.compile(
    r"\b(?:id|uuid|url|link|date|time|timestamp|year|type|title|tags?|genre|count"
    r"|number|(?:user)?names?|aut[hoe]+u?rs?|poet|artist|writer|user|sender|from|bio"
    r"|e?mail|(?:tele)?phone|add?ress?e?s?|street|city|location|licen[sc]e)\b"
)


@lru_cache(maxsize=4096)
def classify_field(name: str) -> str:
    """Return "metadata", "text" or "" for a name such as "songs.lyricsUrl"."""
    leaf = name.rstrip(".").rpartition(".")[2]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]", " ", leaf).lower()
    if METADATA_NAME.search(words):
        return "metadata"
    return "text" if TEXT_NAME.search(words) else ""


def is_prose(values: Sequence[str]) -> bool:
    """Return whether values are sentences, unlike ids, names, URLs or addresses."""
    sample = "".join(value[:200] for value in values)
    # A script without spaces has about one word for every two characters.
    word_count = len(re.findall(r"\s+|[\u0e00-\u0eff\u3040-\u9fff]{2}", sample))
    digit_count = sum(map(str.isdigit, sample))
    return word_count >= 3 * len(values) and digit_count < 0.1 * len(sample)


def choose_field(samples: Mapping[str, Sequence[str]], column: str | None) -> str:
    """Return the key of samples that column names, or else the evident text field."""
    if column is not None:
        key = column.strip().casefold()
        matches = [name for name in samples if name.casefold() == key] or [
            name for name in samples if name.casefold().endswith("." + key)
        ]
        problem = f"has no single field named {column!r}"
    else:
        sizes = {
            name: sum(map(len, values))
            for name, values in samples.items()
            if classify_field(name) == "text"
            or (not classify_field(name) and (len(samples) == 1 or is_prose(values)))
        }
        largest = max(sizes.values(), default=0)
        matches = [name for name, size in sizes.items() if size * DOMINANCE > largest]
        named = [name for name in sizes if classify_field(name)]
        # A name decides among fields of similar size, and is never overruled silently.
        matches = [name for name in matches if name in named] or matches + [
            name for name in named if is_prose(samples[name])
        ]
        if [name.casefold() for name in samples] == ["name"]:  # a list of names
            matches = list(samples)
        problem = "has several text fields" if matches else "has no evident text field"
    if len(matches) == 1:
        return matches[0]
    if not samples:
        raise WorkshopError("has no records that contain text. Choose another file.")
    listing = reprlib.Repr(maxlist=MAX_LISTED_FIELDS, maxstring=60).repr(list(samples))
    raise WorkshopError(f"{problem}. Set `column` to one of {listing[1:-1]}.")
