"""A digest of compolab's own source, part by part, with the parts that each one imports."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path, PurePosixPath

PACKAGE = Path(__file__).resolve().parent
Files = dict[PurePosixPath, bytes]


def read() -> Files:
    """The package's files as they are on disk now."""
    paths = (PurePosixPath(path.relative_to(PACKAGE).as_posix()) for path in PACKAGE.rglob("*"))
    return {
        path: (PACKAGE / path).read_bytes()
        for path in sorted(paths)
        if path.parts[0] != "shipped"
        and not any(part.startswith((".", "__pycache__")) for part in path.parts)
        and (PACKAGE / path).is_file()
    }


# A running kernel keeps the code that it imported, whatever is saved over it afterwards.
AT_IMPORT = read()


def digest(module: str, files: Files) -> str:
    """Changes when code that `module` can reach changes, though not with comments or docstrings."""
    parts: dict[str, list[PurePosixPath]] = {}
    for path in files:
        parts.setdefault(_part(("compolab", *path.with_suffix("").parts)), []).append(path)
    start = _part(module.split("."))
    waiting = [part for part in parts if part == start or part.startswith(f"{start}.")]
    reached, digests = set(waiting), []
    while waiting:
        for path in parts[waiting.pop()]:
            content, imports = _parse(path, files[path])
            digests.append(f"{path} {content}")
            new = {_part(name.split(".")) for name in imports} & (parts.keys() - reached)
            reached |= new
            waiting += new
    return hashlib.sha256("\n".join(sorted(digests)).encode()).hexdigest()


def file_digest(module: str, files: Files) -> str:
    """As `digest`, but of just one module's file and the files that its imports name."""
    named = {
        ".".join(("compolab", *path.with_suffix("").parts)).removesuffix(".__init__"): path
        for path in files
        if path.suffix == ".py"
    }
    reached, digests = [module], []
    for name in reached:
        content, imports = _parse(named[name], files[named[name]])
        digests.append(f"{name} {content}")
        found = {other if other in named else other.rpartition(".")[0] for other in imports}
        reached += sorted((found & named.keys()) - set(reached))
    return hashlib.sha256("\n".join(digests).encode()).hexdigest()


def _part(names: Iterable[str]) -> str:
    """A subpackage is one part. So is each paper, and each file of artifact."""
    path = list(names)
    return ".".join(path[: 3 if path[1:2] in (["artifact"], ["papers"]) else 2])


@cache
def _parse(path: PurePosixPath, content: bytes) -> tuple[str, frozenset[str]]:
    """A file's digest, and the names that it imports."""
    try:
        tree = ast.parse(content) if path.suffix == ".py" else None
    except SyntaxError:
        tree = None
    if tree is None:
        return hashlib.sha256(content).hexdigest(), frozenset()
    package, imports = ".".join(("compolab", *path.parent.parts)), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            imports.update(f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) is not None else node.body
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), frozenset(imports)
