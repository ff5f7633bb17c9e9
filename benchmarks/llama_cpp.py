"""Cached generation beside llama.cpp, which runs the same weights in fp32."""

import copy
import json
import operator
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.measurement import (
    Settings,
    format_range,
    print_header,
    print_row,
    time_call,
)
from workshop_utils.checkpoint import CheckpointMetadata, copy_weights, save_checkpoint
from workshop_utils.export import export_gguf
from workshop_utils.generate import stream_tokens
from workshop_utils.model import GPT, GPTConfig, count_parameters
from workshop_utils.modern import LFM2, LFM2Config
from workshop_utils.sampling import Sampling
from workshop_utils.tokenizer import CharTokenizer

TOKEN_COUNT = 254  # with the prompt, within the context length of both programs
ROUNDS = 11
SAMPLING = Sampling()
LLAMA_SAMPLING = asdict(SAMPLING)  # its options have the same names
TIMEOUT = 300  # seconds


@contextmanager
def start_llama_server(path: Path, *options: str) -> Iterator[Callable[..., Any]]:
    """Serve a GGUF file on the loopback interface. Yield post(endpoint, **fields)."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(endpoint: str, **fields: Any) -> Any:
        url, body = f"http://127.0.0.1:{port}/{endpoint}", json.dumps(fields).encode()
        with opener.open(url, body, TIMEOUT) as response:
            return json.load(response)

    def is_ready() -> bool:
        try:
            return "tokens" in post("tokenize", content="")
        except OSError:
            return False

    command = ["llama-server", "--model", str(path), "--parallel", "1", *options]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + TIMEOUT
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(log.read().decode(errors="replace"))
                time.sleep(0.1)
            yield post
        finally:
            server.kill()


def measure_llama_bench(path: Path, threads: int) -> float:
    """Return llama.cpp's tokens per second, with no sampling or text output."""
    command = ["llama-bench", "--model", str(path), "--threads", str(threads)]
    command += ["--n-prompt", "0", "--n-gen", str(TOKEN_COUNT)]
    command += ["--repetitions", "1", "--output", "json"]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return json.loads(output)[0]["avg_ts"]


def measure_llama_server(post: Callable[..., Any]) -> float:
    """Return llama.cpp's tokens per second with sampling, by its own timer."""
    options = {"n_predict": TOKEN_COUNT, "ignore_eos": True, "cache_prompt": False}
    reply = post("completion", prompt=[0], **options, **LLAMA_SAMPLING)
    return reply["timings"]["predicted_per_second"]


def measure_stream(model: Any) -> float:
    """Return our tokens per second, with sampling, recording and packing."""
    steps = stream_tokens(model, [0], TOKEN_COUNT, SAMPLING, [0])
    return TOKEN_COUNT / time_call(lambda: list(steps), 1)


def write_gguf(model: Any, directory: str) -> Path:
    tokenizer = CharTokenizer([chr(32 + i) for i in range(model.config.vocab_size)])
    source = Path(directory, "model.safetensors")
    weights = copy_weights(model)
    metadata = CheckpointMetadata("classic" if type(model) is GPT else "lfm2")
    save_checkpoint(source, weights, model.config, tokenizer, metadata)
    return export_gguf(source, source.with_suffix(".gguf"))


def measure_rounds(model: Any) -> dict[str, list[float]]:
    """Return each program's rates. They alternate, since a host's speed drifts."""
    threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as directory:
        path = write_gguf(model, directory)
        with start_llama_server(path, "--threads", str(threads)) as post:
            programs = {
                "llama-server": partial(measure_llama_server, post),
                "llama-bench, no sampling": partial(measure_llama_bench, path, threads),
                "ours": partial(measure_stream, model),
                "ours, fp16": partial(measure_stream, copy.deepcopy(model).half()),
            }
            rounds = [
                [measure() for measure in programs.values()] for _ in range(ROUNDS)
            ]
    return dict(zip(programs, map(list, zip(*rounds, strict=True)), strict=True))


def benchmark_llama_cpp(settings: Settings) -> None:
    if not shutil.which("llama-bench"):
        print("Skipped: llama.cpp is not on PATH. conda-forge has it.")
        return
    print_header("Model", "Program", "Tokens/s", "Against llama-server, by round")
    for model in GPT(GPTConfig()), LFM2(LFM2Config(layers=4, heads=2, width=128)):
        rates = measure_rounds(model)
        name = f"{type(model).__name__}, {count_parameters(model) / 1e6:.1f}M"
        for program, values in rates.items():
            ratios = list(map(operator.truediv, values, rates["llama-server"]))
            rate = f"{statistics.median(values):,.0f}"
            print_row(name, program, rate, format_range(ratios))
