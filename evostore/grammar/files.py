"""Finds the grammar that a spec gives."""

from os import PathLike
from pathlib import Path
from typing import Any

from evostore.errors import SpecError
from evostore.grammar.bnf import read
from evostore.grammar.rules import written
from evostore.texts import read_text

MAX_FILE_MB = 10


def load(given: Any, folder: Path) -> str:
    """The rules as we write them, from BNF text or from the name of a file in `folder`."""
    if isinstance(given, str) and ("::=" in given or "\n" in given):
        return written(read(given))
    if not isinstance(given, str | PathLike):
        raise SpecError(f'grammar cannot be {given!r:.100}. Name a file: grammar = "expr.bnf"')
    path = folder / given
    text = read_text(path, SpecError, "grammar", MAX_FILE_MB)
    try:
        return written(read(text))
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None
