"""Loss against time."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from matplotlib.figure import Figure

from benchmarks.measurement import (
    Settings,
    TrainingMeasurement,
    format_range,
    print_header,
    print_row,
    run_training,
)
from workshop_utils import runs
from workshop_utils.corpus import read_corpus
from workshop_utils.data import split_text
from workshop_utils.events import Event
from workshop_utils.runtime import select_device, write_atomically
from workshop_utils.show.live import train_with_live_panel
from workshop_utils.show.plots import draw_reference_lines
from workshop_utils.show.style import STYLE, render_png

CPU_RESULT, A100_RESULT = 1.88, 1.4697  # nanoGPT's, on tiny-shakespeare
SEED_COUNT = 3
COLUMNS = "Training", "Loss", "Steps", "Whole process", "Peak memory"


def write_published_split(settings: Settings, data: str = "") -> dict[str, Any]:
    """Write the first nine tenths and the last tenth, and return them as options."""
    texts = split_text(read_corpus(data or settings.data, deduplicate=False).text)
    paths = {}
    for option, text in zip(("data", "validation_data"), texts, strict=True):
        paths[option] = settings.output_directory / f"{option}.txt"
        write_atomically(paths[option], text.encode())
    return paths


def save_points(
    settings: Settings, name: str, points: list[tuple[float, float]]
) -> None:
    write_atomically(
        settings.output_directory / f"{name}.json", json.dumps(points).encode()
    )


def measure_seeds(
    settings: Settings, seconds: float, **options: Any
) -> tuple[float, float]:
    """Print a row, and return the median seconds and loss."""
    common = write_published_split(settings)
    common |= {"precision": settings.precision} | options
    measured = [
        run_training(seconds=seconds, seed=seed, **common) for seed in range(SEED_COUNT)
    ]
    duration = statistics.median(run.seconds for run in measured)
    print_row(
        f"{duration:.2f} s" + "".join(f", {value}" for value in options.values()),
        format_range([run.loss for run in measured]),
        statistics.median(run.steps for run in measured),
        f"{statistics.median(run.process.seconds for run in measured):.1f} s",
        f"{max(run.process.megabytes for run in measured):.0f} MB",
    )
    return duration, statistics.median(run.loss for run in measured)


def benchmark_race(settings: Settings) -> None:
    """The baseline, then ever longer budgets until our median reaches its result."""
    from benchmarks.baseline import train_baseline  # transformers is slow to import

    device = select_device(None, settings.precision)
    dataset = runs.start(
        save=False, tokenizer="char", **write_published_split(settings)
    ).dataset
    curve = train_baseline(dataset, device)
    save_points(settings, "baseline", curve)
    duration, loss = min(curve, key=lambda point: point[1])
    print(f"The baseline reaches {loss:.3f} in {duration:.1f} s. We run on {device}.\n")
    print_header(*COLUMNS)
    target, points = CPU_RESULT if device.kind == "cpu" else A100_RESULT, []
    shortest = (70, 60, 50, 40, 30, 25, 20, 15) if device.kind == "cpu" else (20, 15)
    for divisor in *shortest, 10, 5, 3, 1:
        points.append(measure_seeds(settings, round(curve[-1][0] / divisor, 2)))
        if points[-1][1] <= target:
            print(f"\n{target} in {curve[-1][0] / points[-1][0]:.0f}x less time.")
            break
    save_points(settings, "fast-race", points)


def benchmark_minute(settings: Settings) -> None:
    print_header(*COLUMNS)
    budgets = [seconds * settings.scale for seconds in (15, 60)]
    save_points(
        settings,
        "fast-minute",
        [measure_seeds(settings, seconds) for seconds in budgets],
    )


def benchmark_characters(settings: Settings) -> None:
    print_header(*COLUMNS)
    measure_seeds(settings, 60 * settings.scale, tokenizer="char")


def benchmark_gpu(settings: Settings) -> None:
    """Each run is a new process, so the two-second one is cold."""
    print_header(*COLUMNS)
    for seconds in 2, 30:
        measure_seeds(settings, seconds)


def benchmark_long_run(settings: Settings) -> None:
    print_header(*COLUMNS)
    save_points(settings, "fast-long", [measure_seeds(settings, 900 * settings.scale)])


def plot_loss_against_time(settings: Settings) -> None:
    """Draw what `race`, `minute` and `long` have left in the directory."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(10, 4.6), layout="constrained")
        ax = figure.subplots()
        for stem, style, label in [
            ("fast", "o-", "fast: each dot is a finished run"),
            ("baseline", "--", "nanoGPT's recipe, rebuilt: one run"),
        ]:
            files = settings.output_directory.glob(f"{stem}*.json")
            points = sorted(p for file in files for p in json.loads(file.read_bytes()))
            ax.plot(*zip(*points, strict=True), style, label=label)
        draw_reference_lines(
            ax, {"nanoGPT on a CPU": CPU_RESULT, "on an A100": A100_RESULT}
        )
        ax.set(xscale="log", xlabel="seconds of training", ylabel="validation loss")
        ax.set_xlim(right=3 * ax.get_xlim()[1])  # room for the labels of the lines
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.legend()
        write_atomically(settings.output_directory / "loss.png", render_png(figure))
    print(settings.output_directory / "loss.png")


def format_loss(run: TrainingMeasurement, budget: float) -> str:
    early = f" (ended at {run.seconds:.0f} s)" * (run.seconds < 0.9 * budget)
    return f"{run.loss:.3f}{early}"


def benchmark_corpora(settings: Settings) -> None:
    presets = "classic", "fast"
    print_header("Corpus, 15 s", *presets)
    for data in "sonnets", *settings.corpora:
        split = write_published_split(settings, data)
        measured = (run_training(preset=p, seconds=15, **split) for p in presets)
        print_row(Path(data).stem, *(format_loss(run, 15) for run in measured))


def benchmark_finetuning(settings: Settings) -> None:
    split = write_published_split(settings, "sonnets")
    print_header("On the Sonnets", "Loss")
    print_row("45 s of Sonnets", format_loss(run_training(seconds=45, **split), 45))
    with tempfile.TemporaryDirectory() as base:
        run_training(Path(base), seconds=37)
        tuned = run_training(init=base, seconds=8, **split)
    print_row("37 s of plays, then 8 s of Sonnets", format_loss(tuned, 8))
    tuned = run_training(init="shipped", seconds=8, **split)
    print_row("The shipped model, then 8 s of Sonnets", format_loss(tuned, 8))


def benchmark_live_panel(settings: Settings) -> None:
    """Print the fraction of a run that the notebook's live panel takes."""
    InteractiveShell.instance()
    run = runs.start(settings.data, "classic", seconds=30, save=False)
    events, spent = run.events, []

    def time_events() -> Iterator[Event]:
        for event in events():
            start = time.perf_counter()
            yield event
            spent.append(time.perf_counter() - start)

    run.events = time_events  # type: ignore[method-assign, assignment]
    with capture_output():
        train_with_live_panel(run)
    print(f"The panel takes {sum(spent) / run.seconds:.1%} of {run.seconds:.0f} s.")
