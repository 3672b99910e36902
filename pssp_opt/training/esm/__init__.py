"""The ESM-2 language model and its per-residue embeddings."""
