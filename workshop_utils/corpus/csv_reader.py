"""Read one column of a CSV or TSV file."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from workshop_utils.corpus.fields import SAMPLE_SIZE, choose_field, classify_field
from workshop_utils.errors import WorkshopError

Row = list[str]
Dialect = tuple[str, bool]  # the delimiter, and whether cells may be quoted
DIALECTS = [("\t", True), ("\t", False), (";", True), (",", True), ("|", True)]
SINGLE_COLUMN = "\x1f"  # a delimiter that no text contains
MAX_LABEL_LENGTH = 30


def parse_rows(text: str, dialect: Dialect) -> Iterator[tuple[int, Row]]:
    """Yield the first line number and the cells of each row that is not empty."""
    delimiter, quoted = dialect
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        (line[0] for line in re.finditer(r".*\n|.+", text)),  # StringIO would copy
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=bool(re.match(rf'[^"\n]*[{delimiter}] ', text[:200])),
        strict=True,
    )
    line_number = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error:
        raise WorkshopError(
            f"has an unbalanced quotation mark in the row at line {line_number:,}. "
            "Correct it, or export the table again as CSV."
        ) from None


def score_dialect(text: str, dialect: Dialect) -> float:
    """Return the fraction of rows, after any title, that have the commonest width."""
    rows = []
    try:
        for _, row in islice(parse_rows(text, dialect), 100):
            rows.append(row)
    except WorkshopError:  # a wrong delimiter misplaces quotation marks
        rows.append([])
    widths = list(map(len, rows))
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0
    width, count = counts.most_common(1)[0]
    title_count = widths.index(width)
    # Under the lone header "text", commas are punctuation.
    if title_count and rows[0][0].isalpha() and classify_field(rows[0][0]) == "text":
        count *= any(c.isalpha() and classify_field(c) for c in rows[title_count])
    return count / (len(widths) - 0.9 * min(title_count, 5))


def find_header(rows: list[Row], column: str | None) -> int | None:
    """Return the index of the header, which may follow a title, or None."""
    counts = Counter(i for row in rows for i, cell in enumerate(row) if cell.strip())
    used = [index for index, count in counts.items() if 2 * count > len(rows)]
    required = sorted(used)[len(used) > 1 :]  # pandas leaves its index column unnamed
    candidates = [
        (index, [cell.strip() for cell in row if cell.strip()])
        for index, row in enumerate(rows[:10])
        if all(i < len(row) and row[i].strip() for i in required)
    ]
    best_index, best_score = None, 0.0
    for rank, (index, cells) in enumerate(candidates[:3]):
        if any("\n" in cell or not re.search(r"[^\d\s./:-]", cell) for cell in cells):
            continue  # data: a cell has several lines, a number or a date
        labels = [cell for cell in cells if len(cell) <= MAX_LABEL_LENGTH]
        score = sum(bool(classify_field(c)) / len(c.split()) for c in labels)
        score += 10 * (str(column).casefold() in map(str.casefold, cells))
        score += 0.1 * (rank == 0 and labels == cells and len(used) > 1)
        if score > best_score and (rank == 0 or score >= 1):
            best_index, best_score = index, score
    return best_index


def read_column(text: str, dialect: Dialect, column: str | None) -> tuple[Row, str]:
    rows = [row for _, row in islice(parse_rows(text, dialect), SAMPLE_SIZE)]
    header_index = find_header(rows, column)
    start = 0 if header_index is None else header_index + 1
    header = rows[start - 1] if start else [""] * max(map(len, rows), default=0)
    samples, indices = {}, {}
    for index, label in enumerate(header):
        name = label.strip()
        name = name if name and name not in samples else f"column {index + 1}"
        cells = (row[index] for row in rows[start:] if index < len(row))
        if values := list(filter(str.strip, cells)):
            samples[name], indices[name] = values, index
    name = choose_field(samples, column)
    documents = []
    for line_number, row in islice(parse_rows(text, dialect), start, None):
        if "".join(row[len(header) :]).strip():
            raise WorkshopError(
                f"has {len(row)} cells in the row at line {line_number:,}, and "
                f"{len(header)} columns. Quote each cell that contains {dialect[0]!r}."
            )
        if row != header:  # concatenated tables repeat their header
            documents += row[indices[name] : indices[name] + 1]
    return documents, name


def read_table(text: str, column: str | None) -> tuple[list[str], str]:
    """Return the cells of the text column, and that column's name."""
    scores = {dialect: score_dialect(text, dialect) for dialect in DIALECTS}
    dialect = max(scores, key=scores.__getitem__)
    if scores[dialect] < 0.5:
        dialect = (SINGLE_COLUMN, True)
    try:
        return read_column(text, dialect, column)
    except WorkshopError:
        if dialect[0] in ",;":
            raise
    return read_column(text, (dialect[0], False), column)  # quotes are plain text
