"""A fingerprint of what some modules do: a hash of their syntax trees, and of all the code that they can import.

- Comments, docstrings, formatting and `__version__` are left out, so changing them re-runs nothing.
- Imports are read from the source, so one inside a function counts. So does a string that names one of our modules.
- Any other file, such as a template, counts as a part of the nearest package that holds it.
- `ast.dump` and `ast.unparse` differ between Python versions, so `_parse` writes the tree out itself.
"""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crossfake.core.errors import UserError

Code = dict[str, bytes]  # the contents of each file, by its path from the root

ROOT = Path(__file__).resolve().parents[2]  # the folder that holds the crossfake package
FOLDERS = ("crossfake", "stages")
LITTER = ("~", "#", ".orig", ".rej", ".bak")


class _Module(NamedTuple):
    meaning: bytes
    imports: set[str]
    strings: set[str]  # those that could name a module


def read_code(root: Path = ROOT, folders: Iterable[str] = FOLDERS) -> Code:
    """The files in `folders`, without hidden ones and what Python, editors and git leave beside them."""
    paths = (path for folder in folders for path in [root / folder, *sorted((root / folder).rglob("[!.]*"))])
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in paths
        if not path.name.endswith(LITTER) and path.parent.name != "__pycache__" and path.is_file()
    }


def fingerprint(code: Code, modules: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files_used(code, modules)):
        if b"\n<<<<<<< " in b"\n" + code[path]:
            raise UserError(f"{path} still holds a conflict. Choose between the versions that follow <<<<<<< in it.")
        content = _parse(path, code[path]).meaning if path.endswith(".py") else code[path]
        digest.update(f"{path!a} {hashlib.sha256(content).hexdigest()}\n".encode())
    return digest.hexdigest()[:32]


def files_used(code: Code, modules: Iterable[str]) -> set[str]:
    sources = {_module_name(path): path for path in code if path.endswith(".py")}
    used, waiting = set(), list(modules)
    while waiting:
        name = waiting.pop()
        if (path := sources.get(name)) and path not in used:
            module = _parse(path, code[path])
            used.add(path)
            waiting += module.imports | (module.strings & sources.keys())
        if "." in name:  # importing a module runs its packages first
            waiting.append(name.rpartition(".")[0])
    return used | {path for path in code if not path.endswith(".py") and _package_of(path, code) in used}


def list_imports(path: Path) -> set[str]:
    """Return the top-level modules that a Python file imports, inside functions too."""
    return {name.partition(".")[0] for name in _parse(path.name, path.read_bytes()).imports}


def _package_of(path: str, code: Code) -> str | None:
    return next((init for folder in PurePosixPath(path).parents if (init := f"{folder}/__init__.py") in code), None)


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


@cache
def _parse(path: str, source: bytes) -> _Module:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{path} is not valid Python: {error}.".replace("<unknown>, ", "")) from None
    package, imports, strings = path.split("/")[:-1], set(), set()

    def meaning(node: object) -> str:
        if isinstance(node, list):
            return f"[{','.join(meaning(item) for item in node if not _says_nothing(item))}]"
        if not isinstance(node, ast.AST):
            return ascii(node)
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.update(_imported(node, package))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value:
            strings.add(node.value)
        # Newer Pythons add fields, which are empty in code that older ones can read. `is_lazy` is then 0.
        given = (field for field in ast.iter_fields(node) if field[1] not in (None, []) and field != ("is_lazy", 0))
        fields = (f"{name}={meaning(value)}" for name, value in given)
        return f"{type(node).__name__}({','.join(fields)})"

    return _Module(meaning(tree).encode(), imports, strings)


def _imported(node: ast.AST, package: list[str]) -> list[str]:
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            above = package[: len(package) + 1 - level] if level else []
            return [".".join(filter(None, [*above, module, alias.name])) for alias in aliases]
    return []


def _says_nothing(node: object) -> bool:
    match node if isinstance(node, ast.stmt) else None:
        case ast.Expr(ast.Constant(str())) | ast.Pass() | ast.Assign([ast.Name("__version__")]):
            return True
    return False


# Read before a process imports the rest of its code, so that an edit made meanwhile is noticed.
AT_START = read_code()
