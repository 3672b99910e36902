"""The digest of a class or function that is already loaded, and of the user code that it uses.

A file's digest would not do: a notebook has no file, and a script holds more than its network.
"""

import ast
import dis
import hashlib
import inspect
import json
import linecache
import logging
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from pssp_opt.models.memos import find_memo_names, strip_cached_tensors
from pssp_opt.models.source_digest import compute_source_digest, list_imports, serialise_tree
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import compute_digest

_LIBRARY_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
_PICKLE_PROTOCOL = 4
_NAME_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")

_log = logging.getLogger(__name__)


class _SourceDescription(NamedTuple):
    tree: object
    imports: list[str]
    memo_names: set[str]


class CodeDigest:
    """Digests `root`, with the functions, classes and values that it refers to by name.

    Comments, formatting, file names and the Python version do not affect `value`. An installed
    library counts only by the names of its objects, unless `root` is part of it.
    """

    def __init__(self, root: object) -> None:
        self.module_names: set[str] = set()
        """The modules that hold the digested code."""
        self._root_package = _get_package(getattr(root, "func", root))
        self._bindings: list[tuple[Mapping[str, object], str, object]] = []
        # The values are kept, so that no id is reused.
        self._visited: dict[int, tuple[int, object]] = {}
        self._memo_names: set[str] = set()
        self._binding_name = getattr(root, "__name__", "the network")
        self.data_digests: dict[str, str] = {}
        """By name, the digest of each value that is not a function, a class or a module."""
        description = self._describe(root)
        if self._memo_names:
            # A function may read a memo before the traversal reaches the one that fills it.
            self._bindings, self._visited, self.data_digests = [], {}, {}
            description = self._describe(root)
        self.value = compute_digest(description)

    def list_data_bindings(self) -> list[tuple[str, object]]:
        return [(name, value) for _, name, value in self._bindings if _is_data(value)]

    def is_outdated(self) -> bool:
        """Return whether a name that the code uses was reassigned, as by running a cell again."""
        return any(namespace.get(name) is not value for namespace, name, value in self._bindings)

    def _is_user_code(self, module_name: str, file_name: str | None) -> bool:
        package = module_name.partition(".")[0]
        if package in ("__main__", self._root_package):
            return True
        is_library = not file_name or file_name.startswith(_LIBRARY_DIRECTORIES)
        return not is_library and package != "pssp_opt"

    def _include_module(self, name: str) -> bool:
        """Return whether the module `name` is user code, and if so add it to `module_names`."""
        if is_user_code := self._is_user_code(name, getattr(sys.modules.get(name), "__file__", "")):
            self.module_names.add(name)
        return is_user_code

    def _describe(self, value: Any) -> object:
        """Convert `value` to JSON values."""
        match value:
            case Enum():
                return [value.name, self._describe(value.value)]
            case torch.device():
                return "device"
            case str() if is_device_name(value):
                return "device"
            case None | int() | float() | complex() | str() | range() | torch.dtype():
                return repr(value)
            case bytes():
                return hashlib.sha256(value).hexdigest()
            case torch.Tensor() if value.is_meta:
                return [str(value.dtype), list(value.shape)]
            case torch.Tensor():
                return [str(value.dtype), self._describe(value.detach().cpu().double().numpy())]
            case np.ndarray() if not value.dtype.hasobject:
                return [value.dtype.str, value.shape, self._describe(value.tobytes())]
            case logging.Logger():
                return type(value).__name__
            case ModuleType() if not self._include_module(value.__name__):
                return value.__name__
            case set() | frozenset():
                return sorted(map(self._describe, value), key=json.dumps)
            case tuple():
                return list(map(self._describe, value))
        if id(value) in self._visited:
            return self._visited[id(value)][0]
        self._visited[id(value)] = (len(self._visited), value)
        match value:
            case list():
                return list(map(self._describe, value))
            case Mapping():
                return list(map(self._describe, value.items()))
            case ModuleType():
                names = sorted(name for name in vars(value) if not name.startswith("__"))
                return {name: self._describe_binding(vars(value), name) for name in names}
            case type():
                return self._describe_class(value)
            case FunctionType() if self._include_module(value.__globals__.get("__name__", "")):
                return self._describe_function(value)
            case property():
                return self._describe((value.fget, value.fset))
            case cached_property():
                return self._describe(value.func)
        if wrapped := getattr(value, "__wrapped__", None):
            return self._describe(wrapped)
        if inspect.isroutine(value) and not inspect.ismethod(value):
            return [_get_package(value), value.__name__]
        return self._describe_instance(value)

    def _describe_instance(self, value: object) -> object:
        """Describe an object by the state that `copy` would give its copy, if it has any."""
        try:
            state = value.__reduce_ex__(_PICKLE_PROTOCOL)
        except TypeError:
            return type(value).__name__
        except Exception as error:
            raise build_unpicklable_error(self._binding_name, value) from error
        if isinstance(state, str):
            return state
        if isinstance(value, torch.nn.Module) and state[2:] and isinstance(state[2], dict):
            # `train` and `eval` also reach a shared layer, such as the default `act=nn.ReLU()`.
            state = (*state[:2], state[2] | {"training": True}, *state[3:])
        return self._describe([list(p) if isinstance(p, Iterator) else p for p in state])

    def _describe_class(self, cls: type) -> object:
        if not self._include_module(cls.__module__):
            return [_get_package(cls), cls.__name__]
        if issubclass(cls, Enum):
            return [cls.__name__, self._describe(list(cls))]
        # The methods that the standard library generates differ between Python versions.
        is_generated = is_dataclass(cls) or issubclass(cls, tuple)
        members = {}
        for name, member in vars(cls).items():
            if name.startswith(("__", "_abc_")):
                method = inspect.unwrap(member) if callable(member) else None
                if not inspect.isfunction(method):
                    continue
                if is_generated and not method.__code__.co_qualname.endswith(
                    f"{cls.__name__}.{name}"
                ):
                    continue
            members[name] = self._describe_binding(vars(cls), name)
        for field in fields(cls) if is_dataclass(cls) else ():
            defaults = (d for d in (field.default, field.default_factory) if d is not MISSING)
            members[f"{field.name} default"] = self._describe(tuple(defaults))
        field_names = list(inspect.get_annotations(cls))
        return [cls.__name__, self._describe(cls.__bases__), field_names, members]

    def _describe_function(self, function: FunctionType) -> object:
        code, namespace = function.__code__, function.__globals__
        is_module_file = namespace.get("__file__") == code.co_filename
        source = _describe_code(code, code.co_filename, is_module_file)
        self._memo_names |= source.memo_names
        names, escaping_names = _list_loaded_names(code)
        attributes = frozenset(n for nested in _iter_code_objects(code) for n in nested.co_names)
        if names & {"globals", "eval"} or {"sys", "modules"} <= attributes:
            # Not every global, since those of a script or a notebook change as it runs.
            names |= {name for name, value in namespace.items() if _is_layer_class(name, value)}
        closure = []
        for cell in function.__closure__ or ():
            # A cell is empty until its variable is assigned.
            with suppress(ValueError):
                closure.append(cell.cell_contents)
        return [
            source.tree,
            self._describe((function.__defaults__, function.__kwdefaults__, *closure)),
            self._describe_names(namespace, names, attributes, escaping_names),
            [self._describe_import(name) for name in source.imports],
        ]

    def _describe_names(
        self,
        namespace: Mapping[str, object],
        names: set[str],
        attributes: frozenset[str],
        escaping_names: set[str],
    ) -> object:
        """Describe the values of `names`.

        Of a user's module, only `attributes` count, unless its name is in `escaping_names`.
        """
        descriptions = {}
        for name in sorted(n for n in names if n in namespace and not n.startswith("__")):
            value, rest = namespace[name], attributes - {name}
            if (
                isinstance(value, ModuleType)
                and name not in escaping_names
                and self._include_module(value.__name__)
            ):
                self._bindings.append((namespace, name, value))
                descriptions[name] = self._describe_names(
                    vars(value), set(rest), rest, escaping_names
                )
            else:
                descriptions[name] = self._describe_binding(namespace, name)
        return descriptions

    def _describe_binding(self, namespace: Mapping[str, object], name: str) -> object:
        value = namespace[name]
        if name in self._memo_names:
            value = strip_cached_tensors(value)
        else:
            self._bindings.append((namespace, name, value))
        outer_name, self._binding_name = self._binding_name, name
        description = self._describe(value)
        self._binding_name = outer_name
        if _is_data(value):
            # Several namespaces may have this name.
            self.data_digests[name] = compute_digest(self.data_digests.get(name), description)
        return description

    def _describe_import(self, name: str) -> str | None:
        """Return the digest of a user's module that is imported inside a function."""
        with suppress(ImportError, ValueError):
            spec = find_spec(name.partition(".")[0])
            if spec and spec.has_location and self._is_user_code(name, spec.origin):
                import_module(name)
                return compute_source_digest(EntryPoint(name, name, ""))
        return None


