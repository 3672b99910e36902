"""Safe, bounded YAML, with the numbers of YAML 1.2.

PyYAML follows YAML 1.1, where `1e-3` is a string, `010` is 8 and `1:30` is 90.
"""

import re
from typing import Any

import yaml

from pssp_opt.config.toml_parsing import Table, report_parser_limits
from pssp_opt.utils.errors import UserError

_MAX_VALUE_COUNT = 100_000
_MAX_CHARACTER_COUNT = 2_000_000
_TAG_PREFIX = "tag:yaml.org,2002:"
_INT, _FLOAT, _STR, _BOOL, _NULL, _MERGE, _MAP, _SEQ = (
    _TAG_PREFIX + name for name in ("int", "float", "str", "bool", "null", "merge", "map", "seq")
)
_NUMBER_PATTERNS = {
    _INT: re.compile(r"[-+]?[0-9]+(_[0-9]+)*\Z"),
    _FLOAT: re.compile(
        r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF|nan|NaN|NAN))\Z"
    ),
}


class _Loader(yaml.SafeLoader):
    """Resolves booleans such as `no`, nulls, merge keys and numbers. Other scalars are strings."""


class _Dumper(yaml.SafeDumper):
    """Quotes each string that either version of YAML would read as another type."""


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag in (_BOOL, _NULL, _MERGE)]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_constructor(_INT, lambda _, node: int(node.value))
for _tag, _pattern in _NUMBER_PATTERNS.items():
    yaml.add_implicit_resolver(_tag, _pattern, list("-+.0123456789"), _Loader, _Dumper)


def format_yaml(table: Table) -> str:
    return yaml.dump(table, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def parse_yaml(text: str) -> Any:
    try:
        with report_parser_limits(yaml.YAMLError):
            loader = _Loader(text)
            if (root := loader.get_single_node()) is None:
                return None
            _validate_nodes(root, loader)
            return loader.construct_document(root)
    except yaml.YAMLError as error:
        is_marked = isinstance(error, yaml.MarkedYAMLError)
        mark = getattr(error, "problem_mark", None)
        parts = (vars(error)["context"], vars(error)["problem"]) if is_marked else [str(error)]
        cause = ", ".join(part.splitlines()[0] for part in parts if part)
        location = f" (line {mark.line + 1})" if mark else ""
        raise UserError(f"it is not valid YAML: {cause}{location}.") from None


def _validate_nodes(root: yaml.Node, loader: _Loader) -> None:
    """Check the tags, the keys, and the size of the document with its aliases expanded."""
    pending, value_count, character_count = [root], 1, 0
    while pending:
        node = pending.pop()
        _validate_tag(node, loader)
        if isinstance(node, yaml.ScalarNode):
            character_count += len(node.value)
        else:
            is_mapping = isinstance(node, yaml.MappingNode)
            pending += _list_mapping_values(node) if is_mapping else node.value
            value_count += len(node.value)
        if value_count > _MAX_VALUE_COUNT or character_count > _MAX_CHARACTER_COUNT:
            raise UserError(
                f"with its aliases expanded, it has over {_MAX_VALUE_COUNT:,} values or "
                f"{_MAX_CHARACTER_COUNT:,} characters, the limits."
            )


def _validate_tag(node: yaml.Node, loader: Any) -> None:
    if isinstance(node, yaml.ScalarNode):
        implicit_tag = loader.resolve(yaml.ScalarNode, node.value, (True, False))
        allowed = {_STR, implicit_tag, _FLOAT if implicit_tag == _INT else _STR}
    else:
        allowed = {_MAP, _SEQ}
    if node.tag not in allowed:
        tag = node.tag.replace(_TAG_PREFIX, "!!")
        raise UserError(f"line {node.start_mark.line + 1}: remove the YAML tag {tag[:80]}.")


def _list_mapping_values(mapping: yaml.Node) -> list[yaml.Node]:
    """Return a mapping's values, after checking that its keys are unique and making them text."""
    names = set()
    for key, _ in mapping.value:
        location = f"line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise UserError(f"{location}: a key must be text.")
        if key.value in names:
            raise UserError(f"{location}: the key {key.value!r} is given twice.")
        names.add(key.value)
        key.tag = _MERGE if key.tag == _MERGE else _STR
    return [value for _, value in mapping.value]
