"""The HTML export in headless Chromium: its size, its start-up and its speed."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.measurement import Settings, print_header, print_row
from workshop_utils.bpe import train_bpe
from workshop_utils.checkpoint import Checkpoint, CheckpointMetadata
from workshop_utils.corpus import read_corpus
from workshop_utils.export import export_html
from workshop_utils.model import GPT, GPTConfig
from workshop_utils.modern import LFM2, LFM2Config
from workshop_utils.tokenizer import CharTokenizer

TIME_RUN = """async () => {
    const start = performance.now();
    generateFromPrompt();
    await activeTask;
    return sample.tokenCount / (performance.now() - start) * 1000;
}"""


def build_checkpoints() -> dict[str, Checkpoint]:
    """Return untrained models of the presets' shapes. Training changes no figure."""
    text = read_corpus().text
    bpe, characters = train_bpe(text, 1656), CharTokenizer(sorted(set(text)))
    small = GPTConfig(len(characters.vocabulary), 64, 2, 4, 128)
    large = GPTConfig(len(characters.vocabulary), 256, 4, 4, 256)
    models: dict[str, tuple[str, Any]] = {
        "fast, a minute on a CPU": ("lfm2", LFM2(LFM2Config(1656, 256, 4, 2, 128))),
        "fast, the largest size": ("lfm2", LFM2(LFM2Config(1656, 256, 8, 4, 256))),
        "classic, on a GPU": ("classic", GPT(large)),
        "own architecture, CPU size": ("custom", GPT(small)),
        "own architecture, GPU size": ("custom", GPT(large)),
    }
    checkpoints = {}
    for name, (architecture, model) in models.items():
        for parameter in model.parameters():  # zeros would compress
            parameter.data.normal_(std=0.05)
        tokenizer = bpe if architecture == "lfm2" else characters
        metadata = CheckpointMetadata(architecture)
        checkpoints[name] = Checkpoint(model.eval(), tokenizer, metadata, Path())
    return checkpoints


def benchmark_page(settings: Settings) -> None:
    from playwright.sync_api import sync_playwright

    print_header("Model", "Parameters", "Export", "File", "First token", "Tokens/s")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for index, (name, saved) in enumerate(build_checkpoints().items()):
            start = time.perf_counter()
            path = export_html(saved, Path(directory, f"{index}.html"), prompt="ROMEO:")
            export_seconds = time.perf_counter() - start
            # With reduced motion, the page does not slow generation down for display.
            page = browser.new_page(offline=True, reduced_motion="reduce")
            page.goto(path.as_uri())
            page.wait_for_selector(".bar:enabled")
            first_token_seconds = page.evaluate("performance.now()") / 1000
            print_row(
                name,
                f"{sum(p.numel() for p in saved.model.parameters()) / 1e6:.1f}M",
                f"{export_seconds:.0f} s",
                f"{path.stat().st_size / 1e6:.1f} MB",
                f"{first_token_seconds:.1f} s",
                f"{page.evaluate(TIME_RUN):,.0f}",
            )
            page.close()
