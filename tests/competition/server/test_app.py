"""What the pages show, and to whom."""

import mimetypes
from dataclasses import replace

import pytest

from tests.competition.helpers import Contest, make_code, make_poems
from workshop_utils.competition.codes import encode_record
from workshop_utils.competition.server.app import select_projected


def test_only_host_uses_desk_and_secrets_are_on_no_other_page(contest):
    contest.import_poems(2)
    phone = contest.open_browser()
    phone.get_page("/host/key/wrong-é")
    rules = [r for r in contest.app.url_map.iter_rules() if r.rule.startswith("/host")]
    assert len(rules) > 10
    for rule in rules:
        method = "POST" if "POST" in rule.methods else "GET"
        response = phone.client.open(rule.rule, method=method, headers={"X-Verse": "1"})
        assert response.status_code == 403
    plain_form = contest.host.client.post("/host/cutoff", data={"time": "0"})
    assert plain_form.status_code == 403 and contest.state.is_open
    for path in "/", "/projector", "/host/results":
        page = contest.host.get_page(path)
        assert contest.secret not in page and "secret link" not in page
        assert 'class="key"' not in page


def test_submitted_text_is_escaped_on_every_page(contest):
    markup = "<script>x</script>"
    for poem in make_poems(9, prompt=markup):
        recipe = replace(poem.record.recipe, corpus=markup, tokenizer=markup)
        text = markup * 2 + poem.record.text
        code = encode_record(
            replace(poem.record, author=markup, recipe=recipe, text=text)
        )
        (phone := contest.open_browser()).send("/enter", code=code, target=0)
    contest.host.post("/host/codes", codes=f"{markup} verse1.abc")
    while True:
        pages = [
            contest.host.client.get(p) for p in ("/projector", "/host", "/host/results")
        ]
        for page in phone.client.get("/"), *pages:
            assert markup not in page.text
            assert "<mark>&lt;script&gt;x&lt;/script&gt;</mark>&lt;script" in page.text
        if (state := contest.state).phase == "over":
            break
        contest.advance(favored=state.choices[: 1 if state.match else 8])


def test_projector_shows_origins_and_no_author_until_one_wins(contest):
    poems = contest.import_poems(5)
    contest.host.send("/host/file", poems[0].data)
    contest.run_replays()
    contest.advance()
    missing = (
        contest.host.get_page("/host").split('"missing-files"')[1].split("</p>")[0]
    )
    assert "Author 1" not in missing and missing.count("Author") == 4
    phone, titles = contest.open_browser(), []
    while contest.state.match:
        page = phone.get_page("/projector")
        assert "Author" not in page + phone.get_page()
        assert page.count("Trained from scratch") == 2
        titles.append(page.split("<h1>")[1].split("<")[0])
        contest.set_hands(min(contest.state.choices), 3)
        contest.advance()
    assert titles == [
        "Quarter-final",
        "Semi-final 1 of 2",
        "Semi-final 2 of 2",
        "Final",
    ]
    for page in phone.get_page("/projector"), contest.host.get_page("/host/results"):
        assert "Author 1" in page and "✓ Verified" in page and "120 steps" in page


@pytest.mark.parametrize("address", ["http://127.0.0.1:8000/", "http://192.0.2.1/"])
def test_hands_only_projector_shows_no_qr_code_address_or_turnout(address):
    contest = Contest(address=address)
    contest.import_poems(2)
    if "127" not in address:
        assert 'class="qr"' in contest.host.get_page("/projector")
        contest.host.send("/host/hands-only", enabled=1)
    lobby = contest.host.get_page("/projector")
    contest.advance()
    match = contest.host.get_page("/projector")
    for text in 'class="qr"', address.rstrip("/"), "voted":
        assert text not in lobby + match
    assert "show of hands" in match
    contest.database.close()


def test_likes_rotation_gives_long_poems_more_time(contest):
    texts = ["line\n" * 39 + "line", "b", "c"]
    codes = [make_code(f"Author {i}", text) for i, text in enumerate(texts, 1)]
    contest.host.send("/host/codes", codes=" ".join(codes))
    first_numbers = [select_projected(contest.state, t)[0].number for t in range(56)]
    assert first_numbers == [1] * 40 + [3] * 15 + [1]


def test_desk_flags_duplicate_texts_and_authors(contest):
    poem, _ = contest.import_poems(2)
    remarks = "same text", "same author's"
    assert not any(remark in contest.host.get_page("/host") for remark in remarks)
    contest.host.post("/host/codes", codes=poem.edit(author="author 2").code)
    assert [contest.host.get_page("/host").count(r) for r in remarks] == [2, 2]


def test_phone_poll_gets_204_until_its_page_changes(contest):
    phone = contest.open_browser()
    version = phone.get_page().split('data-version="')[1][:16]
    contest.import_poems(2)
    assert phone.client.get(f"/?seen={version}").status_code == 204
    contest.advance()
    assert "Vote for A" in phone.get_page(f"/?seen={version}")


def test_static_files_ignore_windows_registry_mime_types():
    for extension in ".js", ".css":  # as `mimetypes.read_windows_registry` would
        mimetypes.add_type("text/plain", extension)
    contest = Contest()
    for name, expected in ("live.js", "text/javascript"), ("verse.css", "text/css"):
        with contest.host.client.get(f"/static/{name}") as response:
            assert response.mimetype == expected
    contest.database.close()
