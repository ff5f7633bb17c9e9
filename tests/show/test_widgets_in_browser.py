"""The widgets in a real browser: inside JupyterLab, and in a frame like Colab's.

Screenshots of both themes are saved in pytest's temporary directory (--basetemp).
"""

import html
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import nbformat
import psutil
import pytest
import torch
from playwright.sync_api import expect, sync_playwright

from tests.helpers import make_random_model
from tests.show.outputs import make_constant_model
from workshop_utils import show
from workshop_utils.bpe import BYTES, BPETokenizer
from workshop_utils.checkpoint import load
from workshop_utils.sampling import Sampling, compute_probabilities
from workshop_utils.show.attention import compute_attention_weights
from workshop_utils.show.style import format_token
from workshop_utils.tokenizer import CharTokenizer

pytestmark = pytest.mark.full

TEXT = "ROMEO:\nBut soft, what light through yonder window breaks?\nROME"
PROMPTS = ["To be, or not to ", "ROMEO:\nO my good lor", "KING "]
MARKUP = '</script><img src=x onerror="document.title=1"> $a^2$ and $b$'
CELLS = [
    "from workshop_utils import show\n"
    "from workshop_utils.checkpoint import load\n"
    "from workshop_utils.corpus import read_corpus\n"
    "from workshop_utils.generate import write\n"
    "saved, corpus, prompt = load(), read_corpus().text, 'ROMEO:\\n'\n"
    "model, tokenizer = saved.model, saved.tokenizer\n"
    "sample = write(model, tokenizer, prompt, 300)",
    f"show.attention_viewer(model, tokenizer, {TEXT!r})",
    f"show.playground(model, tokenizer, {PROMPTS!r})",
    "show.confidence(model, tokenizer, sample, prompt)",
    "show.copied(sample[:150] + corpus[9000:9060] + sample[150:], corpus, prompt)",
    f"show.display_verse(prompt + {MARKUP!r}, prompt)",
    f"show.attention_viewer(model, tokenizer, {TEXT!r})",
]
SET_SLIDERS = """(host, settings) => {
    for (const [name, value] of Object.entries(settings)) {
        const input = host.shadowRoot.querySelector(`[name=${name}]`);
        input.value = value;
        input.dispatchEvent(new Event("input"));
    }
    const all = (selector) => [...host.shadowRoot.querySelectorAll(selector)];
    const probabilities = all(".bar").map((bar) => +bar.dataset.probability);
    return [probabilities, all(".kept-count")[0].textContent];
}"""
SETTINGS = [
    Sampling(*values)
    for values in itertools.product(
        [0, 0.2, 0.8, 3], [0, 1, 3, 12], [0.01, 0.6, 0.95, 1], [0, 0.1, 1]
    )
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        installed = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("jupyter")


@pytest.fixture(scope="module")
def notebook_url(directory):
    """Start JupyterLab on the loopback interface, and yield a notebook's URL."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, token = free.getsockname()[1], secrets.token_hex()
    variables = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(directory / name) for name in variables}
    environment |= {
        "JUPYTER_TOKEN": token,
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"]
    command += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.news_url=None"]
    with (directory / "log").open("wb") as log:
        server = psutil.Popen(
            command,
            cwd=directory,
            env=environment,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        for _ in range(600):
            assert server.poll() is None, (directory / "log").read_text("utf-8")
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/lab/tree/live.ipynb?token={token}"
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def execute_command(page, name, **arguments):
    script = "async ([n, a]) => { await jupyterapp.commands.execute(n, a); }"
    page.evaluate(script, [name, arguments])


@pytest.fixture(scope="module")
def page(browser, notebook_url, directory):
    """JupyterLab, after Run All."""
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, directory / "live.ipynb")
    page = browser.new_page(viewport={"width": 1500, "height": 4200})
    page.set_default_timeout(120_000)
    expect.set_options(timeout=60_000)  # assertions ignore the default above
    page.goto(notebook_url)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        "?.status === 'idle'"
    )
    execute_command(page, "notebook:run-all-cells")
    page.set_default_timeout(30_000)
    expect(page.locator(".widget")).to_have_count(4, timeout=30_000)
    yield page
    page.close()


@pytest.fixture(scope="module")
def shipped():
    return load()


@pytest.fixture
def frame(browser, monkeypatch):
    """Display into a sandboxed frame on a narrow touch screen with no network."""
    context = browser.new_context(
        viewport={"width": 420, "height": 1200}, has_touch=True, offline=True
    )
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def display(bundle, raw):
        page.set_content(
            '<iframe sandbox="allow-scripts" style="width:100%;height:1150px;border:0" '
            f'srcdoc="{html.escape(bundle["text/html"])}"></iframe>'
        )
        page.frame_locator("iframe").locator(".widget").wait_for()

    monkeypatch.setattr("workshop_utils.show.text.display", display)
    yield page.frame_locator("iframe")
    context.close()
    assert not errors


def read_rendered_weights(viewer):
    """Read the weights back from the blue behind each character."""
    colors = viewer.locator(".piece").evaluate_all(
        "(pieces) => pieces.map((piece) => getComputedStyle(piece).backgroundColor)"
    )
    return [(float(c.strip(")").split(",")[3]) / 0.85) ** 2 for c in colors]


def expect_position(view, position):
    expect(view.locator(".text")).to_have_attribute("aria-valuenow", str(position + 1))


def test_attention_viewer_renders_weights_of_selected_head(page, shipped):
    viewer, other = page.locator(".workshop-attention").all()
    layers = compute_attention_weights(shipped.model, shipped.tokenizer.encode(TEXT))
    for layer, head, position in (min(layers), 0, 30), (max(layers), -1, 59):
        number = head % len(layers[layer]) + 1
        viewer.get_by_label(f"layer {layer}, head {number}", exact=True).click()
        viewer.locator(".piece").nth(position).hover()
        row = layers[layer][head, position]
        assert read_rendered_weights(viewer) == pytest.approx(row.tolist(), abs=0.012)
        top_weight = viewer.locator(".value").first.inner_text()
        assert float(top_weight.strip("%")) == pytest.approx(
            100 * row.max().item(), abs=0.8
        )
        assert viewer.locator(".future").count() == len(TEXT) - position - 1
    expect_position(other, len(TEXT) - 1)


def test_click_toggles_pinned_selection(page):
    viewer = page.locator(".workshop-attention").first
    pieces = viewer.locator(".piece")
    for expected in 10, 20:
        pieces.nth(10).click()
        pieces.nth(20).hover()
        expect_position(viewer, expected)


def test_widgets_capture_arrow_keys_but_not_shift_enter(page):
    viewer = page.locator(".workshop-attention").first
    active = "jupyterapp.shell.currentWidget.content.activeCellIndex"
    viewer.locator(".piece").nth(8).click()
    for key, position in (
        ("ArrowRight", 9),
        ("ArrowUp", 2),
        ("ArrowDown", 9),
        ("Home", 0),
    ):
        page.keyboard.press(key)
        expect_position(viewer, position)
    viewer.get_by_role("radio").first.click()
    page.keyboard.press("ArrowRight")
    expect(viewer.get_by_role("radio").nth(1)).to_be_checked()
    assert page.evaluate(active) == 1

    playground = page.locator(".workshop-playground")
    playground.locator("[name=temperature]").click()
    for key in "Home", "ArrowUp", "ArrowRight":
        page.keyboard.press(key)
    expect(playground.locator("output").first).to_have_text("0.10")
    playground.get_by_text("Reset").press("Enter")
    expect(playground.locator("output").first).to_have_text("1.00")
    assert page.evaluate(active) == 2

    playground.evaluate("(host) => host.classList.add('before')")
    page.keyboard.press("Shift+Enter")
    page.wait_for_function(f"{active} === 3")
    page.locator(".workshop-playground:not(.before) .widget").wait_for()


def assert_sliders_match_sampler(host, logits, settings=SETTINGS, tolerance=1e-5):
    order = logits.argsort(descending=True, stable=True)
    results = host.evaluate(
        f"(host, all) => all.map((one) => ({SET_SLIDERS})(host, one))",
        [asdict(sampling) for sampling in settings],
    )
    for sampling, (bars, kept) in zip(settings, results, strict=True):
        probabilities = compute_probabilities(logits, sampling)[order].tolist()
        expected = [*probabilities[:10], sum(probabilities[10:])]
        assert bars == pytest.approx(expected, abs=tolerance), sampling
        kept_count = sum(probability > 0 for probability in probabilities)
        assert int(kept.replace(",", "")) == pytest.approx(kept_count, rel=tolerance)


def test_playground_matches_compute_probabilities(page, shipped):
    playground = page.locator(".workshop-playground")
    for index, prompt in enumerate(PROMPTS[:2]):
        playground.locator(".pills button").nth(index).click()
        with torch.no_grad():
            logits = shipped.model(torch.tensor([shipped.tokenizer.encode(prompt)]))
        assert_sliders_match_sampler(playground, logits[0, -1], tolerance=1e-4)
    playground.evaluate(SET_SLIDERS, asdict(Sampling(temperature=0)))
    greedy_token = shipped.tokenizer.decode([logits[0, -1].argmax()])
    samples = playground.locator(".samples .token").all_text_contents()
    assert set(samples) == {format_token(greedy_token)}


def test_playground_matches_sampler_on_ties(frame):
    logits = torch.tensor([1.0, 3, 0, 3, 1, 1, -2, 0, 1, -1, 0, -2, -2, 0.5])
    tokenizer = CharTokenizer(list("abcdefghijklmn"))
    show.playground(make_constant_model(logits), tokenizer, "a")
    assert_sliders_match_sampler(frame.locator(".workshop-playground"), logits)


def test_playground_interpolates_tail_of_large_vocabulary(frame):
    logits = 3 * torch.randn(50_000)
    pairs = [a + b for a in BYTES for b in BYTES]
    tokenizer = BPETokenizer((BYTES + pairs)[:50_000])
    show.playground(make_constant_model(logits), tokenizer, "a")
    settings = [Sampling(t, 0, p) for t in (0.8, 1, 2) for p in (0.5, 0.9, 1)]
    assert_sliders_match_sampler(
        frame.locator(".workshop-playground"), logits, settings, 0.005
    )


@pytest.mark.parametrize(("architecture", "rows"), [("classic", 6), ("fast", 3)])
def test_attention_viewer_notes_layers_without_attention(
    architecture, rows, frame, directory
):
    tokenizer = CharTokenizer(sorted(set(TEXT)))
    shape = {"context": 64, "layers": 6, "heads": 6, "width": 48}
    model = make_random_model(
        architecture, vocab_size=len(tokenizer.vocabulary), **shape
    )
    show.attention_viewer(model, tokenizer, TEXT)
    expect(frame.get_by_role("radio")).to_have_count(6 * rows)
    expect(frame.get_by_text("other layers have no attention")).to_have_count(
        int(rows < 6)
    )
    frame.locator(".widget").screenshot(path=directory / f"narrow-{architecture}.png")


def test_widgets_accept_touch_on_narrow_screen(frame, shipped, directory):
    model, tokenizer = shipped.model, shipped.tokenizer

    def assert_fits_width(name):
        assert frame.locator("html").evaluate("(e) => e.scrollWidth <= e.clientWidth")
        frame.locator(".widget").screenshot(path=directory / f"narrow-{name}.png")

    show.attention_viewer(model, tokenizer, TEXT)
    for position in 12, 25:
        frame.locator(".piece").nth(position).tap()
        expect_position(frame, position)
    frame.get_by_role("radio").last.tap()
    expect(frame.get_by_role("radio").last).to_be_checked()
    assert_fits_width("viewer")

    show.playground(model, tokenizer, PROMPTS)
    frame.locator("[name=top_p]").tap()
    expect(frame.locator("output").nth(2)).not_to_have_text("off")
    assert_fits_width("playground")

    show.confidence(model, tokenizer, TEXT)
    frame.locator(".piece").nth(7).tap()
    with torch.no_grad():
        logits = model(torch.tensor([tokenizer.encode("\n" + TEXT[:7])]))[0, -1]
    probability = logits.softmax(dim=-1)[tokenizer.encode(TEXT[7])].item()
    displayed = frame.locator(".probability").inner_text().strip("<%")
    assert float(displayed) == pytest.approx(100 * probability, abs=0.6)
    assert_fits_width("confidence")


def test_markup_and_dollar_signs_render_as_text(page, frame):
    assert (
        page.locator(".jp-RenderedHTML pre").last.text_content() == "ROMEO:\n" + MARKUP
    )
    assert not page.locator("mjx-container").count()
    tokenizer = CharTokenizer(sorted(set(MARKUP)))
    model = make_constant_model(torch.randn(len(tokenizer.vocabulary)))
    show.confidence(model, tokenizer, MARKUP * 2, prompt=MARKUP)
    assert frame.locator(".text").text_content() == MARKUP * 2
    show.playground(model, tokenizer, [MARKUP, MARKUP[:20]])
    assert frame.locator(".text").text_content() == MARKUP + "?"
    assert not frame.locator(".widget img").count()


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_text_color_follows_theme(page, directory, theme):
    name = f"JupyterLab {theme}"
    execute_command(page, "apputils:change-theme", theme=name)
    expect(page.locator("body")).to_have_attribute(
        "data-jp-theme-name", name, timeout=30_000
    )
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    page.locator(".workshop-playground .pills button").first.click()
    page.locator(".workshop-playground").evaluate(
        SET_SLIDERS, asdict(Sampling(0.6, 8, 0.9))
    )
    page.locator(".workshop-attention .piece").nth(48).click()
    text_colors = page.locator(
        ".widget .text, .jp-RenderedHTML pre, mark"
    ).evaluate_all(
        "(all) => all.map((e) => +getComputedStyle(e).color.match(/\\d+/)[0])"
    )
    assert len(text_colors) >= 7 and all(
        (red > 128) == (theme == "Dark") for red in text_colors
    )
    for index, output in enumerate(page.locator(".jp-OutputArea-output").all()[:4]):
        output.screenshot(path=directory / f"{theme}-{index}.png")


def open_notebook(page, name):
    execute_command(page, "docmanager:open", path=name)
    page.wait_for_function(f"jupyterapp.shell.currentWidget?.title.label === '{name}'")
    return page.locator("#" + page.evaluate("jupyterapp.shell.currentWidget.id"))


def test_untrusted_notebook_shows_static_images(page, directory):
    execute_command(page, "docmanager:save")
    notebook = nbformat.read(directory / "live.ipynb", 4)
    notebook.cells[0].source += "  # invalidates the trust signature"
    nbformat.write(notebook, directory / "untrusted.ipynb")
    panel = open_notebook(page, "untrusted.ipynb")
    expect(panel.locator(".jp-RenderedHTML img:visible")).to_have_count(4)
    for image in panel.locator(".jp-RenderedHTML img").all():
        assert image.evaluate("(image) => image.naturalWidth") > 500
    assert panel.locator("mark").count() and not panel.locator(".widget").count()
    assert "function" not in panel.inner_text()
    panel.screenshot(path=directory / "untrusted.png")
    execute_command(page, "application:close")


def test_saved_widget_mounts_on_scroll_without_execution(page, directory):
    execute_command(page, "docmanager:save")
    shutil.copy(directory / "live.ipynb", directory / "again.ipynb")
    execute_command(page, "application:close")
    page.set_viewport_size({"width": 1280, "height": 720})
    panel = open_notebook(page, "again.ipynb")
    panel.locator(".jp-Cell").first.wait_for()
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(6)")
    viewer = panel.locator("[data-windowed-list-index='6'] .workshop-attention")
    viewer.locator(".piece").nth(3).click()
    expect_position(viewer, 3)
