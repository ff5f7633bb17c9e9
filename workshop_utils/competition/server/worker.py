"""The replay process. It exits when the server's end of the pipe closes."""

import signal
from contextlib import suppress
from multiprocessing.connection import Connection


def run_worker(pipe: Connection) -> None:
    # The server handles Ctrl-C, also in the seconds that torch takes to load.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    import torch

    from workshop_utils.competition.verification import verify_entry

    torch.set_num_threads(1)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(verify_entry(*pipe.recv()))