def is_device_name(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"(cpu|cuda|mps)(:\d+)?", value))


def build_unpicklable_error(name: str, value: object) -> UserError:
    is_scripted = isinstance(value, torch.jit.ScriptFunction | torch.jit.ScriptModule)
    return UserError(
        f"the network uses the global `{name}`, a {type(value).__name__}, which cannot be pickled "
        f"for a trainer process. "
        + ("Remove torch.jit.script." if is_scripted else "Create it inside the network.")
    )


def _is_data(value: object) -> bool:
    return not (inspect.isroutine(value) or isinstance(value, type | ModuleType))


def _is_layer_class(name: str, value: object) -> bool:
    # IPython also binds a cell's result to names such as `_`.
    return isinstance(value, type) and issubclass(value, torch.nn.Module) and value.__name__ == name


def _list_loaded_names(code: CodeType) -> tuple[set[str], set[str]]:
    """Return the globals that `code` loads, and the globals and attributes that escape.

    A value escapes if it is used other than by a literal attribute, as in `getattr(blocks, name)`.
    """
    names, escaping_names = set(), set()
    for nested in _iter_code_objects(code):
        instructions = (i for i in dis.get_instructions(nested) if i.opname != "EXTENDED_ARG")
        for load, use in pairwise(instructions):
            if load.opname in _NAME_LOADS:
                names.add(load.argval)
            if load.opname in (*_NAME_LOADS, *_ATTRIBUTE_LOADS) and (
                use.opname not in _ATTRIBUTE_LOADS or use.argval.startswith("__")
            ):
                escaping_names.add(load.argval)
    return names, escaping_names


