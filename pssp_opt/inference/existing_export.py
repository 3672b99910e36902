"""The weights in an output directory that is about to be replaced. They may be the only copy."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import find_cached_weights
from pssp_opt.cache.tensor_files import CorruptFileError, compute_tensors_digest
from pssp_opt.inference.model_directory import EnsembleMember, list_exported_files, read_weights
from pssp_opt.inference.trained_model import Weights
from pssp_opt.utils.errors import UserError

Digests = tuple[str | None, ...]
"""The digest of each stage's weights."""


class ExistingExport:
    """The files that an earlier `export` or `train` wrote to a directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def list_weights_files(self) -> list[Path]:
        return [
            path for path in list_exported_files(self._directory) if path.suffix == ".safetensors"
        ]

    def find_weights(self, member: EnsembleMember) -> Weights | None:
        path = self._paths_by_digests.get(_get_weight_digests(member))
        return read_weights(path)[1] if path else None

    def has_other_weights(self, members: Sequence[EnsembleMember]) -> bool:
        """Return whether the directory holds weights that belong to none of `members`."""
        return bool(self._paths_by_digests.keys() - set(map(_get_weight_digests, members)))

    def reject_weight_loss(self, new_directory: Path, cache: Cache) -> None:
        """Raise `UserError` if the new export drops a rank or seed whose only copy is here.

        A weights file with a counterpart in `new_directory` is one that the user asked to replace.
        """
        dropped = {
            digests: path
            for digests, path in self._paths_by_digests.items()
            if not (new_directory / path.relative_to(self._directory)).exists()
        }
        if not dropped:
            return
        new_paths = ExistingExport(new_directory)._paths_by_digests
        cached = find_cached_weights(cache, set().union(*dropped))
        for digests, path in dropped.items():
            if digests not in new_paths and not cached.issuperset(digests):
                raise UserError(
                    f"{self._directory} would lose weights that are no longer in {cache.root}: "
                    f"{path}. Move or delete that file, or choose another --out."
                )

    @cached_property
    def _paths_by_digests(self) -> dict[Digests, Path]:
        paths: dict[Digests, Path] = {}
        for path in self.list_weights_files():
            with suppress(CorruptFileError, UserError):
                paths[tuple(map(compute_tensors_digest, read_weights(path)[1].values()))] = path
        return paths


def _get_weight_digests(member: EnsembleMember) -> Digests:
    return tuple(record.weights for record in member.records)
