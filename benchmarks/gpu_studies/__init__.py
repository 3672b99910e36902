"""Whole studies on one GPU, beside the same studies in an earlier release."""
