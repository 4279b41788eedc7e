"""Fingerprints of code, files and values: what decides whether a stored result is still right."""

import ast
import hashlib
import inspect
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from legible.study.places import PACKAGE


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of a folder's files."""
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file()]
        names = [file.relative_to(path).as_posix() for file in files]
        return digest([(n, file_digest(f)) for n, f in zip(names, files, strict=True) if "/." not in f"/{n}"])
    status = path.stat()
    return _bytes_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _bytes_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def _file_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    path = PACKAGE.joinpath(*rest)
    candidates = (path / "__init__.py", path.with_suffix(".py")) if top == "legible" else ()
    return next((file for file in candidates if file.is_file()), None)


@cache
def _read_code(source: str) -> tuple[str, frozenset[str]]:
    """A digest of the code without its comments, docstrings and layout; and what it imports."""
    tree, imported = ast.parse(source), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
    return digest(ast.unparse(tree)), frozenset(imported)


def module_digest(module: str) -> str:
    """Of a `legible` module's code, and that of every `legible` module that it imports, however indirectly."""
    digests, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in digests and (file := _file_of(name)):
            digests[name], imported = _read_code(file.read_text(encoding="utf-8"))
            if name == "legible":  # it imports its public names on first use
                imported = sys.modules["legible"]._HOMES.values()
            waiting += imported
    return digest(sorted(digests.items()))


def _is_installed(module: str | None) -> bool:
    """Whether a module is Python's own or another package's, and so fixed by its version."""
    if module in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    homes = [sysconfig.get_path(home) for home in ("stdlib", "platstdlib", "purelib", "platlib")]
    return module != "__main__" and file is not None and file.startswith(tuple(homes))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def describe(value: Any, modules: dict[str, str], inside: tuple[int, ...] = ()) -> Any:
    """A plain structure that differs whenever `value` could behave differently.

    The digest of each `legible` module that it relies on is added to `modules`.
    """
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if id(value) in inside:
        return "itself"
    again = partial(describe, modules=modules, inside=(*inside, id(value)))
    if isinstance(value, Path):
        return file_digest(value) if value.exists() else str(value)
    if isinstance(value, list | tuple):
        return [again(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(again(item)) for item in value)
    if isinstance(value, dict):
        return [(again(key), again(item)) for key, item in value.items()]
    if isinstance(value, partial):
        return again([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return again([value.__func__, value.__self__])
    if isinstance(value, ModuleType | type | FunctionType):
        return _describe_code(value, modules, again)
    if hasattr(value, "__wrapped__"):
        return again(value.__wrapped__)
    if isinstance(value, property):
        return again(value.fget)
    home = type(value).__module__
    if hasattr(value, "__dict__") and (_file_of(home) or not _is_installed(home)):
        return again([type(value), value.__getstate__()])
    try:  # only ever hashed, never loaded
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    except Exception:  # what cannot be compared counts as changed
        return uuid.uuid4().hex


def _describe_code(value: Any, modules: dict[str, str], again: Any) -> Any:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    name = (module, getattr(value, "__qualname__", ""))
    captured = again([cell.cell_contents for cell in getattr(value, "__closure__", None) or ()])
    if module and _file_of(module):
        modules[module] = module_digest(module)
        return [name, modules[module], captured]
    if _is_installed(module):
        return [name, captured]
    if isinstance(value, ModuleType | type):  # the reader's own
        members = {
            key: item for key, item in vars(value).items() if key[:2] != "__" or inspect.isfunction(item)
        }
        return [name, again(members), again(getattr(value, "__bases__", ()))]
    codes = list(_nested(value.__code__))
    body = [
        (code.co_code, code.co_names, [again(c) for c in code.co_consts if not isinstance(c, CodeType)])
        for code in codes
    ]
    names = sorted({name for code in codes for name in code.co_names})
    used = {name: value.__globals__[name] for name in names if name in value.__globals__}
    imported = [import_module(name) for name in names if _file_of(name)]
    return [body, captured, again([value.__defaults__, value.__kwdefaults__, vars(value), used, imported])]