def _get_package(value: object) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


@cache
def _describe_code(code: CodeType, file_name: str, is_module_file: bool) -> _SourceDescription:
    """Return a function's syntax tree and imports, or its bytecode if its source is lost."""
    linecache.checkcache(file_name)
    with suppress(SyntaxError):
        tree = ast.parse("".join(linecache.getlines(file_name)))
        nodes = [node for node in ast.walk(tree) if _is_definition(node, code)]
        # A module's file, unlike a notebook's cell, may have been edited since it was imported.
        if nodes and (
            not is_module_file
            or code in _iter_code_objects(compile(tree, file_name, "exec", dont_inherit=True))
        ):
            imports = [name for node in nodes for name in list_imports(node, "")]
            memo_names = {name for node in nodes for name in find_memo_names(node, code)}
            return _SourceDescription(serialise_tree(nodes), imports, memo_names)
    _log.warning(
        f"The source of {code.co_qualname} is missing, or was edited after it was loaded. Its "
        "digest is therefore valid only for this version of Python, and not for --plugin."
    )
    instructions = [
        (i.opname, sorted(map(repr, i.argval)) if isinstance(i.argval, frozenset) else i.argrepr)
        for nested in _iter_code_objects(code)
        for i in dis.get_instructions(nested)
        if not isinstance(i.argval, CodeType)
    ]
    return _SourceDescription(instructions, [], set())


def _is_definition(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        return (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
    if not isinstance(node, ast.FunctionDef):
        return False
    first_line = (node.decorator_list[0] if node.decorator_list else node).lineno
    return (code.co_name, code.co_firstlineno) == (node.name, first_line)
