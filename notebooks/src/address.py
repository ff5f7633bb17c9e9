"""The repository's address: the one setting behind setup cells and Colab badges."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template
from urllib.parse import quote

SOURCE_DIRECTORY = Path(__file__).parent
BADGE = "https://colab.research.google.com/assets/colab-badge.svg"


@dataclass(frozen=True)
class Address:
    address: str = ""
    tag: str = ""

    @classmethod
    def read(cls) -> "Address":
        return cls(**json.loads((SOURCE_DIRECTORY / "address.json").read_bytes()))

    def write(self) -> None:
        (SOURCE_DIRECTORY / "address.json").write_bytes(
            json.dumps(asdict(self)).encode() + b"\n"
        )

    def render_badge(self, notebook: str) -> str:
        """Return a Colab badge for notebook, or "" unless the address is GitHub's."""
        pattern = r"https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?"
        if not (match := re.fullmatch(pattern, self.address)):
            return ""
        path = f"{match[1]}/blob/{quote(self.tag or 'HEAD')}/notebooks/{notebook}"
        link = f"https://colab.research.google.com/github/{path}"
        return f"[![Open in Colab]({BADGE})]({link})"

    def setup_cell(self) -> str:
        template = Template((SOURCE_DIRECTORY / "setup_cell.txt").read_text("utf-8"))
        values = {
            name: json.dumps(value, ensure_ascii=False)
            for name, value in asdict(self).items()
        }
        return template.substitute(values).rstrip()

    def stamp_readme(self, text: str) -> str:
        badge = self.render_badge("exercises/all_in_one.ipynb")
        marked = r"(<!-- badge -->\n).*?(\n<!-- /badge -->)"
        return re.sub(marked, lambda m: m[1] + badge + m[2], text, flags=re.DOTALL)
