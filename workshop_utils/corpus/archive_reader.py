"""Read the formats that are zip archives: DOCX, EPUB and zipped WhatsApp exports."""

import io
import posixpath
import re
import zlib
from collections.abc import Sequence
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from workshop_utils.corpus.chat_reader import is_chat, read_chat
from workshop_utils.corpus.cleaning import normalize_text
from workshop_utils.corpus.decoding import decode_bytes
from workshop_utils.corpus.html_reader import join_paragraphs, read_html
from workshop_utils.errors import WorkshopError

MAX_EXPANDED_BYTES = 100_000_000
DOCX_CHARACTERS = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
# Tab stops, the origin of moved text, and the second copy of a text box.
DOCX_SKIPPED_TAGS = ("pPr", "moveFrom", "Fallback")


def read_members(archive: ZipFile, names: Sequence[str]) -> list[bytes]:
    """Expand the named members, unless their total size exceeds the limit."""
    members = [archive.getinfo(name) for name in names]
    if sum(member.file_size for member in members) > MAX_EXPANDED_BYTES:
        raise WorkshopError(
            f"expands to more than the limit of {MAX_EXPANDED_BYTES // 10**6} MB. "
            "Save a part of it as plain text (.txt)."
        )
    contents = []
    for member in members:
        # For these methods, read(size) is bounded even if the declared size is false.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile("unsupported compression method")
        with archive.open(member.filename) as file:
            contents.append(file.read(member.file_size))
    return contents


def read_docx(xml: bytes) -> str:
    """Return the body text, with tracked changes accepted."""
    paragraphs, fragments, skip_depth = [], [], 0
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        tag = element.tag.rpartition("}")[2]
        if tag in DOCX_SKIPPED_TAGS:
            skip_depth += 1 if event == "start" else -1
        elif event == "end" and not skip_depth:
            if tag == "t":
                fragments.append(element.text or "")
            elif tag in DOCX_CHARACTERS:
                fragments.append(DOCX_CHARACTERS[tag])
            elif tag == "p":
                paragraphs.append("".join(fragments))
                fragments.clear()
                element.clear()
    return join_paragraphs(paragraphs, are_lines=True)


def read_epub(archive: ZipFile) -> str:
    """Return the chapters in reading order, without the table of contents."""

    def parse_member(name: str) -> ElementTree.Element:
        return ElementTree.fromstring(read_members(archive, [name])[0])

    rootfile = parse_member("META-INF/container.xml").findall(".//{*}rootfile")[0]
    package = parse_member(package_path := rootfile.attrib["full-path"])
    directory = posixpath.dirname(package_path)
    paths = {
        item.get("id"): posixpath.normpath(
            posixpath.join(directory, unquote(item.attrib["href"]))
        )
        for item in package.findall(".//{*}item")
        if "nav" not in item.get("properties", "").split()
        and "html" in item.get("media-type", "html")
    }
    chapters = [
        paths[reference.get("idref")]
        for reference in package.findall(".//{*}itemref")
        if reference.get("idref") in paths and reference.get("linear") != "no"
    ]
    if (name := "META-INF/encryption.xml") in archive.namelist():
        encrypted = parse_member(name).findall(".//{*}CipherReference")
        if {unquote(item.get("URI", "")) for item in encrypted} & set(chapters):
            raise WorkshopError("is encrypted (DRM). Use an unprotected edition.")
    pages = (decode_bytes(raw, None)[0] for raw in read_members(archive, chapters))
    return "\n\n".join(filter(None, map(read_html, pages)))


def read_archive(raw: bytes) -> tuple[list[str], str]:
    """Return the archive's documents and the name of its format."""
    try:
        archive = ZipFile(io.BytesIO(raw))
        names = archive.namelist()
        if "META-INF/container.xml" in names:
            return [read_epub(archive)], "EPUB"
        if parts := [n for n in names if re.fullmatch(r"word/document\d*\.xml", n)]:
            return [read_docx(read_members(archive, parts[:1])[0])], "DOCX"
        text_names = [name for name in names if name.lower().endswith(".txt")]
        for member in read_members(archive, text_names):
            if is_chat(text := normalize_text(member.decode(errors="ignore"))):
                return read_chat(text), "WhatsApp chat"
    except WorkshopError:
        raise
    except (
        BadZipFile,
        ElementTree.ParseError,
        EOFError,
        LookupError,
        RuntimeError,  # a password is required
        ValueError,
        zlib.error,
    ) as error:
        raise WorkshopError(
            f"is a Word, EPUB or zip file that cannot be read ({str(error)[:100]}). "
            "Download it again, or save it as plain text (.txt)."
        ) from None
    raise WorkshopError(
        "is a zip archive, but not a DOCX, an EPUB or a WhatsApp export. Save a "
        "spreadsheet as CSV and a document as DOCX, or extract the archive."
    )
