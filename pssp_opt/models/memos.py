"""Recognising a global in which a network's code caches tensors, such as positional encodings."""

import ast
from collections.abc import Mapping
from types import CodeType

import numpy as np
import torch


def find_memo_names(definition: ast.AST, code: CodeType) -> set[str]:
    """Return the non-local names and attributes that a function tests for a miss, and assigns."""
    tested: list[ast.AST] = []
    assigned: list[ast.AST] = []
    for node in ast.walk(definition):
        match node:
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[target]):
                tested.append(target)
            case ast.Compare(left=target, comparators=[ast.Constant(value=None)]):
                tested.append(target)
            case ast.Call(func=ast.Attribute(value=target, attr="get" | "setdefault" as method)):
                tested.append(target)
                assigned += [target] if method == "setdefault" else []
            case ast.Try(body=body, handlers=[ast.ExceptHandler(type=ast.Name(id="KeyError"))]):
                children = (child for statement in body for child in ast.walk(statement))
                tested += [child.value for child in children if isinstance(child, ast.Subscript)]
            case ast.Subscript(value=target, ctx=ast.Store()):
                assigned.append(target)
            case ast.Name(ctx=ast.Store()):
                assigned.append(node)

    def get_names(nodes: list[ast.AST]) -> set[str]:
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        return names - {*code.co_varnames, *code.co_cellvars} | attributes

    return get_names(tested) & get_names(assigned)


def strip_cached_tensors(memo: object) -> object:
    """Return `memo` without its tensors and arrays. Any other entry may be a setting."""
    if isinstance(memo, Mapping):
        return {key: value for key, value in memo.items() if not _is_tensor_data(value)}
    return None if _is_tensor_data(memo) else memo


def _is_tensor_data(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_tensor_data, value))
    return isinstance(value, torch.Tensor | np.ndarray)
