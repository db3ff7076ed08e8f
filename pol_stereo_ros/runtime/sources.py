"""A checksum of the code behind a graph. It follows the imports, so that no file can be forgotten."""

import ast
import functools
import hashlib
from importlib.util import resolve_name
from pathlib import Path

_ROOT = Path(__file__).parents[2]  # the folder that holds the package


def _path(module: str) -> Path:
    return _ROOT.joinpath(*module.split(".")).with_suffix(".py")


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The checksum of a module's source, and the package's modules that it imports."""
    source = _path(module).read_bytes()
    imported = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            parent = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            imported += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return hashlib.sha256(source).digest(), [name for name in imported if _path(name).is_file()]


@functools.cache
def code_digest(module: str) -> str:
    """Of one of the package's modules, by its `__name__`, and of all that it imports from the package."""
    checksums: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in checksums:
            checksums[name], imported = _read(name)
            pending += imported
    return hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()
