"""Errors that a user can correct."""

import math


class WorkshopError(ValueError):
    """An error whose message names the cause and the remedy, so it needs no traceback.

    A message writes an option in backticks as its Python keyword: `batch`, or
    `tokenizer='bpe'`. The command line translates those to its own spelling.
    """

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython displays instead of a traceback."""
        return [str(self)]


def validate_number(
    name: str,
    value: object,
    minimum: float,
    maximum: float = math.inf,
    integer: bool = False,
) -> None:
    """Raise unless value is a finite number from minimum to maximum, inclusive."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int if integer else (int, float))
        or not minimum <= value <= maximum
        or value == math.inf
    ):
        subject = f"`{name}`" if name.isidentifier() and name.islower() else name
        kind = "an integer" if integer else "a number"
        bounds = f"from {minimum:,} to {maximum:,}"
        if maximum == math.inf:
            bounds = f"of {minimum:,} or more"
        raise WorkshopError(f"{subject} must be {kind} {bounds}; got {value!r}.")


def summarize_error(error: BaseException) -> str:
    """Return the first line of a library's message, to quote inside a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")
