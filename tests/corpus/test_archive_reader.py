import struct
from zipfile import ZIP_BZIP2, ZipExtFile

import pytest

from tests.corpus.samples import (
    POEMS,
    make_docx,
    make_epub,
    make_word_paragraphs,
    make_zip,
    read_file,
)
from workshop_utils.errors import WorkshopError

DOCX = make_docx(make_word_paragraphs("A line"))
ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
ENTITY_XML = f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e10;</a>'


def declare_size(archive, size):
    """Overwrite the first member's expanded size in the central directory."""
    offset = archive.index(b"PK\x01\x02") + 24
    return archive[:offset] + struct.pack("<I", size) + archive[offset + 4 :]


def test_docx_gives_the_text_that_word_displays():
    body = (
        "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>On</w:t></w:r>"
        "<w:del><w:r><w:delText>x</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>e</w:t></w:r></w:ins>"
        "<w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom>"
        "<w:r><w:instrText>HYPERLINK</w:instrText><w:br/><w:tab/><w:t>two</w:t></w:r>"
        "</w:p><w:p><w:r><w:t>a</w:t><w:noBreakHyphen/><w:t>b</w:t></w:r></w:p>"
    )
    assert read_file("a.docx", make_docx(body)).text == "One\n\ttwo\n\na-b\n"


@pytest.mark.parametrize("name", ["a.docx", "a.epub", "a.zip"])
def test_archive_past_the_limit_is_refused_unexpanded(name, monkeypatch):
    member = {"a.docx": "word/document.xml", "a.epub": "META-INF/container.xml"}
    archive = declare_size(make_zip({member.get(name, "_chat.txt"): "x"}), 10**8 + 1)
    monkeypatch.setattr(ZipExtFile, "read", lambda *_: pytest.fail("it was expanded"))
    with pytest.raises(WorkshopError, match=f"{name} expands.*limit of 100 MB"):
        read_file(name, archive)


def test_epub_with_encrypted_fonts_is_read_and_with_drm_is_refused():
    def encrypt(uri):
        xml = f'<encryption><CipherReference URI="{uri}"/></encryption>'
        return make_epub(POEMS[:1], {"META-INF/encryption.xml": xml})

    assert read_file("a.epub", encrypt("font.otf")).text == POEMS[0] + "\n"
    with pytest.raises(WorkshopError, match="DRM"):
        read_file("a.epub", encrypt("text/c%200.xhtml"))


UNUSABLE = {
    "truncated": (DOCX[:-30], "cannot be read"),
    "false size": (declare_size(DOCX, 10), "cannot be read"),
    "bzip2": (make_zip({"word/document.xml": "<a/>"}, ZIP_BZIP2), "compression"),
    "bad xml": (make_docx("<w:p>"), "cannot be read"),
    "entity expansion": (
        make_zip({"word/document.xml": ENTITY_XML}),
        "cannot be read",
    ),
    "no package": (make_zip({"META-INF/container.xml": "<a/>"}), "cannot be read"),
    "spreadsheet": (make_zip({"xl/workbook.xml": "<a/>"}), "spreadsheet as CSV"),
    "text files": (make_zip({"a.txt": POEMS[0]}), "extract the archive"),
    "not a zip": (b"Plain text", "not a valid .docx file"),
}


@pytest.mark.parametrize("variant", UNUSABLE)
def test_unusable_archive_is_refused(variant):
    content, message = UNUSABLE[variant]
    with pytest.raises(WorkshopError, match=f"a.docx.*{message}"):
        read_file("a.docx", content)
