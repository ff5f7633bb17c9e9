"""Parse an exercise cell of a lesson source, and blank the answer in its code.

An exercise is one Markdown cell. Its text is the task, the hint, then each blank:

    # %% [markdown] exercise="tokenizer.CharTokenizer" minutes=4 core=true
    # Write `encode` and `decode`.
    #
    # Hint: Each is one line.
    #
    # Blank in `encode` from `return`:
    # These lines become the comments above the blank.

`in` names a method of a class. `from` is a prefix of the first hidden statement, and
the rest of that statement's block is hidden with it. The default is the whole body.
"""

import ast
import re
from dataclasses import dataclass

from nbformat import NotebookNode

from workshop_utils.errors import WorkshopError
from workshop_utils.export.source import get_source

BLANK = "raise NotImplementedError  # replace this line with your code"
BLANK_HEADER = re.compile(r"^Blank(?: in `(\w+)`)?(?: from `(.+)`)?:$", re.MULTILINE)


@dataclass(frozen=True)
class Blank:
    function_name: str
    statement_prefix: str
    comments: tuple[str, ...]


@dataclass(frozen=True)
class Exercise:
    path: str  # of the reference, such as "block.MLP"
    name: str
    minutes: int
    is_core: bool
    task: str  # Markdown
    hint: str  # Markdown
    blanks: tuple[Blank, ...]


def parse_exercise(cell: NotebookNode) -> Exercise:
    """Return the exercise that a cell with `exercise` metadata describes."""
    path, minutes = cell.metadata["exercise"], cell.metadata.get("minutes")
    name = path.rpartition(".")[2]
    prose, *fields = BLANK_HEADER.split(cell.source)
    task, _, hint = (part.strip() for part in prose.partition("\nHint:"))
    if not (task and hint and fields and minutes):
        raise WorkshopError(
            f"The exercise cell for {path} needs minutes=N, a task, a 'Hint:' "
            "paragraph and a 'Blank:' line. See notebooks/src/blanks.py."
        )
    blanks = tuple(
        Blank(method or name, prefix or "", tuple(comments.strip().splitlines()))
        for method, prefix, comments in zip(
            fields[::3], fields[1::3], fields[2::3], strict=True
        )
    )
    is_core = cell.metadata.get("core", False)
    return Exercise(path, name, minutes, is_core, task, hint, blanks)


def find_hidden_statements(source: str, blank: Blank) -> list[ast.stmt]:
    """Return the first statement that blank matches, and the rest of its block."""
    for function in ast.walk(ast.parse(source)):
        if getattr(function, "name", None) != blank.function_name:
            continue
        if isinstance(function, ast.FunctionDef) and ast.get_docstring(function):
            del function.body[0]
        for node in ast.walk(function):
            body = getattr(node, "body", None)
            block = body if isinstance(body, list) else []
            for index, statement in enumerate(block):
                if ast.unparse(statement).startswith(blank.statement_prefix):
                    return block[index:]
    raise WorkshopError(
        f"No statement of {blank.function_name} starts with "
        f"{blank.statement_prefix!r}. Update its 'Blank' line in the lesson source."
    )


def insert_blanks(exercise: Exercise) -> str:
    """Return the reference's source, with comments and BLANK replacing each answer."""
    source = get_source(exercise.path)
    for blank in exercise.blanks:
        lines, hidden = source.split("\n"), find_hidden_statements(source, blank)
        replacement = [*(f"# {comment}" for comment in blank.comments), BLANK]
        lines[hidden[0].lineno - 1 : hidden[-1].end_lineno] = [
            " " * hidden[0].col_offset + line for line in replacement
        ]
        source = "\n".join(lines)
    return source
