"""Homology search, and the splits that keep protein families apart."""
