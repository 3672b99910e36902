"""Study and config files as unvalidated values, with the command line's overrides applied."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from pssp_opt.config.file_formats import parse_config_file
from pssp_opt.config.task import CHOICE_NAMES, EMBEDDING_WIDTH_KEY, LANGUAGE_MODEL_KEYS
from pssp_opt.config.toml_parsing import Table, validate_value_limits
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources
from pssp_opt.utils.errors import UserError, build_unknown_name_error, prefix_errors, validate_names
from pssp_opt.utils.files import EDITION, get_builtin_study_path, get_resource_directory
from pssp_opt.utils.moved_paths import resolve_moved_path

HEADER_KEYS = (
    "model",
    "states",
    "seed",
    "ensemble",
    "objective",
    "last_stage",
    "from_study",
    "inputs",
    EMBEDDING_WIDTH_KEY,
    *LANGUAGE_MODEL_KEYS,
)

WRITTEN_IN = "written_in"
"""The key that holds an export's original directory, for resolving paths after a move."""

_TABLES = ("data", "search", "space", "fixed", "threads")
_DATA_ROLES = ("train", "valid", "test")

_log = logging.getLogger(__name__)


@dataclass
class Document:
    """A parsed study or config file, with `--set` applied and its values not yet validated.

    Tables are flat: `blstm.units = 8` and `"blstm.units" = 8` give the same key.
    """

    path: Path
    header: Table
    """The top-level keys."""
    data: dict[str, tuple[Source, ...]]
    search: Table
    space: Table
    fixed: Table
    threads: Table
    queue: list[Table]
    has_space: bool
    """Whether the file or `--set` gave a search space, even if `--set` has emptied it since."""
    overridden_keys: set[str] = field(default_factory=set)
    """The keys given by `--set`."""

    @property
    def sources(self) -> DataSources:
        return DataSources(**self.data)

    def is_fixed_by_option(self, name: str) -> bool:
        return name in self.fixed and not self.overridden_keys.isdisjoint({name, f"fixed.{name}"})

    def to_toml(self) -> str:
        """Format the document as TOML, with `--set` applied and absolute paths."""
        tables = {name: getattr(self, name) for name in (*_TABLES, "queue")}
        tables["data"] = self.sources.to_table()
        return tomli_w.dumps(self.header | {name: table for name, table in tables.items() if table})


def read_document(
    name: str | Path | None,
    data: Sequence[str | Path] = (),
    changes: Mapping[str, object] | None = None,
    edition: int = EDITION,
) -> Document:
    """Read the file or built-in study `name`, or start from an empty document if it is None.

    `data` replaces its training files, and `changes` holds the overrides of `--set`.
    """
    document = _build_document(Path(), {}) if name is None else _load_document(name, edition)
    for key, value in (changes or {}).items():
        with prefix_errors(f"--set {key}"):
            validate_value_limits(value)
            _apply_override(document, key, value)
        document.overridden_keys.add(key)
    if data and "data.train" in document.overridden_keys:
        raise UserError("--data and --set data.train both name the training files. Give one.")
    if data:
        document.data["train"] = tuple(Source.parse(str(text)) for text in data)
    if "objective" in document.search:
        objective = document.search.pop("objective")
        if document.header.setdefault("objective", objective) != objective:
            raise UserError(f"{name}: objective is given twice, with different values.")
    return document


def _load_document(name: str | Path, edition: int) -> Document:
    path = Path(name).expanduser()
    if not path.is_file():
        path = get_builtin_study_path(str(name), edition)
        if (copy := Path(path.name)).is_file():
            path = copy
    with prefix_errors(name):
        parsed = parse_config_file(path)
        document = _build_document(path, parsed)
    if WRITTEN_IN in parsed:
        _resolve_moved_paths(document, Path(str(parsed[WRITTEN_IN])))
    return document


def is_document(name: str | Path) -> bool:
    """Return whether `name` is a file or a built-in study."""
    built_in_names = (path.stem for path in get_resource_directory("studies").glob("*.toml"))
    return Path(name).expanduser().is_file() or str(name) in built_in_names


def log_local_copy(name: str | Path | None, document: Document) -> None:
    """Log that a built-in study's name resolved to the local copy that `init` wrote, if it did."""
    if name and not Path(name).expanduser().is_file() and not document.path.is_absolute():
        _log.info(f"Using ./{document.path}, and not the built-in {name}.")


