"""Measure reading, deduplicating and splitting large corpora.

Usage: python -m benchmarks.corpus [--megabytes 100] [CASE ...]

Each case is generated from the words of the bundled plays and measured in a new
process. The status is 1 if a case exceeds 30 s or 1,500 MB.
"""

import argparse
import csv
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil

from workshop_utils.corpus import choose_validation_spans, read_corpus, split_by_spans

MAX_SECONDS, MAX_MEGABYTES = 30, 1_500


def generate_stanzas(byte_count: int, line_count: int = 4) -> Iterator[str]:
    """Yield distinct stanzas. Curly quotes make Python store 2 bytes a character."""
    words = read_corpus("shakespeare").text.replace("'", "’").split()
    generator = random.Random(0)
    while byte_count > 0:
        lines = (" ".join(generator.choices(words, k=8)) for _ in range(line_count))
        yield (stanza := "\n".join(lines))
        byte_count -= len(stanza.encode()) + 2


def write_text(directory: Path, byte_count: int, encoding: str = "utf-8") -> None:
    with open(directory / "poems.txt", "w", encoding=encoding, newline="") as file:
        file.writelines(f"{stanza}\n\n" for stanza in generate_stanzas(byte_count))


def write_editions(directory: Path, byte_count: int) -> None:
    """Write a text, and a copy with other spacing and one word in 32 changed."""
    write_text(directory, byte_count // 2)
    with open(directory / "revised.txt", "w", encoding="utf-8", newline="") as file:
        for stanza in generate_stanzas(byte_count // 2):
            file.write(" ".join(["lo", *stanza.split()[1:]]) + "\n")


def write_csv(directory: Path, byte_count: int) -> None:
    with open(directory / "poems.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "author", "poem"])
        for index, stanza in enumerate(generate_stanzas(byte_count)):
            writer.writerow([index, "Anonymous", stanza])
            if index % 1000 == 0 and file.tell() >= byte_count:
                break


def write_lines(
    path: Path, byte_count: int, format_line: Callable[[int, str], str]
) -> None:
    """Write one formatted record for every two lines of verse."""
    with open(path, "wb") as file:
        for index, stanza in enumerate(generate_stanzas(byte_count, line_count=2)):
            if (
                byte_count := byte_count
                - file.write(format_line(index, stanza).encode())
            ) < 0:
                break


def write_files(directory: Path, byte_count: int) -> None:
    for index, poem in enumerate(generate_stanzas(byte_count, line_count=100)):
        (directory / f"{index}.txt").write_bytes(poem.encode())


LINE_FORMATS: dict[str, Callable[[int, str], str]] = {
    "jsonl": lambda index, text: json.dumps({"id": index, "poem": text}) + "\n",
    "html": lambda _, text: "<p>" + text.replace("\n", "<br>\n") + "</p>\n",
    "srt": lambda index, text: f"{index}\n00:00:01,000 --> 00:00:02,000\n{text}\n\n",
    "txt": lambda _, text: f"1/8/27, 9:05 PM - A: {text} 🙂\n",
}
CASES: dict[str, Callable[[Path, int], None]] = {
    "text": write_text,
    "windows-1252": lambda path, size: write_text(path, size, "cp1252"),
    "two-editions": write_editions,
    "csv": write_csv,
    "jsonl": lambda path, size: write_lines(
        path / "a.jsonl", size, LINE_FORMATS["jsonl"]
    ),
    "html": lambda path, size: write_lines(path / "a.html", size, LINE_FORMATS["html"]),
    "srt": lambda path, size: write_lines(path / "a.srt", size, LINE_FORMATS["srt"]),
    "chat": lambda path, size: write_lines(path / "a.txt", size, LINE_FORMATS["txt"]),
    "many-files": write_files,
}


def get_peak_megabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure_corpus(directory: Path) -> tuple[int, int, float, float, float]:
    """Return the document and character counts, wall and CPU seconds, and peak MB."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    corpus = read_corpus(directory)
    split_by_spans(corpus.text, choose_validation_spans(corpus))
    seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    return len(corpus.documents), len(corpus.text), *seconds, get_peak_megabytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(CASES))
    parser.add_argument("--megabytes", type=float, default=100)
    arguments = parser.parse_args()
    print(
        "| Case | Input | Documents | Characters kept | Time | CPU time | Peak memory |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    status = 0
    for name in arguments.cases or CASES:
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            CASES[name](directory := Path(scratch), int(arguments.megabytes * 1e6))
            size = sum(path.stat().st_size for path in directory.iterdir())
            measurement = pool.submit(measure_corpus, directory).result()
        document_count, length, seconds, cpu_seconds, megabytes = measurement
        print(
            f"| {name} | {size / 1e6:.0f} MB | {document_count:,} | {length:,} "
            f"| {seconds:.1f} s | {cpu_seconds:.1f} s | {megabytes:,.0f} MB |",
            flush=True,
        )
        status |= seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES
    return status


if __name__ == "__main__":
    sys.exit(main())
