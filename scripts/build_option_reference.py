"""Rewrite the option table of docs/reference.md from `workshop_utils.config`."""

import re
from pathlib import Path

from workshop_utils import config

REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"
TABLES = {
    "training": (
        config.CorpusConfig,
        config.DeviceConfig,
        config.TokenizerConfig,
        config.TrainingConfig,
    ),
    "sampling": (config.Sampling,),
}


def format_table(match: re.Match[str]) -> str:
    lines = [f"<!-- options: {match[1]} -->", "| Option | Meaning |", "|---|---|"]
    for name, option in config.get_options(*TABLES[match[1]]).items():
        flag = "--" + "[no-]" * (option.kind is bool) + name.replace("_", "-")
        meaning = option.description[0].upper() + option.description[1:]
        if option.choices:
            meaning += f". One of {', '.join(f'`{c}`' for c in option.choices)}."
        lines.append(f"| `{flag}` | {meaning} |")
    return "\n".join([*lines, "<!-- /options -->"])


def fill_option_tables(page: str) -> str:
    pattern = r"<!-- options: (\w+) -->.*?<!-- /options -->"
    return re.sub(pattern, format_table, page, flags=re.DOTALL)


if __name__ == "__main__":
    REFERENCE.write_bytes(fill_option_tables(REFERENCE.read_text("utf-8")).encode())
