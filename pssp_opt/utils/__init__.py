"""Errors, files, hashing, processes and formatting, independent of the other packages."""
