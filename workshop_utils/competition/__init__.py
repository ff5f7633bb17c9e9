"""The verse competition. See docs/competition.md.

The modules at this level are the participant's side. `server` is the host's web app,
and alone needs the `host` extra. This file imports no torch: the argument parser and
the replay process import it first.
"""

ORIGINS = ("scratch", "fine-tuned", "untouched")
DEFAULT_ALLOWED_ORIGINS = ("scratch", "fine-tuned")

__all__ = ["DEFAULT_ALLOWED_ORIGINS", "ORIGINS"]
