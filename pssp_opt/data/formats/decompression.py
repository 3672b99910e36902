"""The limits on the decompressed size of gzip and Parquet files."""

import gzip
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pssp_opt.utils.errors import UserError

# Protein data compresses by a factor of up to about 50, and constant bytes by 1,000.
MAX_COMPRESSION_RATIO = 100
MIN_LIMIT_BYTES = 4_000_000
# Higher, since `data import` writes Parquet, and a library of point mutants exceeds the ratio.
MIN_PARQUET_LIMIT_BYTES = 250_000_000
_SCORES_PER_RESIDUE = 20


def validate_decompressed_size(path: Path) -> None:
    """Raise `UserError` if the file decompresses to more than the limit for its size.

    Call it before parsing, which is about a hundred times slower than decompressing.
    """
    limit_bytes = max(MIN_LIMIT_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size)
    with gzip.open(path) as file:
        # Seeking discards the bytes that it decompresses, and stops at the end of the stream.
        if file.seek(limit_bytes + 1) > limit_bytes:
            raise UserError(
                f"{path}: it decompresses to over {limit_bytes:,} bytes, the limit for a file of "
                "its size. If it is valid data, decompress it with gunzip first."
            )


def iter_bounded_text_batches(
    path: Path, file: pq.ParquetFile, text_columns: Collection[str]
) -> Iterator[pa.RecordBatch]:
    """Yield the `text_columns` of `file` in batches, and enforce the limit on its decoded size.

    The metadata's sizes precede dictionary decoding, so the text is measured as it is decoded. The
    profiles' size is checked after the last batch. Either raises `UserError` if over the limit.
    """
    limit_bytes = max(MIN_PARQUET_LIMIT_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    names = [name for name in file.schema_arrow.names if name in text_columns]
    largest_chunk_bytes = max(
        (chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema in names),
        default=0,
    )
    score_count = sum(c.num_values for c in chunks if c.path_in_schema.startswith("pssm."))
    error = UserError(
        f"it decodes to over {limit_bytes:,} bytes, the limit for a file of its size. If it is "
        'valid data, write it again with compression="none" and use_dictionary=False.'
    )
    if largest_chunk_bytes > limit_bytes:
        raise error
    # No value is larger than the column chunk that holds it.
    batch_size = min(file.metadata.num_rows, limit_bytes // max(1, largest_chunk_bytes))
    text_bytes = 0
    for batch in file.iter_batches(batch_size, columns=names, use_threads=False):
        text_bytes += sum(
            (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
            for column in batch.columns
        )
        if text_bytes > limit_bytes:
            raise error
        yield batch
    # Profiles that match the sequences are valid, however well they compress.
    if score_count > max(limit_bytes, _SCORES_PER_RESIDUE * text_bytes):
        raise error
