"""A stand-in for google.colab, backed by the directory in COLAB_STAND_IN_STORAGE."""

import os
from pathlib import Path

STORAGE_DIRECTORY = Path(os.environ["COLAB_STAND_IN_STORAGE"])
