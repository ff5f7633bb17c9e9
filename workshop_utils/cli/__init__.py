"""The `workshop` command. Each subcommand is `run_command` in the module of its name,
which is imported, and torch with it, only after the arguments are parsed."""

import gc
import importlib
import io
import sys

from workshop_utils.cli.options import build_parser
from workshop_utils.cli.output import discard_output, print_note
from workshop_utils.errors import WorkshopError

__all__ = ["main"]

INTERRUPTED_STATUS, BROKEN_PIPE_STATUS = 130, 141  # 128 + SIGINT, 128 + SIGPIPE


def main(arguments: list[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    options = vars(build_parser().parse_args(arguments))
    name = options.pop("command")
    gc.set_threshold(100_000)  # collections add a second to importing torch.optim
    try:
        command = importlib.import_module(f"workshop_utils.cli.{name}")
        status: int = command.run_command(**options) or 0
        sys.stdout.flush()
        return status
    except WorkshopError as error:
        print_note(str(error))
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED_STATUS
    except BrokenPipeError:  # the reader has exited, as `head` does
        discard_output(sys.stdout)
        return BROKEN_PIPE_STATUS
    except OSError as error:
        print_note(f"{error.filename or 'workshop'}: {error.strerror or error}.")
        return 1
