"""List the files that a source names."""

from collections.abc import Iterator
from pathlib import Path

from workshop_utils import BUNDLE
from workshop_utils.errors import WorkshopError

BUNDLED_CORPORA = ("shakespeare", "sonnets", "milton")
BUNDLED_DIRECTORY = BUNDLE / "data"
FORMATS = {
    **dict.fromkeys((".txt", ".text"), "text"),
    **dict.fromkeys((".md", ".markdown"), "Markdown"),
    **dict.fromkeys((".csv", ".tsv"), "table"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".srt", ".vtt"), "subtitles"),
    **dict.fromkeys((".docx", ".epub", ".zip"), "archive"),
}
RUN_FILES = ("corpus.txt", "validation.txt", "metrics.jsonl", "run.lock")


def walk_directory(directory: Path, visited: set[Path]) -> Iterator[tuple[Path, str]]:
    """Yield each path under directory, with the reason to skip it or ""."""
    if (target := directory.resolve()) in visited:
        yield directory, "a link to a directory that is already read"
        return
    visited.add(target)
    try:
        paths = sorted(directory.iterdir(), key=lambda path: path.name)
    except OSError as error:
        yield directory, f"unreadable ({error.strerror})"
        return
    names = {path.name for path in paths}
    is_run = "metrics.jsonl" in names and any(
        name == "run.lock" or name.endswith(".safetensors") for name in names
    )
    for path in paths:
        page = path.name.removesuffix("_files")
        if path.name.startswith((".", "~$", "__MACOSX")):
            yield path, "hidden or temporary"
        elif is_run and (path.name in RUN_FILES or path.suffix == ".safetensors"):
            yield path, "written by a training run"
        elif page != path.name and names & {f"{page}.html", f"{page}.htm"}:
            yield path, "the assets of a saved web page"
        elif path.is_dir():
            if path.is_symlink() and target.is_relative_to(path.resolve()):
                yield path, "a link to a parent directory"
            else:
                yield from walk_directory(path, visited)
        elif not path.is_file():
            yield path, "a broken link or a special file"
        else:
            is_supported = path.suffix.lower() in FORMATS
            yield path, "" if is_supported else "an unsupported file type"


def find_files(source: str | Path) -> list[tuple[Path, str]]:
    """Return the paths in source, each with the reason to skip it or ""."""
    if source in BUNDLED_CORPORA:
        return [(BUNDLED_DIRECTORY / f"{source}.txt", "")]
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise WorkshopError(
            f"There is no file or directory called '{source}'. Check the path, or "
            f"name a bundled corpus: {', '.join(BUNDLED_CORPORA)}."
        )
    return list(walk_directory(path, set())) if path.is_dir() else [(path, "")]
