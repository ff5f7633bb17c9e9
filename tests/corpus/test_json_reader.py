import json

import pytest

from tests.corpus.samples import POEMS, TEXT, make_records, read_file
from workshop_utils.errors import WorkshopError

RECORDS = make_records(POEMS)
LINE_LISTS = [poem.split("\n") for poem in POEMS]
LAYOUTS = {
    "strings": POEMS,
    "wrapped strings": {"version": "1", "poems": POEMS},
    "wrapped records": {"meta": {"title": "Poems"}, "data": {"items": RECORDS}},
    "lists of lines": LINE_LISTS,
    "lines field": [{"title": "A", "lines": x, "linecount": "4"} for x in LINE_LISTS],
    "nested field": [{"user": {"name": "A"}, "post": {"body": x}} for x in POEMS],
    "grouped": [
        {"name": "A", "works": RECORDS[:5]},
        {"name": "B", "works": RECORDS[5:]},
    ],
    "keyed by id": {f"k{index}x": record for index, record in enumerate(RECORDS)},
    "keyed by title": {"Story": POEMS[0]} | {poem[:12]: poem for poem in POEMS[1:]},
    "keyed by poet": {"Ann": POEMS[:4], "Bo": POEMS[4:8], "Cy": POEMS[8:]},
    "pandas columns": {
        "author": dict.fromkeys(range(12), "A. Writer"),
        "gedicht": dict(enumerate(POEMS)),
    },
    "missing values": [{"id": 1}, None, {"poem": None}, {"poem": ""}, *RECORDS],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_layout_gives_the_poems_alone(layout):
    corpus = read_file("a.JSON", "\ufeff" + json.dumps(LAYOUTS[layout], indent=1))
    assert corpus.text == TEXT
    assert len(corpus.documents) == (3 if layout == "keyed by poet" else len(POEMS))


def test_single_record_with_stanzas_is_one_document():
    record = {"author": "A. Writer", "stanzas": LINE_LISTS}
    assert read_file("a.json", json.dumps(record)).documents == (TEXT,)


def test_json_lines_are_read_from_a_json_file():
    assert read_file("a.json", "\n\n".join(map(json.dumps, RECORDS))).text == TEXT


def test_records_after_the_sample_are_read():
    records = make_records([f"Line {index}" for index in range(2500)])
    for text in json.dumps(records), "\n".join(map(json.dumps, records)):
        assert read_file("a.json", text).documents[-1] == "Line 2499\n"


def test_escapes_are_normalized_and_lone_surrogates_dropped():
    corpus = read_file("a.json", r'[{"text": "e\u0301\r\n\ud83d\ude42 \ud83d."}]')
    assert corpus.text == "é\n🙂 .\n"


def test_nested_column_is_named_by_its_path_or_last_key():
    text = json.dumps([{"poem": {"en": poem, "de": poem[::-1]}} for poem in POEMS])
    with pytest.raises(WorkshopError, match="`column` to one of 'poem.en', 'poem.de'"):
        read_file("a.json", text)
    for column in "poem.en", "en":
        assert read_file("a.json", text, column=column).text == TEXT


def test_invalid_json_is_refused_by_line():
    with pytest.raises(WorkshopError, match="a.jsonl is not valid JSON at line 2"):
        read_file("a.jsonl", '{"text": "a"}\n{"text": b}\n')


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"text":', "}")])
def test_depth_limit_is_64(opening, closing):
    assert read_file("a.json", opening * 64 + '"a"' + closing * 64).text == "a\n"
    for depth in 65, 1_000_000:
        with pytest.raises(WorkshopError, match="limit of 64 levels"):
            read_file("a.json", opening * depth + '"a"' + closing * depth)
