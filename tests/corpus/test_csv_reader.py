import csv

import pytest

from tests.corpus.samples import POEMS, TEXT, make_rows, make_table, read_file
from workshop_utils.errors import WorkshopError

ROWS = make_rows(POEMS)
LINES = [poem.partition("\n")[0] for poem in POEMS]
LINES_TEXT = "\n\n".join(LINES) + "\n"
TABLES = {
    "bom": "\ufeff" + make_table(ROWS),
    "utf-16": make_table(ROWS, delimiter="\t").encode("utf-16"),
    "sep line": "sep=;\r\n" + make_table(ROWS, delimiter=";"),
    "pipes": make_table(ROWS, delimiter="|"),
    "all quoted": make_table(ROWS, quoting=csv.QUOTE_ALL),
    "title": make_table([["My poems"], [], *ROWS]),
    "title that is a field name": make_table([["Lyrics"], *ROWS]),
    "padded title": make_table([["Poem list", "", ""], ["", "", ""], *ROWS]),
    "title with a date": make_table([["Exported", "2027-01-08", "by me"], *ROWS]),
    "empty rows": make_table([*ROWS[:3], [], ["", "", ""], [99, "A", ""], *ROWS[3:]]),
    "empty columns": make_table(["", *row, ""] for row in ROWS),
    "repeated header": make_table([*ROWS[:5], ROWS[0], *ROWS[5:]]),
    "pandas index": make_table([["", "text"], *enumerate(POEMS)]),
    "no header": make_table(ROWS[1:]),
    "single column without header": make_table([poem] for poem in POEMS),
    "german names": make_table([["Nr", "Verfasser", "Gedicht"], *ROWS[1:]]),
    "survey": make_table(
        [["Timestamp", "Email Address", "Please paste the poem that you wrote here"]]
        + [["1/8/2027 9:05", "a@example.com", poem] for poem in POEMS]
    ),
    "long address": make_table(
        [["poem_title", "address", "Gedicht"]]
        + [["A title", "The Old Mill by the long lane " * 9, poem] for poem in POEMS]
    ),
}


@pytest.mark.parametrize("variant", TABLES)
def test_table_variant_gives_one_document_per_row(variant):
    corpus = read_file("POEMS.CSV", TABLES[variant])
    assert corpus.documents == tuple(poem + "\n" for poem in POEMS)


def test_chosen_field_is_reported():
    notes = read_file("a.csv", make_table(ROWS)).notes
    assert notes[1] == "Took the text from the field 'poem' (12 records)."


def test_spaces_after_delimiters_are_skipped():
    text = "id, poem\n" + "".join(f'7, "{poem}"\n' for poem in POEMS)
    assert read_file("a.csv", text).text == TEXT


def test_unquoted_commas_in_a_single_column_are_text():
    lines = [line.replace(" ", ", ", 1).rstrip(",") for line in LINES]
    corpus = read_file("a.csv", "text\n" + "\n".join(lines))
    assert corpus.text == "\n\n".join(lines) + "\n"


@pytest.mark.parametrize("index", [0, 150])
def test_quotation_marks_in_unquoted_tsv_are_text(index):
    lines = LINES * 15
    lines[index] = '"Hello," she said.'
    text = "id\ttext\n" + "".join(f"7\t{line}\n" for line in lines)
    assert read_file("a.tsv", text).text == "\n\n".join(lines) + "\n"


def test_cell_may_exceed_the_csv_module_limit():
    poem = (TEXT * 100).strip()
    assert read_file("a.csv", make_table(make_rows([poem]))).text == poem + "\n"


def test_long_commentary_does_not_overrule_the_named_field():
    rows = [["haiku", "analysis"], *([line, TEXT] for line in LINES)]
    with pytest.raises(WorkshopError, match="several text fields"):
        read_file("a.csv", make_table(rows))


def test_list_of_names_is_read():
    assert read_file("a.csv", "name\nemma\nava\n").documents == ("emma\n", "ava\n")


@pytest.mark.parametrize("header", [("original", "translation"), ("poem", "text")])
def test_ambiguous_table_is_refused_until_column_is_set(header):
    text = make_table(
        [
            ("id", *header),
            *((7, *pair) for pair in zip(POEMS, POEMS[::-1], strict=True)),
        ]
    )
    listing = f"`column` to one of 'id', '{header[0]}', '{header[1]}'"
    with pytest.raises(WorkshopError, match=f"a.csv has several text.*{listing}"):
        read_file("a.csv", text)
    assert read_file("a.csv", text, column=header[0].upper()).text == TEXT


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        (make_table(ROWS), "verse", "no single field named 'verse'.*'author', 'poem'"),
        ("id,author,email\n1,A. B. C. Writer,a@example.com\n", None, "no evident"),
        ("id,wohnort\n1,12 Mill Lane Flat 4 90210\n", None, "no evident"),
        ("id,poem\n", None, "no records"),
        ('id,poem\n1,a\n2,b\n3,"open\n4,d\n', None, "quotation mark.*line 4"),
        ("id,poem\n1,a\n2,b\n3,c, d\n4,e\n", None, "3 cells in the row at line 4"),
    ],
    ids=["unknown column", "metadata", "address", "empty", "quote", "extra cell"],
)
def test_unusable_table_is_refused(text, column, message):
    with pytest.raises(WorkshopError, match=message):
        read_file("a.csv", text, column=column)
