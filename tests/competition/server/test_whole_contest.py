"""A whole contest, in a real browser, against the real server."""

import io
import shutil
from pathlib import Path

import pytest
import zxingcpp
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.competition.helpers import Server, make_code, make_poems
from workshop_utils.competition.address import make_entry_link

END_DOUBLE_CLICK = "lastClick.timeStamp = -Infinity"  # as if time had passed
MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {
    "viewport": {"width": 375, "height": 667},
    "is_mobile": True,
    "has_touch": True,
}


@pytest.fixture
def open_page():
    """Open a page in a browser of its own. No script may fail or raise a dialog."""
    expect.set_options(timeout=60_000)
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(url, **device):
            page = browser.new_context(reduced_motion="reduce", **device).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("dialog", lambda dialog: errors.append(dialog))
            page.goto(url)
            return page

        yield open_page
    assert errors == []


def click_button(page, name):
    page.evaluate(END_DOUBLE_CLICK)
    page.get_by_role("button", name=name).click()


def pick_files(page, label, paths):
    page.evaluate(END_DOUBLE_CLICK)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=label, exact=True).click()
    chooser.value.set_files(paths)


@pytest.mark.full
def test_whole_contest_with_phones_and_crash(open_page):
    poems = make_poems(10, prompt="<b>O</b>love")
    poems[0], poems[9] = poems[0].edit(author=MARKUP), poems[9].forge()

    with Server("--cutoff", "20") as server:
        projector, host = open_page(server.projector_url), open_page(server.host_url)
        assert host.url == f"{server.address}host"  # the secret has left the bar
        click_button(host, "Phones")
        expect(projector.locator(".qr")).to_be_visible()
        codes = zxingcpp.read_barcodes(Image.open(io.BytesIO(projector.screenshot())))
        assert [code.text for code in codes] == [f"http://127.0.0.1:{server.port}/"]
        expect(projector.get_by_text("Entries close at")).to_be_visible()

        # One author comes by the link, one pastes a code, and one sends only a file.
        first = open_page(make_entry_link(codes[0].text, poems[0].record), **PHONE)
        first.get_by_role("button", name="Enter", exact=True).click()
        pick_files(first, "Send the entry file", poems[0].path)
        second = open_page(server.address, **PHONE)
        second.locator("#code").fill(poems[1].code)
        second.get_by_role("button", name="Enter", exact=True).click()
        expect(second.locator("#owned")).to_contain_text("No. 2, by Author 2")
        forger = open_page(server.address, **PHONE)
        pick_files(forger, "Or send the entry file", poems[9].path)
        expect(forger.locator("#owned")).to_contain_text("No. 3")
        host.locator("#pasted").fill("\n".join(poem.code for poem in poems[2:7]))
        click_button(host, "Add the codes")
        expect(host.locator(".entry")).to_have_count(8)
        pick_files(host, "Add files", [poem.path for poem in poems[7:9]])
        expect(host.locator(".entry")).to_have_count(10)
        expect(forger.locator("#alerts")).to_contain_text("column 13")
        expect(first.locator("#owned")).to_contain_text("Verified")
        expect(projector.locator(".total")).to_have_text("9 poems")

        phones = first, second, forger
        click_button(host, "start voting")
        for number in 1, 2, 4, 5, 6, 7, 8, 9:
            like = first.locator(f"#likes-{number} button")
            first.evaluate(END_DOUBLE_CLICK)
            like.click()
            expect(like).to_have_attribute("aria-pressed", "true")
        expect(projector.locator(".total")).to_have_text("1 voted")
        click_button(host, "Close the likes")
        expect(host.locator("#missing-files")).to_contain_text("No. 2 (Author 2)")

        rounds = [f"Quarter-final {n} of 4" for n in (1, 2, 3, 4)]
        for title in [*rounds, "Semi-final 1 of 2", "Semi-final 2 of 2", "Final"]:
            for page in host, projector, *phones:
                expect(page.locator("h1")).to_have_text(title)
            assert "Author" not in projector.content()
            left, right = (s.bounding_box() for s in projector.locator(".sheet").all())
            assert left["y"] == right["y"] and left["x"] < right["x"]
            sides = [
                b.get_attribute("value")
                for b in first.locator("form.sheet button").all()
            ]
            lower, higher = sorted(sides, key=int)
            for phone, side in zip(phones, (lower, lower, higher), strict=True):
                button = phone.locator(f"form.sheet button[value='{side}']")
                phone.evaluate(END_DOUBLE_CLICK)
                button.tap()
                expect(button).to_contain_text("You chose", use_inner_text=True)
                assert phone.evaluate("document.documentElement.scrollWidth") == 375
            if title == "Semi-final 1 of 2":
                server.kill()
                server.start()
                host.reload()
                expect(host.locator("h1")).to_have_text(title)
                second.reload()
                expect(second.locator("[aria-pressed=true]")).to_have_count(1)
            totals = ["2", "1"] if sides[0] == lower else ["1", "2"]
            expect(host.locator(".score b")).to_have_text(totals)
            click_button(host, "Close the match")

        expect(projector.locator(".author")).to_have_text(MARKUP)
        expect(projector.locator(".status")).to_have_text("✓ Verified")
        expect(projector.locator(".recipe")).to_contain_text("temperature 0.8")
        expect(projector.locator(".poem mark")).to_have_text("<b>O</b>love")
        with host.expect_download() as download:
            host.get_by_role("link", name="Save the results").click()
        download.value.save_as("results.html")
        saved = open_page(Path("results.html").absolute().as_uri())
        expect(saved.locator(".author")).to_have_text(MARKUP)
        assert saved.locator("script, link, img").count() == 0


@pytest.mark.full
def test_whole_contest_with_hands_ties_and_undo(open_page):
    Path("drive").mkdir()
    codes = [make_code(f"Author {n}", f"Poem {n}") for n in range(1, 10)]
    Path("drive/answers.csv").write_text("\n".join(codes), "utf-8")

    with Server() as server:
        host = open_page(server.host_url)
        projector = open_page(
            server.projector_url, viewport={"width": 1024, "height": 768}
        )
        pick_files(host, "Add a directory", "drive")
        expect(host.locator(".entry")).to_have_count(9)
        click_button(host, "start voting")
        click_button(host, "Close the likes")
        expect(host.locator("#toast")).to_contain_text("It is a tie")
        host.locator("#entry-9").get_by_role("button", name="Project").click()
        expect(projector.locator(".number")).to_have_text(["No. 9"])
        for number in range(1, 8):
            host.locator(f"#entry-{number}").get_by_label("Hands").fill(str(number))
        host.keyboard.press("Tab")
        expect(host.locator("#controls")).to_contain_text("2 poems tie for 1 place")
        host.locator("#entry-9").get_by_label("Tied").check()
        click_button(host, "Close the likes")

        sides = projector.locator(".number")
        expect(sides).to_have_text(["No. 7", "No. 9"])
        click_button(host, "Give a tie to B")
        expect(host.locator(".won i")).to_have_text("No. 9")
        click_button(host, "Undo")
        expect(host.locator("h1")).to_have_text("Quarter-final 1 of 4")
        host.get_by_label("Hands").first.fill("12")
        click_button(host, "Close the match")  # the typed count has to land first
        expect(projector.locator(".won > *")).to_have_text(["No. 7", "12"])
