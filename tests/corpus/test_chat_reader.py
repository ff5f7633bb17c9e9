import pytest

from tests.corpus.samples import make_zip, read_file

TIMESTAMPS = [
    "1/8/27, 9:05\u202fPM - ",
    "08/01/2027, 21:05 - ",
    "08.01.27, 21:05 - ",
    "8/1/27 9:05\xa0p.\xa0m. - ",
    "08-01-2027 21:05 - ",
    "8.1.2027 klo 21.05 - ",
    "2027-01-08 21:05 - ",
    "2027/1/8 下午9:05 - ",
    "2027. 1. 8. 오후 9:05 - ",
    "٨\u200f/١\u200f/٢٠٢٧، ٩:٠٥ م - ",
    "[1/8/27, 9:05:33\u202fPM] ",
    "[08.01.27, 21:05:33] ",
    "[08/01/2027 à 21:05:33] ",
    "[21:05, 08/01/2027] ",
]
MESSAGES = [
    "Messages and calls are end-to-end encrypted.",
    "Ann Lee: Note: two lines\nand no sender - here",
    'Ann Lee changed the subject to "Plans: June"',
    "+44 7700 900123: <Media omitted>",
    "Ann Lee: <Medien ausgeschlossen>",
    "Ann Lee: IMG-20270108-WA0001.jpg (Datei angehängt)\nA caption",
    "Ann Lee: This message was deleted",
    "Ann Lee: location: https://maps.example.com/?q=51.5,-0.1",
    "Group: \u200eAnn Lee added Bo",
    "~\u202fBo: See you at 10:30 🙂 <This message was edited>",
    "Bo: Fine \u200e<This message was edited>",
    "Bo: Ask @447700900123 or @\u2068Ann Lee\u2069 today",
    "Bo: Call +44 (7700) 900-123 or write ann.lee@example.com soon",
]
EXPECTED = (
    "Note: two lines\nand no sender - here\n",
    "A caption\n",
    "See you at 10:30 🙂\n",
    "Fine\n",
    "Ask or today\n",
    "Call or write soon\n",
)


def make_export(timestamp):
    text = "".join(f"{timestamp}{message}\r\n" for message in MESSAGES)
    return f"{text}\u200e{timestamp}Bo: a.pdf • \u200e3 pages \u200edocument omitted"


@pytest.mark.parametrize("timestamp", TIMESTAMPS)
def test_export_gives_messages_without_senders_or_contacts(timestamp):
    assert read_file("WhatsApp Chat.txt", make_export(timestamp)).documents == EXPECTED


def test_zipped_export_is_read_without_its_attachments():
    members = {
        "a.txt": "Attached",
        "Ann.vcf": "TEL",
        "_chat.txt": make_export(TIMESTAMPS[-3]),
    }
    assert read_file("a.zip", make_zip(members)).documents == EXPECTED


def test_diary_with_timestamps_is_plain_text():
    text = "08/01/2027, 21:05 - Walked home.\n" * 5 + "09/01/2027, 08:00 - Note: rain\n"
    assert read_file("a.txt", text).text == text
