import pytest

from workshop_utils.cli.output import translate_option_names


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Lower `batch` or `top_k`.", "Lower --batch or --top-k."),
        ("Use `tokenizer='bpe'`.", "Use --tokenizer bpe."),
        ("Give `shipped` or `workshop lab`.", "Give `shipped` or `workshop lab`."),
    ],
)
def test_only_option_names_are_translated_to_flags(message, expected):
    assert translate_option_names(message) == expected
