"""Samplers, which choose the next config."""
