"""File format detection, readers and writers."""
