"""Everything but the training itself, on small and large inputs."""

import random
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measurement import (
    WORKSHOP,
    Settings,
    print_header,
    print_row,
    run_training,
    run_workshop,
    time_call,
)
from workshop_utils.bpe import train_bpe
from workshop_utils.corpus import read_corpus


def benchmark_bpe(settings: Settings) -> None:
    from tokenizers import ByteLevelBPETokenizer

    text = read_corpus(settings.data).text[:1_000_000]
    lines = text.splitlines(keepends=True)

    def train_peer(size: int) -> None:
        ByteLevelBPETokenizer().train_from_iterator(lines, size, show_progress=False)

    print_header("BPE on 1 MB", "Ours", "Hugging Face tokenizers")
    for size in 1024, 4096:
        durations = (
            time_call(partial(train_bpe, text, size)),
            time_call(partial(train_peer, size)),
        )
        print_row(f"{size:,} tokens", *(f"{seconds:.2f} s" for seconds in durations))


def wait_for_first_byte(*command: str) -> None:
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdout=pipe, stderr=quiet) as process:
        assert process.stdout and process.stdout.read(1)
        process.kill()


def benchmark_startup(settings: Settings) -> None:
    print_header("Until the first character of", "Seconds")
    for name, command in {
        "workshop --help": (*WORKSHOP, "--help"),
        "import torch": (sys.executable, "-uc", "import torch; print()"),
        "workshop generate": (*WORKSHOP, "generate", "--checkpoint", "shipped"),
    }.items():
        print_row(
            name, f"{time_call(partial(wait_for_first_byte, *command), repeats=5):.2f}"
        )


def write_large_text(path: Path, megabytes: int) -> Path:
    """Write the plays' words in random order, so that nothing is deduplicated."""
    words = re.findall(r"\S+\s+", read_corpus().text.replace("--", "—"))
    count = megabytes * 10**6 * len(words) // sum(map(len, words))
    path.write_bytes("".join(random.Random(0).choices(words, k=count)).encode())
    return path


def benchmark_corpus_sizes(settings: Settings) -> None:
    print_header("Corpus", "Time besides 3 s of training", "Peak memory")
    with tempfile.TemporaryDirectory() as directory:
        for megabytes, kind in (1, "char"), (10, "char"), (100, "char"), (50, "bpe"):
            text = write_large_text(Path(directory, "text.txt"), megabytes)
            run = run_training(data=text, tokenizer=kind, seconds=3)
            rest, memory = run.process.seconds - run.seconds, run.process.megabytes
            print_row(f"{megabytes} MB, {kind}", f"{rest:.1f} s", f"{memory:,.0f} MB")


def benchmark_commands(settings: Settings) -> None:
    print_header("Command", "Whole process", "Peak memory")
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        zipf = [1 / rank for rank in range(1, 3001)]
        wide = random.Random(0).choices(range(0x4E00, 0x4E00 + 3000), zipf, k=300_000)
        (directory / "wide.txt").write_bytes("".join(map(chr, wide)).encode())
        for command in [
            "train --seconds 3 --data {}/wide.txt --out {}/wide",
            "train --seconds 3 --tokenizer bpe --data {}/wide.txt --out {}/wide-bpe",
            "train --seconds 3 --context 1024 --batch 2 --out {}/long",
            "train --seconds 3 --tokenizer bpe --vocab-size 4096 --out {}/bpe",
            "train --preset large --steps 1 --batch 1 --data sonnets --out {}/large",
            "generate --checkpoint {}/large",
            "generate --checkpoint shipped --tokens 20000",
            "generate --checkpoint shipped --samples 64",
            "eval --checkpoint shipped",
            "export --checkpoint {}/large --out {}/exported",
            "enter --checkpoint {}/long --author A --out {}/a.entry",
            "verify {}/a.entry",
            "doctor",
        ]:
            measured = run_workshop(
                *(word.replace("{}", temporary) for word in command.split())
            )
            name = f"`{command.replace('{}/', '').partition(' --out')[0]}`"
            print_row(
                name, f"{measured.seconds:.1f} s", f"{measured.megabytes:,.0f} MB"
            )
