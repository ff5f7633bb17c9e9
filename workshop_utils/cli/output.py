"""Standard error is for progress and notes; standard output is for results alone."""

import os
import re
import sys
from typing import TextIO

from workshop_utils.cli.options import get_option_flags

# How the package's messages name an option: `batch`, or `tokenizer='bpe'`.
OPTION_REFERENCE = re.compile(r"`([a-z_]+)(?:='?([^`']*)'?)?`")


def translate_option_names(message: str) -> str:
    """Rewrite each Python keyword in backticks as its command-line option."""

    def translate(match: re.Match[str]) -> str:
        flag = f"--{match[1].replace('_', '-')}"
        if flag not in get_option_flags():
            return match[0]
        return f"{flag} {match[2]}" if match[2] else flag

    return OPTION_REFERENCE.sub(translate, message)


def discard_output(stream: TextIO) -> None:
    """Send further writes to the null device, the flush at exit included."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_note(message: str) -> None:
    """Print to standard error. A closed pipe or terminal does not stop the command."""
    try:
        print(translate_option_names(message), file=sys.stderr, flush=True)
    except OSError:
        discard_output(sys.stderr)
