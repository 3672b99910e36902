"""The papers' experiments, rerun with the command line. They generate docs/results.md."""