def reject_unused_overrides(document: Document, stages: Collection[str]) -> None:
    """Raise `UserError` if `--set` names a stage that is not in `stages`. A file may name one."""
    for key in sorted(document.overridden_keys):
        table, _, name = key.partition(".")
        if not name or table in ("data", "search"):
            continue
        stage = name.partition(".")[0] if table in ("space", "fixed", "threads") else table
        if stage not in stages:
            raise UserError(
                f"--set {key} would do nothing, since only {', '.join(stages)} will run. "
                f"Leave it out, or add --set last_stage={stage}."
            )


def _build_document(path: Path, parsed: Table) -> Document:
    validate_names("key", parsed, (*HEADER_KEYS, *_TABLES, "queue", WRITTEN_IN))
    tables = {name: parsed.get(name, {}) for name in _TABLES}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise UserError(f"{name} must be a table, headed [{name}].")
        allowed = CHOICE_NAMES if name == "space" else ()
        if misplaced := table.keys() & {*HEADER_KEYS} - {"objective", *allowed}:
            raise UserError(f"[{name}]: move {min(misplaced)} to the top, above every table.")
    queue = parsed.get("queue", [])
    if not isinstance(queue, list) or not all(isinstance(entry, dict) for entry in queue):
        raise UserError("head each queued config with [[queue]].")
    with prefix_errors("[data]"):
        data = {role: _parse_sources(role, v, path.parent) for role, v in tables["data"].items()}
    return Document(
        path=path,
        header={
            key: _parse_header_value(key, parsed[key], path.parent)
            for key in HEADER_KEYS
            if key in parsed
        },
        data=data,
        search=tables["search"],
        space=flatten_table(tables["space"]),
        fixed=flatten_table(tables["fixed"]),
        threads=tables["threads"],
        queue=[flatten_table(entry) for entry in queue],
        has_space="space" in parsed,
    )


def _resolve_moved_paths(document: Document, original_directory: Path) -> None:
    def resolve_path(path: Path) -> Path:
        return resolve_moved_path(path, original_directory, document.path.parent.resolve())

    for role, sources in document.data.items():
        stored = (Source.from_stored(str(source)) for source in sources)
        document.data[role] = tuple(
            replace(source, path=resolve_path(source.path)) for source in stored
        )
    if Path(name := document.header.get("language_model", "")).is_absolute():
        document.header["language_model"] = str(resolve_path(Path(name)))


def _parse_header_value(key: str, value: Any, relative_to: Path) -> Any:
    if key == "language_model":
        return resolve_language_model_location(str(value), relative_to)
    return value


def resolve_language_model_location(text: str, relative_to: Path = Path()) -> str:
    """Return the absolute path if `text` names a directory, and otherwise `text`, a hub name."""
    directory = relative_to / Path(text).expanduser()
    return str(directory.resolve()) if directory.is_dir() or text.startswith((".", "~")) else text


def _parse_sources(role: str, value: Any, relative_to: Path) -> tuple[Source, ...]:
    validate_names("key", [role], _DATA_ROLES)
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and "\0" not in text for text in texts):
        raise UserError(
            f'{role} must be a list of files, such as ["cullpdb.parquet"], not {value!r}.'
        )
    return tuple(Source.parse(text, relative_to) for text in texts)


def flatten_table(table: Table) -> Table:
    """Return `table` with each stage's sub-table expanded into keys such as `blstm.units`."""
    flat = {}
    for key, value in table.items():
        is_stage = isinstance(value, dict) and "." not in key and key not in CHOICE_NAMES
        items = {f"{key}.{k}": v for k, v in value.items()} if is_stage else {key: value}
        for name, item in items.items():
            if name in flat:
                raise UserError(f"{name} is given twice in one table.")
            flat[name] = item
    return flat


def _apply_override(document: Document, key: str, value: Any) -> None:
    table, _, name = key.partition(".")
    if key in CHOICE_NAMES and key in document.space:
        document.space[key] = [value]
    elif key in HEADER_KEYS or key == "search.objective":
        document.header[name or key] = _parse_header_value(key, value, Path())
        document.search.pop(name or key, None)
    elif not name:
        search_keys = [f"search.{option}" for option in document.search]
        raise build_unknown_name_error(
            "key", key, [*HEADER_KEYS, *search_keys, *document.fixed, *document.space]
        )
    elif table == "data":
        document.data[name] = _parse_sources(name, value, Path())
    elif table in ("search", "threads"):
        getattr(document, table)[name] = value
    elif table == "space":
        document.space[name], document.has_space = value, True
        document.fixed.pop(name, None)
        if name in CHOICE_NAMES and name not in document.overridden_keys:
            document.header.pop(name, None)
    else:
        hyperparameter = name if table == "fixed" else key
        document.fixed[hyperparameter] = value
        for searched in (document.space, *document.queue):
            searched.pop(hyperparameter, None)
