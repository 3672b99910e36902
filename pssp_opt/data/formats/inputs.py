"""Discovery and reading of input files, with a record of every file that is skipped."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pssp_opt.data.formats import mmseqs, registry
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.registry import ContentKind, Format
from pssp_opt.data.formats.text import SUFFIXES, build_line_error
from pssp_opt.data.records import Record
from pssp_opt.data.sources import Source
from pssp_opt.utils.errors import UserError, validate_names

UNKNOWN_FORMAT = "in no known format"

_N_EXAMPLES = 5


class InputFile(NamedTuple):
    """A file that is to be read, and its format."""

    path: Path
    format: Format
    is_explicit: bool
    """False if it was found by listing a directory."""
    split: str | None = None

    def read_records(self) -> Iterator[Record]:
        if self.split:
            records = registry.read_parquet(self.path, self.split)
        else:
            records = self.format.read(self.path)
        if (first := next(records, None)) is None:
            raise build_line_error(self.path, 1, f"this {self.format.name} file holds no chain.")
        yield first
        yield from records


class InputFiles:
    """Detects each file's format, and selects the files that have some `required` content.

    `read_as` names the formats to prefer if a file matches several.
    """

    def __init__(
        self, names: Sequence[str | Path], required: ContentKind, read_as: Collection[str] = ()
    ) -> None:
        self.names = ", ".join(map(str, names))
        self.files: list[InputFile] = []
        self.skipped: dict[str, list[Path]] = defaultdict(list)
        """The unused files, by reason."""
        self.paths: set[Path] = set()
        """Every file that was found, resolved."""
        self._required, self.read_as = required, [name.lower() for name in read_as]
        validate_names("format", self.read_as, registry.FORMAT_NAMES)
        seen: set[tuple[Path, str | None]] = set()
        for path, split, is_explicit in self._find_files(names):
            if (key := (path.resolve(), split)) not in seen:
                seen.add(key)
                self.paths.add(key[0])
                self._add_file(path, split, is_explicit=is_explicit)

    def read_records(self) -> Iterator[Record]:
        profiles = [file for file in self.files if file.format is registry.MMSEQS]
        others = [file for file in self.files if file.format is not registry.MMSEQS]
        for file in others:
            yield from file.read_records()
        if profiles:
            query_files = (f for f in others if ContentKind.PROFILE not in f.format.content)
            queries = (record for file in query_files for record in file.read_records())
            yield from mmseqs.attach_queries(
                [record for file in profiles for record in file.read_records()],
                (record for record in queries if record.sequence and not record.drop_reason),
            )

    def skip_files(self, files: Collection[InputFile], reason: str) -> None:
        """Move `files` from `self.files` to `self.skipped`."""
        unused = set(files)
        for file in files:
            self.skipped[reason].append(file.path)
        self.files = [file for file in self.files if file not in unused]

    def format_summary(self) -> list[str]:
        """Return lines that count the files read by format, and list the files skipped."""
        by_format = Counter(file.format.name for file in self.files)
        counts = ", ".join(f"{count:,} {name}" for name, count in by_format.items())
        lines = [f"Read {counts} file(s)."] if counts else []
        for reason, paths in self.skipped.items():
            lines.append(
                f"Skipped {len(paths):,} file(s), {reason}: {format_truncated_list(paths)}"
            )
        return lines

    def build_error(self, message: str) -> UserError:
        """Return an error with `message` and the summary, as a skipped file is often the cause."""
        return UserError("\n".join([message, *(self.format_summary() if self.skipped else [])]))

    def _find_files(self, names: Sequence[str | Path]) -> Iterator[tuple[Path, str | None, bool]]:
        """Yield each file, its `:split`, and whether it was named explicitly."""
        for name in names:
            path = Path(name).expanduser()
            if path.is_dir():
                for child in sorted(path.rglob("*")):
                    if any(part.startswith(".") for part in child.relative_to(path).parts):
                        continue
                    if child.is_file():
                        yield child, None, False
                    elif child.is_symlink():
                        self.skipped["a broken link or a link to a directory"].append(child)
            elif path.is_file():
                yield path, None, True
            elif (source := Source.parse(str(name))).path.is_file():
                yield source.path, source.split, True
            else:
                raise UserError(f"{name}: there is no such file or directory.")

    def _add_file(self, path: Path, split: str | None, *, is_explicit: bool) -> None:
        preview = FilePreview(path)
        file_format = (
            registry.PARQUET
            if split
            else registry.detect_format(preview, self._required, self.read_as)
        )
        if isinstance(file_format, Format):
            if file_format.content & self._required:
                self.files.append(InputFile(path, file_format, is_explicit, split))
            else:
                self.skipped[_format_skip_reason(file_format)].append(path)
        elif is_explicit or registry.has_required_suffix(preview, self._required):
            if file_format is None:
                raise _build_unknown_format_error(preview)
            raise UserError(f"{path}: it is {file_format.name}. {file_format.advice}")
        elif file_format is None and preview.read_error and SUFFIXES.search(preview.name):
            raise preview.read_error
        else:
            self.skipped[file_format.name if file_format else UNKNOWN_FORMAT].append(path)


def format_truncated_list(items: Sequence[object]) -> str:
    more = f", and {len(items) - _N_EXAMPLES:,} more" if items[_N_EXAMPLES:] else ""
    return ", ".join(map(str, items[:_N_EXAMPLES])) + more


def _format_skip_reason(file_format: Format) -> str:
    if ContentKind.PREDICTED in file_format.content:
        return f"predicted states ({file_format.name}), which `pssp-opt score` reads"
    if ContentKind.OBSERVED in file_format.content:
        return f"observed states ({file_format.name})"
    return f"in a format that this command does not use ({file_format.name})"


def _build_unknown_format_error(preview: FilePreview) -> UserError:
    """Return the error for a file that matches no format."""
    if preview.read_error:
        return preview.read_error
    if not preview.lines:
        return build_line_error(preview.path, 1, "the file is empty.")
    return build_line_error(
        preview.path,
        preview.lines[0][0],
        "this is not a PSSM, HHM, DSSP, mmCIF or FASTA file, a known predictor's output, or a CSV "
        "file with a sequence column and an id, ss8 or ss3 column.",
    )
