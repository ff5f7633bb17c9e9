import pytest

from tests.corpus.samples import CYRILLIC, make_poems, read_file
from tests.helpers import get_shared_text
from workshop_utils.errors import WorkshopError

GERMAN = (
    "Über den Hügeln träumt ein später Mond,\n"
    "Die Vögel schweigen, müde von der Reise;\n\n"
    "Wer draußen vor dem kleinen Café wohnt,\n"
    "Der hört die Bäche flüstern, süß und leise.\n"
) * 10
QUOTED = GERMAN + "„Gute Nacht, wie süß“ – und weiter nichts…\n"
ASCII = "Plain words, line after line.\n" * 20


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252", "latin-1"]
)
def test_encoding_is_detected(encoding, line_end):
    text = GERMAN if encoding == "latin-1" else QUOTED
    raw = text.replace("\n", line_end).encode(encoding)
    assert read_file("a.txt", raw).text == text


def test_ascii_in_utf16_without_bom_is_not_read_as_utf8():
    assert read_file("a.txt", ASCII.encode("utf-16-le")).text == ASCII


@pytest.mark.parametrize("encoding", ["gb18030", "big5", "shift_jis"])
def test_multibyte_legacy_encoding_is_not_read_as_utf8(encoding):
    text = "床前明月光，疑是地上霜。\n白日依山尽，黄河入海流。\n" * 40
    text = {
        "big5": text.replace("尽", "盡").replace("黄", "黃"),
        "shift_jis": "ふるいけや蛙とびこむ水の音。\n夏草やつわものどもが夢の跡。\n"
        * 40,
    }.get(encoding, text)
    assert read_file("a.txt", text.encode(encoding)).text == text


def test_russian_in_windows_1251_is_detected():
    text = get_shared_text("pushkin_onegin.txt").read_text("utf-8")[:5000] + ".\n"
    raw = text.encode("cp1251", "ignore")
    assert read_file("a.txt", raw).text == raw.decode("cp1251")


def test_one_late_accent_decides_the_encoding():
    text = ASCII * 500 + "Then a café.\n"
    assert read_file("a.txt", text.encode("cp1252")).text == text


@pytest.mark.parametrize("text", [QUOTED, ASCII + "café\n", "Мороз и солнце\n" * 20])
@pytest.mark.parametrize("stray_count", [1, 5])
def test_stray_bytes_do_not_change_how_utf8_is_read(text, stray_count):
    corpus = read_file("a.txt", text.encode() + b"That\x92s all.\n" * stray_count)
    assert corpus.text == text + "That’s all.\n" * stray_count
    assert f"line {text.count('\n') + 1})" in corpus.notes[0]


def test_utf8_mixed_with_another_script_encoding_is_refused_by_line():
    first, second = make_poems(2, alphabet=CYRILLIC)
    raw = (first * 3).encode() + b"\n" + second.encode("cp1251")
    with pytest.raises(WorkshopError, match="a.txt mixes UTF-8.*line 11"):
        read_file("a.txt", raw)


def test_explicit_encoding_is_used_and_reported():
    corpus = read_file("a.txt", GERMAN.encode("cp850"), encoding="cp850")
    assert (corpus.text, corpus.notes) == (GERMAN, ("Read as cp850.",))


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("utf-8", "not utf-8 text: line 21 has the byte 0x92.*`encoding`"),
        ("klingon", "no encoding called"),
        ("base64", "no encoding called"),
    ],
)
def test_wrong_encoding_is_refused(encoding, message):
    with pytest.raises(WorkshopError, match=message):
        read_file("a.txt", ASCII.encode() + b"That\x92s all.", encoding=encoding)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7\n" + b"stream " * 500, "is a PDF"),
        (b"\xd0\xcf\x11\xe0" + bytes(2000), "is a Word or Excel file"),
        (b"{\\rtf1\\ansi " + b"verse " * 500, "RTF"),
        (b"From: <Saved by Blink>\r\n", "MHTML"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not look like text"),
    ],
    ids=["pdf", "doc", "rtf", "mhtml", "png"],
)
def test_unsupported_content_is_refused_with_a_remedy(content, message):
    with pytest.raises(WorkshopError, match=f"a.txt.*{message}.*plain text"):
        read_file("a.txt", content)
