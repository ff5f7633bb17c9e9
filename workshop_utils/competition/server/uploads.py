"""Receive entry files, and import files and texts of codes for the host."""

import codecs
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workshop_utils.competition import limits
from workshop_utils.competition.codes import decode_record, find_code_spans
from workshop_utils.competition.entry_file import (
    FILE_TOO_LARGE,
    read_header_size,
    read_record,
    validate_weights,
)
from workshop_utils.competition.server.database import Database
from workshop_utils.competition.server.entries import (
    HOST,
    AmbiguousTargetError,
    Outcome,
    submit_record,
)
from workshop_utils.errors import WorkshopError

MAX_CODES = 2 * limits.ENTRIES
Report = list[tuple[str, Outcome]]  # each outcome, after its file or row


@contextmanager
def receive_file(
    database: Database, source: IO[bytes], size: int, name: str
) -> Iterator[Path]:
    """Yield a copy of `source`, kept if an entry uses it. Errors call it `name`."""
    if size > limits.FILE_BYTES:
        raise WorkshopError(FILE_TOO_LARGE)
    directory = database.upload_directory
    if shutil.disk_usage(directory).free < size + limits.RESERVED_DISK_BYTES:
        raise WorkshopError("The host's disk is nearly full. Tell the host.")
    path = directory / f"upload-{secrets.token_hex(8)}.entry"
    try:
        with path.open("wb") as file:
            shutil.copyfileobj(source, file, 2**20)
            file.flush()
            os.fsync(file.fileno())
        yield path
    except WorkshopError as error:
        error.args = (str(error).replace(str(path), name),)
        raise
    finally:
        database.delete_unused_file(path.name)


def attach_file(
    database: Database, path: Path, weights_sha256: str, browser: str | None
) -> Outcome | None:
    """Queue `path` for each entry that names its weights. Return None if none does."""
    with database.transaction() as state:
        entries = state.entries.values()
        matches = [e for e in entries if e.record.weights_sha256 == weights_sha256]
        if not (unverified := [entry for entry in matches if not entry.passed]):
            return Outcome("Its model is already verified.") if matches else None
        max_uploads = float("inf") if browser is HOST else limits.UPLOADS_PER_ENTRY
        accepted = [e for e in unverified if e.upload_count < max_uploads]
        for entry in accepted:
            count = entry.upload_count + 1
            database.update_entry(
                entry.number, file=path.name, queued=time.time(), uploads=count
            )
    if not accepted:
        raise WorkshopError(
            f"No. {unverified[0].number} has reached the limit of {max_uploads} "
            "uploads. The host can still add the file."
        )
    numbers = ", ".join(f"No. {entry.number}" for entry in accepted)
    return Outcome(f"The file is queued to verify {numbers}.")


def submit_file(
    database: Database,
    path: Path,
    browser: str | None,
    target: int | None = None,
    verify_only: bool = False,
) -> Outcome:
    """Enter the file's poem unless `verify_only`, and use its weights in any case."""
    record = read_record(path)
    validate_weights(path, record)
    try:
        entered = (
            None if verify_only else submit_record(database, record, browser, target)
        )
    except WorkshopError as error:
        attached = attach_file(database, path, record.weights_sha256, browser)
        if not attached or isinstance(error, AmbiguousTargetError):
            raise
        return Outcome(f"{error} {attached.message}", "warning")
    try:
        attached = attach_file(database, path, record.weights_sha256, browser)
    except WorkshopError as error:
        if entered is None:
            raise
        raise WorkshopError(f"{entered.message} {error}") from error
    if entered and attached:
        return Outcome(f"{entered.message} {attached.message}", entered.level)
    if outcome := entered or attached:
        return outcome
    raise WorkshopError(
        "This file's model generated none of the entries. Send the file that was made "
        "with your code."
    )


def quote_row(text: str, start: int, end: int) -> str:
    """Return the line around the code text[start:end], with all codes abbreviated."""
    code = text[start:end].strip()
    before = text[max(start - 60, 0) : start].rpartition("\n")[2]
    after = text[start + len(code) :][:40].partition("\n")[0]
    row = f"{before}{code[:10]}…{code[-12:]}{after}"
    return " ".join(re.sub(r"(?a)[\w-]{30,}", "…", row).split())


def import_codes(database: Database, text: str, name: str) -> Report:
    spans, report = find_code_spans(text), []
    if not 0 < len(spans) <= MAX_CODES:
        raise WorkshopError(
            f"Found {len(spans):,} codes. Give entry files, or a text with 1 to "
            f"{MAX_CODES:,} codes in it."
        )
    line_number, previous = 1, 0
    for start, end in spans:
        line_number, previous = line_number + text.count("\n", previous, start), start
        extra_lines = text[start:end].strip().count("\n")
        lines = f"{line_number}" + f" to {line_number + extra_lines}" * bool(
            extra_lines
        )
        source = f"{name}, line {lines} ({quote_row(text, start, end)})"
        try:
            record = decode_record(text[start:end])
            source += f", by {record.author}"
            report.append((source, submit_record(database, record, HOST)))
        except WorkshopError as error:
            report.append((source, Outcome(str(error), "error")))
    return report


def import_file(database: Database, source: IO[bytes], size: int, name: str) -> Report:
    """Import an entry file, or a text file with codes."""
    try:
        with receive_file(database, source, size, name) as path:
            if read_header_size(path) is not None or size > limits.CODES_BYTES:
                return [(name, submit_file(database, path, HOST))]
            data = path.read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
        return import_codes(database, text.replace("\0", ""), name)
    except WorkshopError as error:
        return [(name, Outcome(str(error), "error"))]


def import_directory(database: Database, directory: str | Path) -> Report:
    """Import every file that is not hidden. One bad file never stops the others."""
    directory, report = Path(directory).expanduser().absolute(), []
    if not directory.is_dir():
        raise WorkshopError(f"There is no directory {directory}. Check the path.")
    for path in sorted(directory.rglob("*")):
        name = path.relative_to(directory).as_posix().encode(errors="replace").decode()
        is_skipped = "/." in f"/{name}" or database.directory in path.parents
        if path.is_file() and not is_skipped:
            try:
                with path.open("rb") as file:
                    report += import_file(database, file, path.stat().st_size, name)
            except OSError as error:
                report.append((name, Outcome(f"{error.strerror}.", "error")))
    return report


def save_report(database: Database, report: Report) -> None:
    """Keep the newest outcome of each source, for the desk."""
    with database.transaction(changes_state=False):
        for source, outcome in report:
            sql = "REPLACE INTO imports VALUES (?, ?, ?)"
            database.query(sql, source, outcome.level, outcome.message)
