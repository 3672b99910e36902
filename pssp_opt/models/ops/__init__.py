"""Kernels and fused operations that the models share."""
