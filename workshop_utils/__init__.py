"""The code behind the workshop's notebooks and its command line."""

from pathlib import Path

__version__ = "0.2.0"

# A wheel carries data/ and notebooks/ inside the package; a checkout, beside it.
_package_directory = Path(__file__).parent
_bundled = _package_directory / "bundled"
BUNDLE = _bundled if _bundled.is_dir() else _package_directory.parent
