"""The forward-pass figure: its data, and its behavior in a frame like Colab's."""

import html
import shutil

import pytest
import torch
import torch.nn.functional as F
from playwright.sync_api import expect, sync_playwright
from torch import nn

from tests.helpers import make_random_model, make_tokenizer, randomize_weights
from tests.show.outputs import TOKENIZER, make_model
from workshop_utils import show
from workshop_utils.attention import MultiHeadAttention, merge_heads, split_heads
from workshop_utils.block import Block
from workshop_utils.errors import WorkshopError
from workshop_utils.show import forward_pass
from workshop_utils.show.style import format_token

TEXT = "To be, or not"
IDS = TOKENIZER.encode(TEXT)


class GatedMLP(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(32, 48), nn.Linear(32, 48), nn.Linear(48, 32)

    def forward(self, x):
        return self.c(F.silu(self.a(x)) * self.b(x))


class WindowAttention(MultiHeadAttention):
    def forward(self, x):
        q, k, v = (split_heads(part, self.heads) for part in self.qkv(x).chunk(3, -1))
        mask = torch.ones(x.shape[1], x.shape[1]).tril().triu(-2).bool()
        return self.output(merge_heads(F.scaled_dot_product_attention(q, k, v, mask)))


class PostNormBlock(Block):
    def forward(self, x):
        x = self.attention_norm(x + self.attention(x))
        return self.mlp_norm(x + self.mlp(x))


def trace_model(model):
    with torch.no_grad():
        return forward_pass.trace_stages(model.eval(), TOKENIZER, IDS)


def list_kinds(stages):
    return " ".join(stage["kind"] for stage in stages[2:-2])


@pytest.mark.parametrize(
    ("architecture", "kinds"),
    [
        ("classic", "attention mlp attention mlp"),
        ("lfm2", "convolution mlp attention mlp"),
    ],
)
def test_payload_holds_the_models_own_values(architecture, kinds, outputs):
    model = make_model(architecture, dropout=0.5).train()
    show.display_forward_pass(model, TOKENIZER, TEXT)
    stages = outputs[0].payload["stages"]
    assert model.training and list_kinds(stages) == kinds
    assert not any(module._forward_hooks for module in model.modules())

    logits = model.eval()(torch.tensor([IDS]))[0]
    for row, candidates in zip(logits, stages[-1]["candidates"], strict=True):
        tokens, top_logits, probabilities = zip(*candidates, strict=True)
        top = row.topk(len(tokens))
        assert "".join(tokens) == TOKENIZER.decode(top.indices.tolist())
        assert top_logits == pytest.approx(top.values.tolist(), abs=0.051)
        expected = row.softmax(dim=-1)[top.indices].tolist()
        assert probabilities == pytest.approx(expected, abs=1e-4)
    assert stages[-3]["candidates"] == [row[:1] for row in stages[-1]["candidates"]]

    def read_vector(stage, name):
        return torch.tensor(stage["vectors"][name]["rows"])

    embeddings = model.token_embedding.weight[IDS]
    assert (read_vector(stages[1], "token") - embeddings).abs().max() < 0.01
    for before, stage in zip(stages[1:], stages[2:-2], strict=False):
        total = read_vector(before, "stream") + read_vector(stage, "update")
        assert stage["isSum"]
        assert (total - read_vector(stage, "stream")).abs().max() < 0.05 * total.max()


def test_variant_with_a_window_and_a_gated_mlp_is_traced():
    model = make_model()
    model.blocks[0].mlp = GatedMLP()
    model.blocks[1].attention = randomize_weights(WindowAttention(32, 2))
    _, _, full, gated, windowed, *_ = trace_model(model)
    assert gated["linearLayers"] == [("a", 32, 48), ("b", 32, 48), ("c", 48, 32)]
    assert gated["vectors"]["hidden"].shape == (1, len(IDS), 48)
    assert torch.tensor(full["weights"]).tril(-3).any()
    assert not torch.tensor(windowed["weights"]).tril(-3).any()


def test_post_norm_block_is_not_shown_as_a_sum():
    model = make_model()
    model.blocks[0] = PostNormBlock(32, 2)
    assert [s["isSum"] for s in trace_model(model)[2:-2]] == [False, False, True, True]


def test_long_text_on_a_deep_model_keeps_its_end_and_stays_small(outputs):
    model = make_model(layers=12, heads=12, width=48, context=64)
    show.display_forward_pass(model, TOKENIZER, TEXT * 9)
    payload = outputs[0].payload
    assert "".join(payload["pieces"]) == (TEXT * 9)[-forward_pass.MAX_TOKENS :]
    assert payload["tokenCount"] == 9 * len(TEXT)
    assert len(outputs[0].html) < 160_000  # with as many heads as GPT-2


def test_unusable_input_is_refused_with_its_cause():
    diverged, skipping = make_model(), make_model()
    diverged.final_norm.bias.data.fill_(torch.nan)
    skipping.forward = lambda ids: skipping.head(skipping.token_embedding(ids))
    for model, text, message in (
        (make_model(), "", "text is empty"),
        (make_model(), "é", "outside the vocabulary"),
        (make_model("fast"), TEXT, "has no blocks"),
        (diverged, TEXT, "NaN"),
        (skipping, TEXT, "call self.blocks"),
    ):
        with pytest.raises(WorkshopError, match=message):
            show.display_forward_pass(model, TOKENIZER, text)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        installed = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def open_figure(browser, outputs):
    """Return a function that opens the figure in a sandboxed frame, offline."""
    context, errors = browser.new_context(offline=True, has_touch=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))

    def open_figure(model, tokenizer=TOKENIZER, text=TEXT, width=1100, style=""):
        show.display_forward_pass(model, tokenizer, text)
        document = html.escape(f'<body style="{style}">{outputs[-1].html}')
        page.set_viewport_size({"width": width, "height": 1500})
        page.set_content(
            '<iframe sandbox="allow-scripts" style="width:100%;height:1450px;border:0" '
            f'srcdoc="{document}"></iframe>'
        )
        widget = page.frame_locator("iframe").locator(".widget")
        widget.wait_for()
        return widget

    yield open_figure
    context.close()
    assert not errors


