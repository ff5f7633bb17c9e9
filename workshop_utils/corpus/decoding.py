"""Decode a file's bytes."""

import re

from workshop_utils.errors import WorkshopError

REMEDY = "Save it as plain text (.txt) and try again."
UNSUPPORTED_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"\xd0\xcf\x11\xe0": "a Word or Excel file in a binary or encrypted format",
    b"{\\rtf": "a rich text (RTF) file",
    b"From: <Saved by": "a single-file web archive (MHTML)",
}
# Latin accents and punctuation in UTF-8. Western legacy text has no such sequences.
UTF8_LATIN = re.compile(rb"(?:\xc2|\xc3|\xe2\x80)[\x80-\xbf]")
STRAY_BYTES = re.compile("[\udc80-\udcff]+")  # as decoded by surrogateescape
MAX_STRAY_RUN = 3


def is_mostly_utf8(raw: bytes) -> bool:
    """Return whether raw, which is invalid UTF-8, is UTF-8 with stray bytes."""
    valid_text = raw.decode(errors="ignore")
    ascii_count = len(valid_text.encode("ascii", "ignore"))
    stray_count = len(raw) - len(valid_text.encode())
    if len(valid_text) - ascii_count >= stray_count:
        return True
    return ascii_count > 0.9 * len(raw) and bool(UTF8_LATIN.search(raw))


def decode_stray_bytes(match: re.Match[str]) -> str:
    if len(match[0]) > MAX_STRAY_RUN:
        line_number = match.string.count("\n", 0, match.start()) + 1
        raise WorkshopError(
            f"mixes UTF-8 with another encoding at line {line_number:,}. Correct that "
            "line, and save the file as UTF-8."
        )
    return match[0].encode(errors="surrogateescape").decode("cp1252", "ignore")


def decode_bytes(raw: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text and a description of its encoding, detected if it is None."""
    for signature, kind in UNSUPPORTED_SIGNATURES.items():
        if raw.startswith(signature):
            raise WorkshopError(f"is {kind}, which is not supported. {REMEDY}")
    # UTF-16 and ISO-2022 can be valid UTF-8, but contain NUL or escape sequences.
    if not encoding and b"\0" not in raw and b"\x1b$" not in raw:
        try:
            return raw.decode(), "utf-8"
        except UnicodeDecodeError as error:
            line_number = raw.count(b"\n", 0, error.start) + 1
        if is_mostly_utf8(raw):
            text = raw.decode(errors="surrogateescape")
            return STRAY_BYTES.sub(decode_stray_bytes, text), (
                f"utf-8 with stray windows-1252 bytes (first at line {line_number:,})"
            )
    if not encoding:
        import chardet  # slow to import

        encoding = chardet.detect(raw, max_bytes=len(raw))["encoding"]
    if not encoding:
        raise WorkshopError(f"does not look like text. {REMEDY}")
    try:
        return raw.decode(encoding), encoding.lower()
    except UnicodeDecodeError as error:
        line_number = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise WorkshopError(
            f"is not {encoding} text: line {line_number:,} has the byte "
            f"{error.object[error.start]:#04x}. Correct that line, or change or omit "
            "`encoding`."
        ) from None
