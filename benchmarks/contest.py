"""A full room against the real `workshop host`, on loopback.

100 authors send a code and then a file, ten at a time. While those files are being
replayed, 300 phones keep their pages fresh as browsers do, and all vote within five
seconds: once in the likes round, and once in a match. The server is then killed, and
its database is compared with what was sent.
"""

import argparse
import http.client
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import psutil
import torch

from workshop_utils.checkpoint import CheckpointMetadata, copy_weights, save_checkpoint
from workshop_utils.competition.candidates import generate_candidates
from workshop_utils.competition.codes import encode_record
from workshop_utils.competition.entry_file import save_entry
from workshop_utils.competition.record import Record
from workshop_utils.competition.server.database import Database
from workshop_utils.competition.server.voting import get_totals
from workshop_utils.corpus import read_corpus
from workshop_utils.model import GPT, GPTConfig
from workshop_utils.tokenizer import CharTokenizer

VOTING_SECONDS, POLL_SECONDS = 5.0, 2.0


class Phone:
    """One cookie and one kept-alive connection."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.headers, self.version = {"X-Verse": "1"}, ""
        self.poll()

    def request(self, path: str, body: bytes | None = None, **form: Any) -> str:
        headers = dict(self.headers)
        if form:
            body = urlencode(form, doseq=True).encode()
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        self.connection.request("POST" if body else "GET", path, body, headers)
        response = self.connection.getresponse()
        text = response.read().decode()
        if response.status >= 400:
            raise RuntimeError(f"{path}: {text}")
        if cookie := response.getheader("Set-Cookie"):
            self.headers["Cookie"] = cookie.split(";")[0]
        return text

    def time_request(self, path: str, body: bytes | None = None, **form: Any) -> float:
        start = time.perf_counter()
        self.request(path, body, **form)
        return time.perf_counter() - start

    def poll(self) -> None:
        if page := self.request(f"/?seen={self.version}"):
            self.version = re.findall('data-version="(.*?)"', page)[0]


def run_ballot(
    phones: list[Phone], host: Phone, ballot: str, choices: Sequence[int]
) -> tuple[list[float], Counter[int]]:
    """Each phone polls, and votes at a random time. Return latencies and votes sent."""
    generator, start = random.Random(ballot), time.perf_counter() + 0.5
    votes = [choices[index % len(choices)] for index in range(len(phones))]
    offsets = [(generator.random(), generator.random()) for _ in phones]
    done = threading.Event()

    def run_phone(phone: Phone, entry: int, offset: tuple[float, float]) -> float:
        vote_time = POLL_SECONDS + offset[0] * VOTING_SECONDS
        poll_times = [(n + offset[1]) * POLL_SECONDS for n in range(4)]
        for moment in sorted([vote_time, *poll_times]):
            time.sleep(max(start + moment - time.perf_counter(), 0))
            if moment == vote_time:
                phone.request("/vote", ballot=ballot, entry=entry)
                latency = (
                    time.perf_counter() - start - vote_time
                )  # from when it was due
            else:
                phone.poll()
        return latency

    def poll_host_pages() -> None:
        while not done.wait(1):
            host.request("/projector")
            host.request("/host")

    with ThreadPoolExecutor(len(phones) + 1) as pool:
        host_polling = pool.submit(poll_host_pages)
        try:
            latencies = list(pool.map(run_phone, phones, votes, offsets))
        finally:
            done.set()
        host_polling.result()
    return latencies, Counter(votes)


def print_row(name: str, latencies: list[float], stored_count: int) -> None:
    p95 = statistics.quantiles(latencies, n=20, method="inclusive")[-1]
    figures = statistics.median(latencies), p95, max(latencies)
    times = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in figures)
    print(f"| {name} | {len(latencies)} | {len(latencies) - stored_count} | {times} |")


def make_entries(directory: Path, count: int) -> list[tuple[Record, Path]]:
    """Random weights are as large, and as slow to replay, as trained ones."""
    torch.manual_seed(0)
    tokenizer = CharTokenizer(sorted(set(read_corpus("sonnets").text)))
    config = GPTConfig(len(tokenizer.vocabulary), layers=4, heads=3, width=192)
    path, metadata, entries = directory / "model", CheckpointMetadata(step=1), []
    for index in range(count):  # one model each: a file verifies all of its entries
        save_checkpoint(path, copy_weights(GPT(config)), config, tokenizer, metadata)
        candidate = generate_candidates(path, "Shall I ", 1, 250)[0]
        record = candidate.make_record(f"Author {index + 1}")
        file = save_entry(record, candidate.checkpoint, directory / f"{index}.entry")
        entries.append((record, file))
    return entries


def run_benchmark(directory: Path, entry_count: int, voter_count: int) -> None:
    records, files = zip(*make_entries(directory, entry_count), strict=True)
    command = [sys.executable, "-m", "workshop_utils", "host", "--bind", "127.0.0.1"]
    command += ["--port", "0", "--dir", str(directory / "contest")]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="utf-8"
    ) as server:
        try:
            assert server.stdout is not None
            lines = [server.stdout.readline() for _ in range(3)]
            link = urlsplit(lines[-1].split()[-1])
            assert link.port is not None
            host, *phones = (Phone(link.port) for _ in range(voter_count + 1))
            host.request(link.path)

            def advance_contest() -> None:
                turn = re.findall('name="turn" value="(.*?)"', host.request("/host"))[0]
                host.request("/host/advance", turn=turn)

            def send_code(phone: Phone, record: Record) -> float:
                return phone.time_request("/enter", code=encode_record(record))

            def send_file(phone: Phone, path: Path) -> float:
                return phone.time_request("/file", path.read_bytes())

            with ThreadPoolExecutor(10) as pool:
                code_latencies = list(pool.map(send_code, phones, records))
                file_latencies = list(pool.map(send_file, phones, files))
            advance_contest()
            ballots = {"likes": run_ballot(phones, host, "likes", range(1, 9))}
            advance_contest()
            name = re.findall('name="ballot" value="(.*?)"', host.request("/"))[0]
            ballots[name] = run_ballot(phones, host, name, [*map(int, name.split("v"))])
        finally:
            for process in [*psutil.Process(server.pid).children(), server]:
                with suppress(psutil.Error):
                    process.kill()

    with closing(Database(directory / "contest")) as database:
        entries, uploads = database.state.entries.values(), database.upload_directory
        print("| Request | Sent | Lost | Median | 95th percentile | Slowest |")
        print("|---|--:|--:|--:|--:|--:|")
        print_row("Code", code_latencies, sum(e.record in records for e in entries))
        file_count = sum((uploads / str(entry.file)).is_file() for entry in entries)
        size = files[0].stat().st_size / 1e6
        print_row(f"File of {size:.1f} MB", file_latencies, file_count)
        for name, (latencies, sent) in ballots.items():
            stored_count = (get_totals(database, name) & sent).total()
            label = "Like" if name == "likes" else "Vote in a match"
            print_row(label, latencies, stored_count)
        statuses = Counter(entry.status for entry in entries)
        print(
            f"\nAt the kill: {statuses['verified']} verified, "
            f"{statuses['failed']} failed, {statuses['checking']} queued."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100, help="9 or more")
    parser.add_argument("--voters", type=int, default=300, help="--entries or more")
    options = parser.parse_args()
    if not 9 <= options.entries <= options.voters:
        parser.error("expected 9 <= --entries <= --voters")
    with tempfile.TemporaryDirectory() as directory:
        run_benchmark(Path(directory), options.entries, options.voters)


if __name__ == "__main__":
    main()
