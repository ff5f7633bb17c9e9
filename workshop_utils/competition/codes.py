"""The code: a record as one word that survives chats, forms and links."""

import base64
import json
import re
import zlib

from workshop_utils.competition import limits
from workshop_utils.competition.record import Record, parse_record
from workshop_utils.errors import WorkshopError

PREFIX = "verse1."  # the version of this encoding; the record has its own `format`
PREFIX_PATTERN = r"verse\d{1,4}\."
CODE_PATTERN = re.compile(
    rf"{PREFIX_PATTERN}(?:(?!{PREFIX_PATTERN})[A-Za-z0-9_\s-])*+(?:\.\s*+e\s*+n\s*+d)?"
)
# What is left of a code that has lost its prefix.
FRAGMENT_PATTERN = re.compile(r"(?a)(?<![\w-])(?:[\w-]{12,}+\.end\b|[\w-]{200,}+)")
# JSON's longest escape, a surrogate pair, has 12 bytes.
MAX_JSON_BYTES = 12 * (limits.TEXT_CHARACTERS + limits.PROMPT_CHARACTERS) + 10_000


def encode_record(record: Record) -> str:
    """Return the record's code. zlib adds a checksum."""
    packed = base64.urlsafe_b64encode(zlib.compress(record.to_json().encode(), 9))
    return f"{PREFIX}{packed.decode().rstrip('=')}.end"


def find_code_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) of each code, whole or damaged, in any text."""
    remainder = CODE_PATTERN.sub(lambda match: " " * len(match[0]), text)
    matches = [*CODE_PATTERN.finditer(text), *FRAGMENT_PATTERN.finditer(remainder)]
    return sorted(match.span() for match in matches)


def decode_record(text: str) -> Record:
    """Decode the one code in `text`. White space inside the code is ignored."""
    codes = set(CODE_PATTERN.findall(text))
    if not codes and FRAGMENT_PATTERN.search(text):
        raise WorkshopError(
            f"The start of this code is missing. Copy all of it, from {PREFIX} to .end"
        )
    if len(codes) != 1:
        raise WorkshopError(f"Paste one code. It runs from {PREFIX} to .end")
    packed = "".join(codes.pop().split(".")[1].split())
    try:
        decompressor = zlib.decompressobj()
        compressed = base64.urlsafe_b64decode(packed + "==")
        serialized = decompressor.decompress(compressed, MAX_JSON_BYTES)
        if not decompressor.eof:
            raise ValueError("truncated, or larger than MAX_JSON_BYTES")
        stored = json.loads(serialized)
    except (ValueError, RecursionError, zlib.error) as error:
        raise WorkshopError(
            "This code is truncated or altered. Copy all of it again, up to .end"
        ) from error
    return parse_record(stored)
