import pytest

from tests.corpus.samples import read_file

EXPECTED = "One & two\nthree\n\nFour’s\nfive\n"
STANZAS = "<p>One &amp;\n <i>two</i><br>\nthr&shy;ee</p><p>Four&#8217;s<br />five</p>"
PAGES = {
    "saved page": "<!DOCTYPE html><!-- saved from url --><head><title>T</title>"
    "<script>if (a < b) document.write('<p>x</p>')</script><style>p {}</style>"
    "<body><header>Site</header><nav><ul><li>Home<li>About</ul></nav>"
    f"<div style='display: none'>Cookies</div>{STANZAS}<button>Share</button>"
    "<address>1 Mill Lane</address><footer>2027</footer>",
    "main": f"<div>Menu</div><main>{STANZAS}</main><div>Related</div>",
    "unclosed tags": "<p hidden>x<p>One &amp; two<br>three<p>Four’s<br>five",
    "pre": "<pre>\nOne &amp; two\nthree\n\nFour’s\nfive\n</pre>",
    "pre-wrap": f"<div style='white-space: pre-wrap'>{EXPECTED}</div>",
    "divs": "<div>One &amp; two</div><div>three</div><div><br></div>"
    "<div>Four’s</div><div>five</div>",
    "stanza divs": "<div class=stanza><div>One &amp; two</div><div>three"
    "<span class=pagenum>[5]</span></div></div>"
    "<div class=stanza><div>Four’s</div><div>five</div></div>",
    "word": "<!--[if gte mso 9]><xml><o:Author>A</o:Author></xml><![endif]-->"
    + "".join(
        f"<p class=MsoNormal>{line or '&nbsp;'}<o:p></o:p></p>\r\n"
        for line in EXPECTED.splitlines()
    ),
    "table": "<table><tr><td>One &amp;<td>two</tr><tr><td>three</table>"
    "<ul><li>Four’s<li>five</ul>",
    "declared encoding": f"<meta charset=windows-1252><pre>{EXPECTED}".encode("cp1252"),
}


@pytest.mark.parametrize("variant", PAGES)
def test_page_gives_its_visible_text(variant):
    assert read_file("a.HTM", PAGES[variant]).text == EXPECTED


def test_no_break_spaces_indent_lines():
    assert read_file("a.html", "<p>a<br>\n&nbsp;\xa0b</p>").text == "a\n  b\n"


def test_deep_nesting_is_read():
    assert (
        read_file("a.html", "<div><b>" * 20_000 + "a" + "</i>" * 20_000).text == "a\n"
    )