@pytest.mark.full
def test_keyboard_reaches_every_stage_position_and_head(open_figure):
    model = make_model().eval()
    widget = open_figure(model)
    keyboard, heading = widget.page.keyboard, widget.locator(".panel h3")
    keyboard.press("Tab")  # focus enters the frame asynchronously
    expect(widget.get_by_role("radio", name="Token ids")).to_be_focused()
    for key in "ArrowDown", "ArrowDown":
        keyboard.press(key)
    expect(heading).to_have_text("Block 1: Attention")
    heads = widget.get_by_role("radiogroup", name="Head").get_by_role("radio")
    other_index = int(heads.first.is_checked())
    for key in "Tab", "Tab", "Tab", "ArrowDown":  # past Back and Next
        keyboard.press(key)
    expect(heads.nth(other_index)).to_be_checked()
    expect(heads.nth(other_index)).to_be_focused()
    keyboard.press("Shift+Tab")
    keyboard.press("Enter")
    expect(heading).to_have_text("Block 1: MLP")

    for key in "Shift+Tab", "Shift+Tab", "End", "ArrowDown", "ArrowLeft", "ArrowLeft":
        keyboard.press(key)
    expect(widget.locator(".text")).to_have_text(TEXT[:-2] + "?")
    top = model(torch.tensor([IDS[:-2]]))[0, -1].softmax(dim=-1).topk(8)
    tokens = [format_token(TOKENIZER.vocabulary[i]) for i in top.indices]
    assert widget.locator(".bars .token").all_text_contents() == tokens
    percentages = widget.locator(".bars .value").all_text_contents()
    assert [float(text.strip("%")) for text in percentages] == pytest.approx(
        (100 * top.values).tolist(), abs=0.51
    )


@pytest.mark.full
def test_curves_join_only_attended_positions_to_the_selected_one(open_figure):
    model = make_model(layers=1, heads=1)
    model.blocks[0].attention = WindowAttention(32, 1)
    widget = open_figure(model)
    widget.get_by_label("position 7:").tap()
    paths = widget.locator("path.chosen").evaluate_all(
        "(paths) => paths.map((path) => path.getAttribute('d'))"
    )
    assert [path.split()[0] for path in paths] == ["M5.5", "M6.5", "M7.5"]
    assert all(path.endswith("7.5 .8") for path in paths)


@pytest.mark.full
@pytest.mark.parametrize(
    ("architecture", "kind"), [("classic", "char"), ("lfm2", "bpe")]
)
def test_every_stage_fits_a_narrow_dark_window_with_markup_as_text(
    architecture, kind, open_figure, verse, tmp_path
):
    text = "<img src=x> $a$ thou" + " sweet love" * (kind == "bpe")
    tokenizer = make_tokenizer(verse.text + text, kind)
    shape = {"vocab_size": len(tokenizer.vocabulary), "context": 32}
    model = make_random_model(architecture, **shape)
    widget = open_figure(model, tokenizer, text, 400, "background:#111;color:#eee")
    for step in range(1, 9):
        expect(widget.locator(".stepper")).to_contain_text(f"Step {step} of 8")
        assert widget.evaluate("(e) => e.scrollWidth <= e.clientWidth")
        assert not {"undefined", "NaN"} & set(widget.inner_text().split())
        if step in (3, 5):
            widget.screenshot(path=tmp_path / f"step-{step}.png")
        widget.get_by_role("button", name="Next").tap(force=True)
    assert widget.locator(".text").text_content() == text + "?"
    assert not widget.locator("img").count()
    colors = widget.locator(".cell, .stage-label, h3").evaluate_all(
        "(all) => all.map((element) => getComputedStyle(element).color)"
    )
    assert set(colors) == {"rgb(238, 238, 238)"}
