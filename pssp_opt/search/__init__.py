"""Hyperparameter search, with no database, process, clock or neural network."""
