import pytest

from tests.corpus.samples import read_file
from workshop_utils.errors import WorkshopError

EXPECTED = "- One & two\n1984\nIs 3 < 4?\n"
FILES = {
    "site.srt": "\ufeff1\r\n00:00:01,000 --> 00:00:02,000 X1:40\r\n"
    '{\\an8}<font color="#fff"><I>- One & two</I></font>\r\n1984\r\n\r\n\r\n'
    "2\r\n00:00:03,000 --> 00:00:04,000\r\n\r\n"
    "3 \r\n0:00:05.5 --> 0:00:06.5\r\nIs 3 < 4?\r\n"
    "4\r\n00:00:07,000 --> 00:00:08,000\r\nAdvertise here\r\nwww.example.com\r\n\r\n"
    "5\r\n00:00:09,000 --> 00:00:10,000\r\nSync and corrections by someone",
    "full.vtt": "WEBVTT - Title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
    "intro\n00:01.000 --> 00:02.000 align:start\n<v Ann>- One &amp; two</v>\n1984\n\n"
    "NOTE a comment\n\n00:02.000 --> 00:03.000\n\nlast\n00:03.000 --> 00:04.000\n"
    "<c.loud>Is 3 &lt; 4?</c>\n",
    "automatic.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n \n"
    "- One<00:00:01.500><c> &amp; two</c>\n\n"
    "00:02.000 --> 00:02.010\n- One &amp; two\n \n\n"
    "00:02.010 --> 00:03.000\n- One &amp; two\n1984\n\n"
    "00:03.000 --> 00:04.000\n1984\nIs 3 &lt; 4?\n",
}


@pytest.mark.parametrize("name", FILES)
def test_subtitles_give_the_dialogue_alone(name):
    assert read_file(name, FILES[name]).text == EXPECTED


def test_file_without_cues_is_refused():
    with pytest.raises(WorkshopError, match="a.srt has no subtitle cues"):
        read_file("a.srt", "{1}{50}Another format")
