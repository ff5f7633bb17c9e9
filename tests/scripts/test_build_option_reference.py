from build_option_reference import REFERENCE, fill_option_tables


def test_option_reference_is_current():
    page = REFERENCE.read_text("utf-8")
    assert "| `--[no-]muon` |" in page and "| `--top-p` |" in page
    assert page == fill_option_tables(page), "run scripts/build_option_reference.py"
