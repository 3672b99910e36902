"""The digest of a plug-in's source code, which prevents using weights with different code."""

import ast
import site
import sys
from collections.abc import Collection, Iterator
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint
from importlib.util import resolve_name
from pathlib import Path

from pssp_opt.utils.hashing import compute_digest


def compute_source_digest(entry_point: EntryPoint) -> str:
    """Return a digest of a loaded entry point's module, and of the plug-in's modules it imports.

    Comments, docstrings, formatting and the version of Python do not affect it.
    """
    top_level = sys.modules[entry_point.module.partition(".")[0]]
    package_paths = getattr(top_level, "__path__", None) or [top_level.__file__]
    root = Path(str(next(iter(package_paths)))).parent
    top_level_names = None
    if str(root) in (*site.getsitepackages(), site.getusersitepackages()):
        # Other distributions are installed in the same directory.
        files = (entry_point.dist and entry_point.dist.files) or ()
        top_level_names = {
            top_level.__name__,
            *(file.parts[0].removesuffix(".py") for file in files),
        }
    trees: dict[str, object] = {}
    pending = [entry_point.module]
    while pending:
        name = pending.pop()
        if name not in trees and (path := _find_source(name, root, top_level_names)):
            tree = ast.parse(path.read_bytes())
            trees[name] = serialise_tree(tree)
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            pending += [package, *list_imports(tree, package)]
    return compute_digest(trees)


def _find_source(name: str, root: Path, top_level_names: Collection[str] | None) -> Path | None:
    """Return the file of a module under `root`, without importing it."""
    *packages, last = parts = name.split(".")
    if parts[0] in ("", "pssp_opt") or (
        top_level_names is not None and parts[0] not in top_level_names
    ):
        return None
    spec = PathFinder.find_spec(last, [str(root.joinpath(*packages))])
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def list_imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Yield every name that may be an imported module, including imports inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def serialise_tree(node: object) -> object:
    """Convert a syntax tree to JSON values. `ast.dump` differs between versions of Python."""
    if isinstance(node, list):
        return [serialise_tree(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {
        name: serialise_tree(value) for name, value in ast.iter_fields(node) if value is not None
    }
    return [type(node).__name__, {name: value for name, value in fields.items() if value}]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
