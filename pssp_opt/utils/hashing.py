"""Digests and seeds that are equal on every host and in every process."""

import hashlib
import json


def compute_digest(*parts: object) -> str:
    """Return the first 128 bits of the SHA-256 of JSON values, in hexadecimal."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """Return a 32-bit seed that depends only on the JSON values `parts`."""
    return int(compute_digest(*parts)[:8], 16)
