"""Writing model directories: for a study's trials, a refit or a single config."""
