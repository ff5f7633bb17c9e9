"""Find the source of a top-level definition, and the global names that it reads."""

import ast
import copy
import symtable
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from workshop_utils.errors import WorkshopError

PACKAGE_DIRECTORY = Path(__file__).parents[1]


@lru_cache(maxsize=1024)
def parse_statements(text: str) -> list[ast.stmt]:
    """Return the top-level statements of text, or none if it is not valid Python."""
    try:
        return ast.parse(text).body
    except (SyntaxError, ValueError):  # a notebook's history includes failed cells
        return []


def defines_name(statement: ast.stmt, name: str) -> bool:
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return statement.name == name
        case ast.TypeAlias():
            return statement.name.id == name
        case ast.Assign():
            nodes = [node for target in statement.targets for node in ast.walk(target)]
        case ast.AnnAssign():
            nodes = [statement.target]
        case _:
            return False
    return any(
        isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store)
        for n in nodes
    )


def extract_lines(text: str, statement: ast.stmt) -> str:
    """Return the lines of text that hold statement, with its decorators."""
    nodes = [statement, *getattr(statement, "decorator_list", [])]
    first_line = min(node.lineno for node in nodes)
    return "\n".join(text.split("\n")[first_line - 1 : statement.end_lineno])


def find_definition(name: str, texts: Sequence[str]) -> str | None:
    """Return the last statement that binds name. An import is reduced to that name."""
    for text in reversed(texts):
        for statement in reversed(parse_statements(text)):
            if defines_name(statement, name):
                return extract_lines(text, statement)
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    if name == (alias.asname or alias.name.partition(".")[0]):
                        single_import = copy.copy(statement)
                        single_import.names = [alias]
                        return ast.unparse(single_import)
    return None


def get_source(path: str) -> str:
    """Return the package's source of a top-level name, such as "block.MLP"."""
    *module, name = path.split(".")
    file = PACKAGE_DIRECTORY.joinpath(*module).with_suffix(".py")
    text = file.read_text("utf-8") if module and file.is_file() else ""
    for statement in parse_statements(text):
        if defines_name(statement, name):
            return extract_lines(text, statement)
    raise WorkshopError(
        f"The package defines no {path!r}. Give a module and a top-level name in it, "
        "such as 'attention.split_heads'."
    )


def find_global_names(source: str) -> list[str]:
    """Return the global and built-in names that source reads, on any Python version.

    Names that occur only in annotations are included.
    """

    def visit(scope: symtable.SymbolTable) -> Iterator[str]:
        for symbol in scope.get_symbols():
            if symbol.is_referenced() and symbol.is_global():
                yield symbol.get_name()
        for child in scope.get_children():
            yield from visit(child)

    return list(dict.fromkeys(visit(symtable.symtable(source, "<cell>", "exec"))))
