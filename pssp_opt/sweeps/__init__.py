"""Sweeps: preparing and running them, and summarising their scores."""
