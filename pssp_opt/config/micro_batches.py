"""The limits on splitting a batch after an out-of-memory error, shared by trainers and retries."""

MICRO_BATCH_FACTOR = 4
"""Each out-of-memory error multiplies the micro-batch count by this."""
MAX_MICRO_BATCH_COUNT = 64
