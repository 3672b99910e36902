"""The training sequences of an exported model that does not hold them."""

import logging
import tempfile
from pathlib import Path

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.shared_data import load_sequences
from pssp_opt.config.documents import read_document
from pssp_opt.data.splits import assemble_training_data
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import resolve_state_directory

_log = logging.getLogger(__name__)


def find_training_sequences(
    data_digest: str, config_path: Path, cache: Cache | None
) -> list[str] | None:
    """Return the training and validation sequences of the data with `data_digest`, or None.

    They come from `cache`, which defaults to that of the default state directory, or else from
    the data files that the model's config names.
    """
    sequence_cache = cache or Cache.from_state_directory(resolve_state_directory())
    if (cached := load_sequences(sequence_cache, data_digest)) is not None:
        return cached
    try:
        sources = read_document(config_path).sources
        with tempfile.TemporaryDirectory() as scratch_directory:
            data = assemble_training_data(
                sources, cache.homology if cache else Path(scratch_directory)
            )
    except (UserError, OSError) as error:
        _log.info(f"The model's training data cannot be read: {error}")
        return None
    if data.digest != data_digest:
        _log.info(f"The files that {config_path} names no longer give the model's training data.")
        return None
    return data.get_sequences()
