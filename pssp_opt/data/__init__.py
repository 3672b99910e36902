"""Chains, alphabets, file formats and splits."""
